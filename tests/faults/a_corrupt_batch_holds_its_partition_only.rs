//! A batch that rots on the source's disk is neither skipped nor given a fresh checksum.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::Path;

use crate::support::*;

#[test]
fn until_it_is_repaired_or_set_aside_whole() {
    let [dc1] = Site::private(["dc1"]);
    let [_, dc2] = Site::shared();
    let [source, target] = Topic::on([&dc1, &dc2], "orders", 2);
    let pipeline = Pipeline::one_way(&dc1, &dc2);
    let worker = pipeline.run();
    let before = source.append(20);
    target.await_records(&before);
    worker.stop();

    source.write(&[Record::new("rots", "a value that still decodes with one bit flipped")]);
    let segment = dc1.first_segment(&source, 0);
    let inside_the_value = segment.metadata().unwrap().len() - 10;
    let after = source.append(20);
    flip_bit(&segment, inside_the_value);
    let worker = pipeline.spawn();

    worker.await_held(&source, 0, "corrupt");
    let neighbours = after.into_iter().filter(|record| record.partition == 1);
    target.await_records(&before.into_iter().chain(neighbours).collect::<Vec<_>>());
    throughout(A_WHILE, || assert_eq!(target.ends(), [10, 20]));

    flip_bit(&segment, inside_the_value);
    worker.await_resumed(&source, 0);
    target.await_writes_of(&[&source]);
    worker.stop();

    let copied = source.written();
    source.write_with(&[], &plain("rots for good", 0..3));
    flip_bit(&segment, segment.metadata().unwrap().len() - 10);
    let batch = source.batches().pop().unwrap();
    let after = source.append(20);
    let worker = pipeline.spawn();
    worker.await_held(&source, 0, "corrupt");

    assert!(!pipeline.resume(&source, &["--skip-record"]).says("rots for good"));

    target.await_records(&[copied, after].concat());
    let [letter] = dc1.dead_letters(&source).try_into().expect("one dead letter");
    let value = letter.value.unwrap();
    assert!(value.starts_with(&batch.offsets.start.to_be_bytes()) && value.ends_with(&batch.body), "{value:?}");
}

fn flip_bit(path: &Path, position: u64) {
    let file = File::options().read(true).write(true).open(path).unwrap();
    let mut byte = [0];
    file.read_exact_at(&mut byte, position).unwrap();
    file.write_all_at(&[byte[0] ^ 1], position).unwrap();
}
