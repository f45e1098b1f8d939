//! Bytes to be written, among which long stretches are shared with their owner and not copied.

use std::collections::VecDeque;
use std::io::IoSlice;

use bytes::{Buf, Bytes, BytesMut};

/// Anything shorter costs less to copy than to hand to the kernel apart.
const SHARED_FROM: usize = 2 << 10;

#[derive(Default)]
pub struct Parts {
    /// None of them is empty.
    done: VecDeque<Bytes>,
    done_bytes: usize,
    /// What follows them. Fields are written here.
    pub tail: BytesMut,
}

impl Parts {
    pub fn share(&mut self, bytes: &Bytes) {
        if bytes.len() < SHARED_FROM {
            return self.tail.extend_from_slice(bytes);
        }
        self.done_bytes += self.tail.len() + bytes.len();
        self.done.extend((!self.tail.is_empty()).then(|| self.tail.split().freeze()));
        self.done.push_back(bytes.clone());
    }

    pub fn append(&mut self, other: Self) {
        other.done.iter().chain([&other.tail.freeze()]).for_each(|part| self.share(part));
    }
}

impl From<BytesMut> for Parts {
    fn from(tail: BytesMut) -> Self {
        Self { tail, ..Self::default() }
    }
}

impl Buf for Parts {
    fn remaining(&self) -> usize {
        self.done_bytes + self.tail.len()
    }

    fn chunk(&self) -> &[u8] {
        self.done.front().map_or(&self.tail, |part| part)
    }

    fn chunks_vectored<'a>(&'a self, slices: &mut [IoSlice<'a>]) -> usize {
        let parts = self.done.iter().map(|part| &part[..]).chain(Some(&self.tail[..]).filter(|it| !it.is_empty()));
        slices.iter_mut().zip(parts).map(|(slice, part)| *slice = IoSlice::new(part)).count()
    }

    fn advance(&mut self, mut count: usize) {
        self.done_bytes = self.done_bytes.saturating_sub(count);
        while let Some(part) = self.done.pop_front_if(|part| part.len() <= count) {
            count -= part.len();
        }
        match self.done.front_mut() {
            Some(part) => part.advance(count),
            None => self.tail.advance(count),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bytes_come_out_in_order_however_they_are_cut() {
        for seed in 0..200 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let (mut parts, mut expected) = (Parts::default(), Vec::<u8>::new());
            for fill in 0..rng.u8(..12) {
                let bytes = Bytes::from(vec![fill; rng.choice([0, 5, SHARED_FROM, 3 * SHARED_FROM]).unwrap()]);
                let mut inner = Parts::from(BytesMut::from(&[255][..]));
                inner.share(&bytes);
                parts.append(inner);
                expected.extend([255].iter().chain(&bytes));
            }
            let mut written = Vec::new();
            while parts.has_remaining() {
                let mut slices = [IoSlice::new(&[]); 3];
                parts.chunks_vectored(&mut slices);
                let offered: Vec<u8> = slices.iter().flat_map(|slice| slice.to_vec()).collect();
                assert!(offered.starts_with(parts.chunk()));
                let taken = rng.usize(1..=offered.len());
                written.extend_from_slice(&offered[..taken]);
                parts.advance(taken);
                assert_eq!(parts.remaining(), expected.len() - written.len());
            }
            assert_eq!(written, expected, "seed {seed}");
        }
    }
}
