//! What MirrorMaker 2 leaves only rarely. The tests write its copies and its offsets themselves.

use serde_json::json;

use super::*;

/// Records that MirrorMaker has copied partition 0 of `topic` up to `offset`.
fn store(from: &Site, to: &Site, topic: &Topic, offset: i64) {
    let offsets = offsets_topic(from, to);
    let offsets = if offsets.exists() { offsets } else { offsets.create(1, &[]) };
    offsets.write(&[topic.mirror_maker_offset(offset)]);
}

#[test]
fn past_repeats_aborted_copies_and_the_targets_own_records() {
    let [a, b, c] = aliased();
    let [source, target, third] = Topic::on([&a, &b, &c], "orders", 1);
    let (records, aborted) = (source.append(100), plain("aborted", 0..5));
    let (early, late) = (plain("early", 0..3), plain("late", 0..4));
    source.transaction(&aborted).abort();
    let uncopied = source.append(20);
    let before = [&records[..80], &early, &records[40..], &aborted, &late].concat();
    target.write(&before);
    store(&a, &b, &source, 59);
    store(&a, &b, &a.topic_named("other"), 5);
    let pipeline = Pipeline::between(&[&a, &b, &c]);

    let dry = adopt(&pipeline, &["--dry-run"]);
    let report = adopt(&pipeline, &[]);
    assert_eq!(dry["partitions"], report["partitions"]);
    assert_eq!((total(&report, "beyond_stored"), total(&report, "duplicates")), (40, 0));
    assert_eq!(report["left_out"], json!(["other"]));

    let _worker = pipeline.run();
    target.await_records(&[before, uncopied.clone()].concat());
    source.await_records(&[&records[..], &aborted, &uncopied, &late].concat());
    // MirrorMaker never copied there, so it gets everything, and from its origin only.
    third.await_at_least(124);
    pipeline.await_drained(&[&source, &target, &third]);
    assert_eq!([&target, &third].map(Topic::size), [172, 124]);
}

#[test]
fn with_no_stored_offset_and_counts_what_a_hole_makes_it_repeat() {
    let [a, b] = aliased();
    let [source, target] = Topic::on([&a, &b], "orders", 1);
    let [unrelated, namesake] = Topic::on([&a, &b], "unrelated", 1);
    let records = source.append(50);
    let before = [&records[..20], &records[21..30]].concat();
    target.write(&before);
    unrelated.append(5);
    namesake.append(5);
    let pipeline = Pipeline::one_way(&a, &b);
    let outcome = pipeline.command("adopt mm2", &[]);
    assert_eq!(outcome.code, Some(1));
    outcome.assert_says(&["found no offsets", offsets_topic(&a, &b).name()]);
    offsets_topic(&a, &b).create(1, &[]);
    let too_early = pipeline.run();
    too_early.await_held(&source, 0, "both have records");
    too_early.stop();

    pipeline.command("adopt mm2", &[]).assert_says(&["20 records found copied", "9 to be copied twice"]);

    let worker = pipeline.run();
    target.await_records(&[&before, &records[20..]].concat());
    worker.await_held(&unrelated, 0, "both have records");
}

#[test]
fn and_saves_nothing_while_they_cannot_confirm_an_offset() {
    let [a, b] = aliased();
    let [sound, sound_copy] = Topic::on([&a, &b], "sound", 1);
    let [changed, changed_copy] = Topic::on([&a, &b], "changed", 1);
    let [expired, expired_copy] = Topic::on([&a, &b], "expired", 1);
    let transformed = plain("transformed", 0..15);
    sound_copy.write(&sound.append(10));
    let records = changed.append(20);
    changed_copy.write(&transformed);
    expired_copy.write(&expired.append(10));
    expired.delete_below(10);
    [&sound, &changed, &expired].into_iter().for_each(|topic| store(&a, &b, topic, 9));
    changed.group("billing").commit(&[5]);
    let pipeline = Pipeline::between(&[&a, &b]).with_groups();

    let outcome = pipeline.command("adopt mm2", &[]);
    assert_eq!(outcome.code, Some(3));
    outcome.assert_says(&["changed on the way", "whose originals were not found", &scoped("billing")]);

    let report = adopt(&pipeline, &["--trust-offsets"]);
    assert_eq!(report["partitions"].as_array().unwrap().len(), 6);
    let _worker = pipeline.run();
    changed_copy.await_records(&[&transformed, &records[10..]].concat());
    changed_copy.group("billing").await_offsets(&[0]);
    pipeline.await_drained(&[&changed_copy, &expired_copy]);
    assert_eq!([&changed, &expired].map(Topic::size), [20, 0]);
}

#[test]
fn once_it_is_told_the_direction_of_a_topic_that_went_both_ways() {
    let [a, b] = aliased();
    let [on_a, on_b] = Topic::on([&a, &b], "orders", 1);
    let (first, second) = (plain("first", 0..10), plain("second", 0..10));
    on_a.write(&[&first, &second[..6]].concat());
    on_b.write(&[&first[..], &second].concat());
    store(&a, &b, &on_a, 9);
    store(&b, &a, &on_b, 12);
    let pipeline = Pipeline::between(&[&a, &b]);

    let outcome = pipeline.command("adopt mm2", &[]);
    assert_eq!(outcome.code, Some(1));
    outcome.assert_says(&["--from"]);
    adopt(&pipeline, &["--from", b.name()]);

    let _worker = pipeline.run();
    on_a.await_records(&on_b.written());
    pipeline.await_drained(&[&on_a]);
    assert_eq!(on_b.size(), 20);
}

#[test]
fn and_leaves_out_what_came_before_a_mirror_that_began_at_the_latest_record() {
    let [a, b] = aliased();
    let [source, target] = Topic::on([&a, &b], "orders", 1);
    let records = source.append(50);
    target.write(&records[22..30]);
    offsets_topic(&a, &b).create(1, &[]);
    let pipeline = Pipeline::one_way(&a, &b).set("start", "latest");

    adopt(&pipeline, &[]);

    let _worker = pipeline.run();
    target.await_records(&records[22..]);
}

#[test]
fn and_an_idle_group_that_mirror_maker_had_synced_is_left_alone_until_one_offset_goes() {
    let [a, b] = aliased();
    let [source, target] = Topic::on([&a, &b], "orders", 1);
    source.begin_at(7);
    target.write(&source.append(100));
    store(&a, &b, &source, 7 + 99);
    let group = source.group("nightly");
    group.commit(&[7 + 60]);
    target.group("nightly").commit(&[11]);
    let pipeline = Pipeline::between(&[&a, &b]).with_groups();
    adopt(&pipeline, &[]);

    let _worker = pipeline.run();
    await_eq("the group's state", || pipeline.group_status(&group)["state"].clone(), "conflict");
    assert_eq!(target.group("nightly").offsets(), [Some(11)]);
    target.group("nightly").delete();

    target.group("nightly").await_offsets(&[60]);
    assert_eq!(group.offsets(), [Some(7 + 60)]);
}
