//! `start: { CLUSTER: FILE }` takes over from any mirror that can tell how far it got.

use std::fs;

use serde_json::json;
use tempfile::NamedTempFile;

use super::*;

#[test]
fn and_a_partition_that_it_has_no_good_offset_for_is_held() {
    let [dc1, dc2] = Site::shared();
    let source = dc1.topic("orders").create(4, &[]);
    let copy = copy_on(&dc2, "dc1.", &source).create(4, &[]);
    // Ten records in each partition but the last.
    let records = numbered("before", 0..30, 3);
    source.write(&records);
    let (file, name) = (NamedTempFile::new().unwrap(), source.name());
    fs::write(&file, format!("\u{feff}Topic;Partition;Offset\r\n{name};0;4\r\n{name};2;11\r\n")).unwrap();
    let pipeline = Pipeline::one_way(&dc1, &dc2).set("rename", PREFIXED).set("start", json!({ "dc1": file.path() }));
    let from = |partition, offset| records.iter().filter(move |it| it.partition == partition).skip(offset).cloned();

    let worker = pipeline.run();
    worker.await_held(&copy, 1, "has no offset for it");
    worker.await_held(&copy, 2, "has offset 11 for it, but on dc1 it ends at 10");
    copy.await_records(&Vec::from_iter(from(0, 4)));
    worker.stop();

    fs::write(&file, format!("{name},0,0\n{name},1,7\n{name},2,10\n")).unwrap();
    let _worker = pipeline.run();
    let later = source.append(4);
    copy.await_records(&Vec::from_iter(from(0, 4).chain(from(1, 7)).chain(later)));
    assert_eq!(pipeline.command("audit", &[]).code, Some(0));
}

#[test]
fn unless_it_cannot_be_used() {
    let [dc1, dc2] = Site::shared();
    let [good, bad] = ["orders,0,5\n", "orders,0,5\norders,1,1.500\n"].map(|text| {
        let file = NamedTempFile::new().unwrap();
        fs::write(&file, text).unwrap();
        file
    });
    for (start, reason) in [
        (json!({ "dc1": good.path(), "dc2": bad.path() }), "line 2: the offset `1.500` is not a whole number"),
        (json!({ "dc1": good.path(), "dc2": "absent.csv" }), "cannot use absent.csv: No such file"),
        (json!({ "dc1": good.path() }), "`start` has no file for `dc2`"),
        (json!(good.path()), "or `{ CLUSTER: FILE }`"),
    ] {
        let outcome = Pipeline::between(&[&dc1, &dc2]).set("start", start).command("validate", &[]);
        assert_eq!(outcome.code, Some(2));
        outcome.assert_says(&[reason]);
    }
}
