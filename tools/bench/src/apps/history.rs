//! The right translation of an offset, worked out from the writers' acknowledgements and from nothing of twinlog's.

pub const A: usize = 0;
pub const B: usize = 1;

/// For one partition and each site, the offsets of the records that were written there.
/// Every other offset holds a copy from the other site, in that site's order.
#[derive(Clone, Default)]
pub struct History([Vec<i64>; 2]);

impl History {
    /// Takes one more record on each site.
    pub fn add(&mut self, offsets: [i64; 2]) {
        self.0.iter_mut().zip(offsets).for_each(|(own, offset)| own.push(offset));
    }

    /// How many were written on both sites together.
    pub fn records(&self) -> i64 {
        (self.0[A].len() + self.0[B].len()) as i64
    }

    /// Parts a site's whole log into the records that were written on A, and those that were written on B.
    pub fn by_origin<T: Copy>(&self, site: usize, log: &[T]) -> [Vec<T>; 2] {
        let mut origins = [Vec::new(), Vec::new()];
        for (offset, &record) in (0..).zip(log) {
            origins[if self.0[site].binary_search(&offset).is_ok() { site } else { 1 - site }].push(record);
        }
        origins
    }

    /// The first record on site `to` that a group has not read, if it stands at `offset` on the other.
    pub fn translate(&self, offset: i64, to: usize) -> i64 {
        let (here, there) = (&self.0[1 - to], &self.0[to]);
        let originals_read = here.partition_point(|&own| own < offset);
        let copies_read = offset as usize - originals_read;
        let next_copy = there.iter().fold(originals_read as i64, |place, &own| place + i64::from(own <= place));
        there.get(copies_read).map_or(next_copy, |&next_original| next_original.min(next_copy))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_group_goes_to_its_earliest_unread_record_of_either_origin() {
        // A holds `a1 b1 a2 a3 b2 b3`, and B holds `b1 a1 b2 a2 b3 a3`.
        let history = History([vec![0, 2, 3], vec![0, 2, 4]]);
        let all_to = |site| (0..=6).map(|offset| history.translate(offset, site)).collect::<Vec<_>>();
        assert_eq!(all_to(B), [0, 0, 2, 2, 2, 4, 6]);
        assert_eq!(all_to(A), [0, 0, 2, 2, 3, 3, 6]);
    }

    #[test]
    fn a_log_is_parted_by_where_its_records_were_written() {
        let history = History([vec![0, 2], vec![0]]);
        assert_eq!(history.by_origin(A, &["a1", "b1", "a2"]), [vec!["a1", "a2"], vec!["b1"]]);
        assert_eq!(history.by_origin(B, &["b1", "a1", "a2", "a2"]), [vec!["a1", "a2", "a2"], vec!["b1"]]);
    }
}
