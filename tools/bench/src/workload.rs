//! The workloads, and the records they are made of.

use std::io::Write;

use anyhow::Result;
use bytes::{BufMut, BytesMut};
use fastrand::Rng;
use kafka_protocol::records::Compression;
use lz4_flex::frame::{BlockSize, FrameEncoder, FrameInfo};

/// The topic that holds the backlog, and its copy.
pub const TOPIC: &str = "orders";

pub struct Workload {
    pub name: &'static str,
    /// Enough to keep MirrorMaker 2 busy until well after its JVM has warmed up.
    pub records: u64,
    pub partitions: i32,
    pub value_bytes: usize,
    pub codec: Codec,
    /// As `batch.size` of a Java producer: a batch's size after compression, or 0 for one record per batch.
    pub batch_size: usize,
    /// Whether the replicator reaches both clusters over TLS.
    pub is_encrypted: bool,
}

const BATCHED: Workload = Workload {
    name: "100B-lz4-16KiB",
    records: 20_000_000,
    partitions: 12,
    value_bytes: 100,
    codec: LZ4,
    batch_size: 16_384,
    is_encrypted: false,
};

pub const WORKLOADS: &[Workload] = &[
    BATCHED,
    Workload { name: "100B-lz4-single", records: 10_000_000, batch_size: 0, ..BATCHED },
    Workload { name: "100B-lz4-16KiB-tls", is_encrypted: true, ..BATCHED },
];

pub struct Codec {
    /// The value of `compression.type`.
    pub name: &'static str,
    pub attribute: Compression,
    pub compress: fn(&[u8], &mut BytesMut) -> Result<()>,
}

const LZ4: Codec = Codec {
    name: "lz4",
    attribute: Compression::Lz4,
    compress: |input, output| {
        // Java's producer also writes independent blocks of 64 KiB.
        let mut frame = FrameEncoder::with_frame_info(FrameInfo::new().block_size(BlockSize::Max64KB), output.writer());
        frame.write_all(input)?;
        frame.finish()?;
        Ok(())
    },
};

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
