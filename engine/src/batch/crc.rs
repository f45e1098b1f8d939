//! CRC-32C, and how a change near the start of a message alters it.
//!
//! A CRC is the remainder of a polynomial division, so it is linear: a change adds its own remainder, multiplied by
//! x^8 for each byte that follows. Bit 31 stands for x^0.

const POLYNOMIAL: u32 = 0x82F6_3B78;

/// Entry `k` is what `2^k` following bytes multiply by.
const SHIFTS: [u32; usize::BITS as usize] = {
    let mut shifts = [1 << (31 - 8); _];
    let mut k = 1;
    while k < shifts.len() {
        shifts[k] = multiply(shifts[k - 1], shifts[k - 1]);
        k += 1;
    }
    shifts
};

pub(super) fn of(bytes: &[u8]) -> u32 {
    crc_fast::crc32_iscsi(bytes)
}

/// The CRC of a message once its opening `before` has become `after`, which is as long, with `rest` bytes behind it.
pub(super) fn amended(crc: u32, before: &[u8], after: &[u8], rest: usize) -> u32 {
    let shifts = SHIFTS.iter().enumerate().filter(|(k, _)| (rest >> k) & 1 == 1);
    crc ^ shifts.fold(of(before) ^ of(after), |change, (_, shift)| multiply(change, *shift))
}

const fn multiply(mut a: u32, mut b: u32) -> u32 {
    let mut product = 0;
    while a != 0 {
        product ^= b * (a >> 31);
        a <<= 1;
        b = (b >> 1) ^ (POLYNOMIAL * (b & 1));
    }
    product
}
