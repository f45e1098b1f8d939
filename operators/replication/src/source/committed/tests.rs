//! Batches whose base offset is wrong, beside the gaps that compaction leaves.

use std::ops::Range;

use futures::FutureExt;
use twinlog_engine::async_trait;
use twinlog_engine::batch::{self, Codec, Record};

use super::*;

/// Batches of ten records, each with the offset that the broker's index has for it and the one that it claims.
struct Log(Vec<(Offset, Offset)>);

impl Log {
    fn fetch_batches(&self, offset: Offset, most: usize) -> Fetched {
        let records: Vec<_> = (0..10).map(|offset| Record::new(offset, 0, None, None)).collect();
        let encoded = batch::encode(&records, Codec::None).unwrap();
        let batches = self.0.iter().filter(|(indexed, _)| indexed + 10 > offset).take(most);
        let bytes = batches.flat_map(|(_, claimed)| [&claimed.to_be_bytes(), &encoded[8..]].concat());
        Fetched { records: bytes.collect::<Vec<_>>().into(), end: 5000, ..Fetched::default() }
    }

    /// The span that is accepted, and whether damage is reported after it.
    fn sift(&self, offset: Offset, most: usize) -> (Range<Offset>, bool) {
        let partition = Partition { cluster: "".into(), topic: "".into(), topic_id: Default::default(), index: 0 };
        let sifted = sift(self, &partition, offset, self.fetch_batches(offset, most)).now_or_never().unwrap().unwrap();
        (sifted.batch.span(), sifted.damage.is_some())
    }
}

#[async_trait]
impl Reader for Log {
    async fn fetch(&self, read: Read) -> twinlog_kafka::Result<Fetched> {
        Ok(self.fetch_batches(read.offset, 1))
    }
}

#[test]
fn a_base_offset_that_is_too_high_skips_nothing() {
    let log = Log(vec![(90, 90), (100, 1124), (110, 110), (1130, 1130)]);
    assert_eq!(log.sift(90, 3), (90..100, true));
    assert_eq!(log.sift(90, 2), (90..100, false));
    assert_eq!(log.sift(100, 2), (100..100, true));
    assert_eq!(log.sift(100, 1), (100..100, true));
}

#[test]
fn a_base_offset_that_is_too_low_is_reported() {
    assert_eq!(Log(vec![(90, 90), (100, 36), (110, 110)]).sift(90, 3), (90..100, true));
}

#[test]
fn a_real_gap_is_passed_once_the_next_batch_or_the_index_confirms_it() {
    let log = Log(vec![(90, 90), (200, 200), (210, 210)]);
    assert_eq!(log.sift(90, 3), (90..220, false));
    assert_eq!(log.sift(90, 2), (90..100, false));
    assert_eq!(log.sift(100, 1), (100..210, false));
}

#[test]
fn a_batch_that_is_compacted_away_while_it_is_checked_is_no_damage() {
    let (before, after) = (Log(vec![(100, 100), (110, 110)]), Log(vec![(110, 110)]));
    let partition = Partition { cluster: "".into(), topic: "".into(), topic_id: Default::default(), index: 0 };

    let sifted = sift(&after, &partition, 90, before.fetch_batches(90, 1)).now_or_never().unwrap().unwrap();

    assert_eq!((sifted.batch.span(), sifted.damage.is_some()), (90..90, false));
}
