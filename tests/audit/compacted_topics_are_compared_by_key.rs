//! Each side compacts by itself, so only a key's latest value must agree.

use super::*;

fn compacted(sites: [&Site; 2]) -> [Topic; 2] {
    sites.map(|site| site.topic("accounts").create(1, &[("cleanup.policy", "compact")]))
}

#[test]
fn and_their_contents_are_shown_only_on_request() {
    let [dc1, dc2] = Site::shared();
    let [source, target] = compacted([&dc1, &dc2]);
    let pipeline = Pipeline::one_way(&dc1, &dc2);
    let mut forger = Forger::after_first_copy(&pipeline, &source, &target);
    let deleted = Record { value: None, ..Record::new("secret and deleted", "") };
    source.write(&[vec![Record::new("secret key 1", "superseded"), deleted], secrets(1..6)].concat());
    forger.write(&[secrets(1..2), vec![Record::new("secret key 2", "secret and wrong")], secrets(4..6)].concat());
    target.write(&[Record::new("the target's own", "")]);

    let link = &audit(&pipeline, &[], 1)[0];
    assert_eq!((&link["keys_compared"], &link["different_keys"]), (&json!(7), &json!(2)));
    let keys = json!([{ "source": { "offset": 4 }, "target": { "offset": 2 } }, { "source": { "offset": 5 }, "target": null }]);
    assert_eq!(link["partitions"][0]["keys"], keys);
    let text = pipeline.command("audit", &[]);
    text.assert_says(&["compacted keys that differ 2", "on dc1 at 5; absent on dc2"]);
    assert!(!text.says("secret") && !link.to_string().contains("secret"));

    pipeline.command("audit", &["--show-data"]).assert_says(&[
        r#"on dc1 at 4 "secret key 2" is "secret value 2"; on dc2 at 2 "secret key 2" is "secret and wrong""#,
    ]);
}

#[test]
fn so_a_key_written_on_both_sides_at_once_is_found() {
    let [dc1, dc2] = Site::shared();
    let [one, two] = compacted([&dc1, &dc2]);
    one.write(&[Record::new("key", "from dc1")]);
    two.write(&[Record::new("key", "from dc2")]);
    let pipeline = Pipeline::between(&[&dc1, &dc2]).set("start", "earliest");
    let _worker = pipeline.run();
    await_mirrored(&[&one, &two]);

    let links = audit(&pipeline, &[], 1);
    assert_eq!([&links[0]["different_keys"], &links[1]["different_keys"]], [1, 1]);
}

#[test]
fn so_records_without_a_key_never_pass_as_clean() {
    let [dc1, dc2] = Site::shared();
    let source = dc1.topic("accounts").create(1, &[]);
    dc2.topic("accounts").create(1, &[("cleanup.policy", "compact")]);
    source.write(&[Record { key: None, ..Record::new("", "value") }]);

    let link = &audit(&Pipeline::one_way(&dc1, &dc2), &[], 3)[0];

    assert!(link["partitions"][0]["error"].as_str().unwrap().contains("without a key"), "{link}");
}
