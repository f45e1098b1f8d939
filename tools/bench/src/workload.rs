//! The topic and the records that workloads are made of.

use fastrand::Rng;

/// The topic that is copied.
pub const TOPIC: &str = "orders";

/// The key and the value of an order event. The value is JSON, cut off at `value_bytes`.
pub fn order_event(rng: &mut Rng, value_bytes: usize) -> (String, String) {
    const STATUSES: [&str; 4] = ["created", "paid", "shipped", "returned"];
    let key = format!("customer-{}", rng.u32(..1_000_000));
    let status = STATUSES[rng.usize(..STATUSES.len())];
    let mut value = format!(r#"{{"order":"{:012x}","status":"{status}","items":["#, rng.u64(..1 << 48));
    while value.len() < value_bytes {
        let (sku, count, cents) = (rng.u32(..100_000), rng.u8(1..10), rng.u32(100..50_000));
        value += &format!(r#"{{"sku":"SKU-{sku:05}","quantity":{count},"cents":{cents}}},"#);
    }
    value.truncate(value_bytes);
    (key, value)
}
