//! A null key or value means something other than an empty one, to applications and to the log cleaner.

use bytes::Bytes;

use crate::support::*;

#[test]
fn in_every_pairing_and_codec() {
    let [dc1, dc2] = Site::shared();
    // Long, because librdkafka sends a batch uncompressed unless the codec shrinks it.
    let shapes = [None, Some(Bytes::new()), Some(Bytes::from("filled ".repeat(50)))];
    let pairing = |key: &Option<Bytes>, value: &Option<Bytes>| Record {
        key: key.clone(),
        value: value.clone(),
        ..Record::new("", "")
    };
    let pairings: Vec<_> = shapes.iter().flat_map(|key| shapes.iter().map(|value| pairing(key, value))).collect();
    let topics = CODECS.map(|codec| (codec, Topic::on([&dc1, &dc2], codec, 1)));
    let _worker = Pipeline::one_way(&dc1, &dc2).run();

    for (codec, [source, target]) in topics {
        // A partition's first batch is taken apart and encoded again. The second crosses as it is.
        for _ in 0..2 {
            source.write_with(&[("compression.type", codec)], &pairings);
            target.await_writes_of(&[&source]);
        }
        assert_eq!(source.batches()[0].codec, codec);
    }
}

#[test]
fn so_a_deleted_key_compacts_away_on_the_target() {
    let [dc1, dc2] = Site::shared();
    let [source, target] = [&dc1, &dc2].map(|site| site.topic("accounts").create(1, EAGER_COMPACTION));
    let _worker = Pipeline::one_way(&dc1, &dc2).run();
    let emptied = Record::new("emptied", "");
    let tombstone = Record { value: None, ..Record::new("deleted", "") };

    source.write(&[Record::new("deleted", "old"), Record::new("emptied", "old"), tombstone, emptied.clone()]);
    target.await_writes_of(&[&source]);

    let survivors = || {
        // Each later timestamp rolls a segment, which sets the cleaner to work.
        source.write(&[Record { timestamp: now_ms(), ..Record::new("tick", "") }]);
        target.read().into_iter().filter(|record| record.key != Some("tick".into())).collect::<Vec<_>>()
    };
    await_eq("compaction of the target", survivors, [emptied]);
}
