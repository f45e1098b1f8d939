//! Finds the nearest place from which two sequences of digests agree again, in bounded memory.

use std::collections::{HashMap, VecDeque};

use super::cursor::{Entry, digest};

/// How many records come before a place, on each of the two sides.
pub(super) type Distances = [usize; 2];

/// Is given the two sides' records in turn. Once a side has more runs than fit, it keeps an even sample of them.
pub(super) struct Search {
    /// How many records in a row must agree.
    run: usize,
    capacity: usize,
    sides: [Seen; 2],
}

#[derive(Default)]
struct Seen {
    count: usize,
    latest: VecDeque<u64>,
    /// Where each run first began, by its digest.
    runs: HashMap<u64, usize>,
    /// How often `runs` has been halved.
    halvings: u32,
}

impl Search {
    pub(super) fn new(run: usize, capacity: usize) -> Self {
        Self { run, capacity, sides: Default::default() }
    }

    /// The nearest place at which two windows have `run` records in common.
    pub(super) fn within(windows: [&[Entry]; 2], run: usize) -> Option<Distances> {
        let mut search = Self::new(run, usize::MAX);
        let mut turns = (0..windows[0].len().max(windows[1].len())).flat_map(|index| [(0, index), (1, index)]);
        turns.find_map(|(side, index)| search.push(side, windows[side].get(index)?.digest))
    }

    /// The places of the records that two windows have in common and in the same order.
    pub(super) fn common([left, right]: [&[Entry]; 2]) -> Vec<Distances> {
        let (mut places, mut from) = (Vec::new(), [0, 0]);
        while let Some([i, j]) = Self::within([&left[from[0]..], &right[from[1]..]], 1) {
            places.push([from[0] + i, from[1] + j]);
            from = [from[0] + i + 1, from[1] + j + 1];
        }
        places
    }

    pub(super) fn push(&mut self, side: usize, record: u64) -> Option<Distances> {
        let seen = &mut self.sides[side];
        seen.count += 1;
        seen.latest.push_back(record);
        let here = seen.count.checked_sub(self.run)?;
        let run = digest(&*seen.latest.make_contiguous());
        seen.latest.pop_front();
        if seen.runs.len() == self.capacity {
            seen.halvings += 1;
            seen.runs.retain(|_, begins| begins.is_multiple_of(1 << seen.halvings));
        }
        if here.is_multiple_of(1 << seen.halvings) {
            seen.runs.entry(run).or_insert(here);
        }
        let mut place = [*self.sides[1 - side].runs.get(&run)?; 2];
        place[side] = here;
        Some(place)
    }

    /// How far before a place that was found the agreement may have begun.
    pub(super) fn slack(&self) -> usize {
        1 << self.sides[0].halvings.max(self.sides[1].halvings)
    }
}
