//! Memory for answers. Large buffers are used again, since the kernel would have to map and zero each new one, which
//! costs more than filling it.

use std::collections::VecDeque;

use bytes::Bytes;
use parking_lot::Mutex;

/// Smaller buffers are left to the allocator, and larger ones come in multiples of this, so that they fit again.
const STEP: usize = 256 << 10;
const MOST_SPARE: usize = 8 << 20;

/// Oldest first.
static SPARE: Mutex<VecDeque<Vec<u8>>> = Mutex::new(VecDeque::new());

/// An empty buffer with room for `size` bytes, and little more.
pub fn buffer(size: usize) -> Vec<u8> {
    if size < STEP {
        return Vec::with_capacity(size);
    }
    let mut spare = SPARE.lock();
    let fitting = spare.iter().rposition(|buffer| (size..size + 2 * STEP).contains(&buffer.capacity()));
    fitting.and_then(|index| spare.remove(index)).unwrap_or_else(|| Vec::with_capacity(size.next_multiple_of(STEP)))
}

/// Shares a filled buffer, which becomes spare once its last slice is dropped.
pub fn share(buffer: Vec<u8>) -> Bytes {
    if (STEP..=MOST_SPARE).contains(&buffer.capacity()) { Bytes::from_owner(Lent(buffer)) } else { buffer.into() }
}

struct Lent(Vec<u8>);

impl AsRef<[u8]> for Lent {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

impl Drop for Lent {
    fn drop(&mut self) {
        self.0.clear();
        let mut spare = SPARE.lock();
        spare.push_back(std::mem::take(&mut self.0));
        while spare.iter().map(Vec::capacity).sum::<usize>() > MOST_SPARE {
            spare.pop_front();
        }
    }
}
