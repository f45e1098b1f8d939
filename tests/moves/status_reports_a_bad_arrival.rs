//! Consumers can reach the other side before anyone has switched them, or with the old side's offsets in memory.

use serde_json::Value;

use crate::support::*;

#[test]
fn that_jumped() {
    let [dc1, dc2] = Site::shared();
    let [a, b] = Topic::on([&dc1, &dc2], "orders", 1);
    a.begin_at(200);
    let pipeline = Pipeline::between(&[&dc1, &dc2]).with_groups();
    let _worker = pipeline.run();
    a.append(1000);
    let cases = [
        ("read-on", 350, None),
        ("carried", 510, Some("may have skipped")),
        ("beyond", 5000, Some("log's end")),
        ("back", 0, Some("again")),
    ];
    cases.iter().for_each(|(name, ..)| a.group(name).commit(&[500]));
    pipeline.report("switch", &["--groups", &scoped(".*"), "--to", "dc2"], 0);

    cases.iter().for_each(|(name, commit, _)| b.group(name).commit(&[*commit]));

    for (name, _, sign) in cases.into_iter().rev() {
        let group = b.group(name);
        match sign {
            Some(sign) => {
                await_eq("the jump to show", || pipeline.group_status(&group)["arrival"].take(), "jumped");
                assert!(pipeline.group_status(&group)["arrival_reason"].as_str().unwrap().contains(sign));
            }
            None => assert_eq!(pipeline.group_status(&group)["arrival"], Value::Null),
        }
    }
    assert_eq!(pipeline.command("status", &[]).code, Some(1));
}

#[test]
fn that_was_early() {
    let [dc1, dc2] = Site::shared();
    let [a, b] = Topic::on([&dc1, &dc2], "orders", 1);
    let pipeline = Pipeline::between(&[&dc1, &dc2]).with_groups();
    let worker = pipeline.run();
    a.append(1000);
    for name in ["early", "in-time"] {
        a.group(name).commit(&[400]);
        b.group(name).await_offsets(&[400]);
    }
    worker.stop();
    a.group("early").commit(&[900]);

    let members = ["early", "in-time"].map(|name| b.group(name).join());
    members.iter().for_each(|member| drop(member.read(10)));
    let _worker = pipeline.run();

    await_eq("the arrival to show", || pipeline.group_status(&b.group("early"))["arrival"].take(), "early");
    await_eq("the move to show", || pipeline.group_status(&b.group("in-time"))["last_move"]["how"].take(), "consumers");
    assert_eq!(pipeline.group_status(&b.group("in-time"))["arrival"], Value::Null);
}
