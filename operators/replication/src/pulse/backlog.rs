//! Tells how old a partition's oldest uncopied record is, from where its log ended at which time.
//! The records' own timestamps would not do, since producers can set them to anything.

use std::collections::VecDeque;
use std::ops::Range;
use std::time::SystemTime;

use twinlog_engine::Offset;

const MOST_SAMPLES: usize = 32;

pub(super) struct Backlog {
    copied: Offset,
    copied_until: SystemTime,
    /// The ends that the copy has yet to reach, each with the last time at which the log ended there.
    ends: VecDeque<(Offset, SystemTime)>,
}

impl Backlog {
    pub(super) fn new(copied_until: SystemTime, copied: Offset) -> Self {
        Self { copied, copied_until, ends: VecDeque::new() }
    }

    /// All that the log had at this time is copied.
    pub(super) fn copied_until(&self) -> SystemTime {
        self.copied_until
    }

    pub(super) fn is_behind(&self) -> bool {
        self.ends.back().is_some_and(|(end, _)| *end > self.copied)
    }

    pub(super) fn grow(&mut self, end: Offset, at: SystemTime) {
        self.ends.retain(|(earlier, _)| *earlier < end);
        if self.ends.len() == MOST_SAMPLES {
            // The one that is closest to its neighbours, so that the rest stay spread over the whole backlog.
            let gap = |index: &usize| self.ends[index + 1].1.duration_since(self.ends[index - 1].1).ok();
            self.ends.remove((1..MOST_SAMPLES - 1).min_by_key(gap).unwrap_or_default());
        }
        self.ends.push_back((end, at));
    }

    /// Notes how far the copy is, if that is known, and returns the offsets that are left.
    pub(super) fn shrink(&mut self, copied: Option<Offset>) -> Range<Offset> {
        self.copied = copied.unwrap_or(self.copied);
        while let Some((_, at)) = self.ends.pop_front_if(|(end, _)| *end <= self.copied) {
            self.copied_until = at;
        }
        self.copied..self.ends.back().map_or(self.copied, |(end, _)| *end)
    }
}

#[cfg(test)]
mod tests {
    use std::time::{Duration, UNIX_EPOCH};

    use super::*;

    #[test]
    fn a_long_backlog_is_never_thought_younger_than_it_is_nor_much_older() {
        let time = |second: i64| UNIX_EPOCH + Duration::from_secs(second.unsigned_abs());
        let mut backlog = Backlog::new(time(0), 0);
        (1..=3600).for_each(|second| backlog.grow(10 * second, time(second)));

        for second in [0, 500, 1800, 3599] {
            assert_eq!(backlog.shrink(Some(10 * second)), 10 * second..36_000);
            assert!((time((second - 300).max(0))..=time(second)).contains(&backlog.copied_until()));
        }
        assert!(backlog.shrink(Some(36_000)).is_empty());
        assert_eq!(backlog.copied_until(), time(3600));
    }
}
