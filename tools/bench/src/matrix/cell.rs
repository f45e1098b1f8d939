//! The cells of the matrix: what is copied, and how.

use twinlog_engine::batch::Codec;

const KB: usize = 1000;
const KIB: usize = 1024;
/// About a dozen of the smallest records.
const TINY: usize = KIB;

#[derive(Clone, Copy, PartialEq)]
pub struct Data {
    /// Enough to keep twinlog busy for some seconds, while the backlog and its copy still fit in memory.
    pub records: u64,
    pub partitions: i32,
    pub value_bytes: usize,
    pub codec: Codec,
    /// As `batch.size` of a Java producer: a batch's size after compression, or 0 for one record per batch.
    pub batch_size: usize,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Side {
    Source,
    Target,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Setup {
    /// One way, with nothing between the replicator and the brokers.
    Direct,
    /// The same over TLS.
    Encrypted,
    /// Each cluster has a backlog for the other.
    TwoWay,
    /// One of the clusters is a round trip of so many milliseconds away.
    Distant(Side, u64),
    /// twinlog alone.
    Growth { workers: usize, threads: usize },
}

#[derive(Clone, Copy)]
pub struct Cell {
    pub data: Data,
    pub setup: Setup,
}

pub const USUAL: Data = data(30_000_000, 100, Codec::Lz4, 16 * KIB);
const SINGLE: Data = Data { records: 10_000_000, batch_size: 0, ..USUAL };

const BATCHED: [Data; 12] = [
    data(20_000_000, 100, Codec::None, 16 * KIB),
    data(4_000_000, KB, Codec::None, 256 * KIB),
    data(50_000, 100 * KB, Codec::None, 256 * KIB),
    data(40_000, 100 * KB, Codec::Lz4, 16 * KIB),
    data(40_000, 100 * KB, Codec::Snappy, 256 * KIB),
    data(4_000_000, KB, Codec::Snappy, 16 * KIB),
    data(4_000_000, KB, Codec::Lz4, 256 * KIB),
    data(3_000_000, KB, Codec::Zstd, 16 * KIB),
    data(2_500_000, KB, Codec::Gzip, 256 * KIB),
    data(12_000_000, 100, Codec::Gzip, 16 * KIB),
    data(24_000_000, 100, Codec::Zstd, 256 * KIB),
    USUAL,
];

const fn data(records: u64, value_bytes: usize, codec: Codec, batch_size: usize) -> Data {
    Data { records, partitions: 12, value_bytes, codec, batch_size }
}

/// Cells with the same data follow one another, so that it is written once.
pub fn all() -> Vec<Cell> {
    let mut cells: Vec<_> = BATCHED.into_iter().map(|data| (data, Setup::Direct)).collect();
    cells.extend([(USUAL, Setup::Encrypted), (SINGLE, Setup::Direct)]);
    for (workers, threads) in [(1, 1), (1, 2), (2, 1), (2, 2)] {
        cells.push((SINGLE, Setup::Growth { workers, threads }));
    }
    cells.push((Data { records: 10_000_000, ..USUAL }, Setup::TwoWay));
    for partitions in [1, 48] {
        for (batch_size, records) in [(TINY, 10_000_000), (USUAL.batch_size, 16_000_000)] {
            let data = Data { records, partitions, batch_size, ..USUAL };
            cells.extend([20, 100].map(|ms| (data, Setup::Distant(Side::Target, ms))));
            cells.extend((batch_size != TINY).then_some((data, Setup::Distant(Side::Source, 100))));
        }
    }
    cells.into_iter().map(|(data, setup)| Cell { data, setup }).collect()
}

impl Data {
    /// The value of `compression.type`.
    pub fn codec_name(&self) -> String {
        format!("{:?}", self.codec).to_lowercase()
    }

    fn batch_name(&self) -> String {
        match self.batch_size {
            0 => "single".into(),
            size => format!("{}KiB", size / KIB),
        }
    }
}

impl Cell {
    pub fn name(&self) -> String {
        let Data { value_bytes, partitions, .. } = self.data;
        let value = if value_bytes < KB { format!("{value_bytes}B") } else { format!("{}KB", value_bytes / KB) };
        let (codec, batch) = (self.data.codec_name(), self.data.batch_name());
        match self.setup {
            Setup::Direct => format!("backlog/{value}-{codec}-{batch}"),
            Setup::Encrypted => "backlog/tls".into(),
            Setup::TwoWay => "two-way".into(),
            Setup::Distant(Side::Source, ms) => format!("distant/source-{ms}ms-{partitions}p-{batch}"),
            Setup::Distant(Side::Target, ms) => format!("distant/target-{ms}ms-{partitions}p-{batch}"),
            Setup::Growth { workers, threads } => format!("growth/workers{workers}-threads{threads}"),
        }
    }

    /// Whether only the target broker bounds the rate, so that its limit says something.
    pub fn has_limit(&self) -> bool {
        matches!(self.setup, Setup::Direct | Setup::Encrypted)
    }

    pub fn is_compared(&self) -> bool {
        !matches!(self.setup, Setup::Growth { .. })
    }
}
