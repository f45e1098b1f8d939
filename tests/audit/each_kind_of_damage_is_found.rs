//! Damage is planted on the target under the link's own producer id.

use super::*;

#[test]
fn with_its_offsets_and_without_its_contents() {
    let [dc1, dc2] = Site::shared();
    let [source, target] = Topic::on([&dc1, &dc2], "orders", 1);
    let pipeline = Pipeline::one_way(&dc1, &dc2);
    let mut forger = Forger::after_first_copy(&pipeline, &source, &target);
    source.write(&secrets(1..100));
    // The target's own records shift its offsets by 100.
    target.append(100);

    let mut copies = [1..10, 13..30, 28..60, 61..70, 60..61, 70..100, 999..1000].map(secrets).concat();
    copies[39].value = Some("secret and wrong".into());
    copies[49].timestamp += 1;
    forger.write(&copies);

    let link = &audit(&pipeline, &["--show-data"], 1)[0];
    let expected = json!({
        "missing": [[10, 12]], "duplicated": [[127, 128]], "altered": [[140, 140], [150, 150]],
        "reordered": [[168, 168]], "extra": [[199, 199]],
    });
    assert_eq!(findings(link), expected);
    let outcome = pipeline.command("audit", &[]);
    outcome.assert_says(&[
        "dc1 > dc2: 100 records compared, missing 3, duplicated 2, altered 2, out of order 1, without an original 1",
        &format!("{}/0: missing 3, on dc1 at 10-12", source.name()),
        "altered 2, on dc2 at 140, 150",
    ]);
    assert!(!outcome.says("secret"));
}

#[test]
fn in_stretches_longer_than_the_window() {
    let [dc1, dc2] = Site::shared();
    let [source, target] = Topic::on([&dc1, &dc2], "orders", 1);
    let pipeline = Pipeline::one_way(&dc1, &dc2);
    let mut forger = Forger::after_first_copy(&pipeline, &source, &target);
    source.write(&secrets(1..41_000));
    forger.write(&[1..100, 20_100..40_100, 20_100..41_000].map(secrets).concat());

    let link = &audit(&pipeline, &[], 1)[0];
    assert_eq!(findings(link), json!({ "missing": [[100, 20_099]], "duplicated": [[20_100, 40_099]] }));
}

#[test]
fn and_what_is_not_listed_is_counted() {
    let [dc1, dc2] = Site::shared();
    let [source, target] = Topic::on([&dc1, &dc2], "orders", 1);
    let pipeline = Pipeline::one_way(&dc1, &dc2);
    let mut forger = Forger::after_first_copy(&pipeline, &source, &target);
    source.write(&secrets(1..101));
    forger.write(&Vec::from_iter(secrets(2..101).into_iter().step_by(2)));

    pipeline
        .command("audit", &[])
        .assert_says(&["missing 50, on dc1 at 1, 3, 5, 7, 9, 11, 13, 15, 17, 19 and 40 more"]);
}

#[test]
fn where_the_target_lacks_the_partition() {
    let [dc1, dc2] = Site::shared();
    dc1.topic("absent").create(1, &[]).append(7);
    dc1.topic("narrow").create(2, &[]).write(&[Record { partition: 1, ..Record::new("key", "value") }]);
    dc2.topic("narrow").create(1, &[]);

    let outcome = Pipeline::one_way(&dc1, &dc2).command("audit", &[]);
    assert_eq!(outcome.code, Some(1));
    outcome.assert_says(&["absent/0: missing 7, on dc1 at 0-6", "narrow/1: dc2 has no such partition", "missing 8"]);
}
