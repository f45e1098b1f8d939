//! The target's size limit holds back only a record that exceeds it alone.

use crate::support::*;

const LIMIT: usize = 10_000;

#[test]
fn if_each_of_its_records_fits() {
    let [dc1, dc2] = Site::shared();
    let source = dc1.topic("orders").create(1, &[]);
    let target = dc2.topic("orders").create(1, &[("max.message.bytes", &LIMIT.to_string())]);
    let _worker = Pipeline::one_way(&dc1, &dc2).run();

    for codec in ["none", "lz4"] {
        let records: Vec<_> = (0..100).map(|n| Record::new(format!("{codec} {n}"), noise(n, LIMIT / 4))).collect();
        source.write_with(&[("compression.type", codec)], &records);
        assert!(source.batches().last().unwrap().body.len() > LIMIT);

        target.await_writes_of(&[&source]);
    }
}
