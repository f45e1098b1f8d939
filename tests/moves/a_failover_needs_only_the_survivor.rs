//! It goes by what the workers left on the survivor, and one bad topic or group does not stop it.

use serde_json::json;

use crate::support::*;

#[test]
fn and_completes_with_a_list_of_exceptions() {
    let ([mut dc1], [_, dc2]) = (Site::private(["dc1"]), Site::shared());
    let [a, b] = Topic::on([&dc1, &dc2], "orders", 2);
    let stuck = dc1.topic("stuck").create(1, &[]);
    let stuck_copy = dc2.topic("stuck").create(1, &[("max.message.bytes", "1000")]);
    let pipeline = Pipeline::between(&[&dc1, &dc2]).set("topic_settings", "off").with_groups();
    let worker = pipeline.run();
    a.append(200);
    stuck.write(&[Record::new("big", noise(1, 5000))]);
    stuck.append(6);
    worker.await_held(&stuck, 0, "");
    for (name, offsets) in [("whole", &[60, 70][..]), ("half", &[50]), ("overtaken", &[5, 70]), ("deleted", &[60, 70])]
    {
        a.group(name).commit(offsets);
        await_eq("the sync", || b.group(name).offsets()[0], Some(offsets[0]));
    }
    stuck.group("ahead").commit(&[7]);
    stuck_copy.group("ahead").await_offsets(&[0]);
    pipeline.await_drained(&[&a, &b]);
    let failover = |options: &[&str], code| {
        pipeline.report("failover", &[&["--lost", "dc1", "--to", "dc2"], options].concat(), code)
    };
    let refused = pipeline.command("failover", &["--lost", "dc1", "--to", "dc2", "--yes"]);
    assert_eq!(refused.code, Some(1));
    refused.assert_says(&["dc1 answers", "nothing was changed"]);
    await_eq("the backlog to be known", || failover(&["--dry-run", "--force"], 1)["uncopied"].take(), 7);

    dc1.brokers().kill(1).unwrap();
    b.delete_below(20);
    b.group("deleted").delete();
    assert_eq!(
        (failover(&["--dry-run"], 1)["placed"].take(), b.group("half").offsets()),
        (json!(5), vec![Some(50), None])
    );
    let report = failover(&["--yes"], 1);

    assert_eq!((&report["placed"], &report["uncopied"]), (&json!(5), &json!(7)));
    assert_eq!(report["at_earliest"], json!([scoped("deleted"), scoped("half")]));
    let [exception] = &report["exceptions"].as_array().unwrap()[..] else { panic!("{report}") };
    assert!(exception.as_str().unwrap().starts_with(&format!("{}/0 was held", stuck.name())));
    for (name, offsets) in [("whole", [60, 70]), ("half", [50, 0]), ("overtaken", [20, 70]), ("deleted", [20, 0])] {
        assert_eq!(b.group(name).offsets(), offsets.map(Some), "{name}");
    }
    assert_eq!(failover(&["--yes"], 1)["placed"], 0);

    // The lost site comes back with its old offsets, and a consumer there commits once more.
    b.group("whole").commit(&[80, 90]);
    dc1.brokers().restart(1).unwrap();
    a.group("whole").commit(&[99, 99]);
    a.group("whole").await_offsets(&[80, 90]);
    a.group("whole").commit(&[100, 100]);
    a.group("whole").await_offsets(&[80, 90]);
    assert_eq!(b.group("whole").offsets(), [Some(80), Some(90)]);
}

#[test]
fn and_names_a_group_that_came_first_and_found_no_offset() {
    let [dc1, dc2] = Site::shared();
    let [source, target] = Topic::on([&dc1, &dc2], "orders", 2);
    let pipeline = Pipeline::one_way(&dc1, &dc2).with_groups();
    let worker = pipeline.run();
    source.append(200);
    source.group("whole").commit(&[60, 70]);
    source.group("half").commit(&[50]);
    target.group("whole").await_offsets(&[60, 70]);
    await_eq("the sync", || target.group("half").offsets(), [Some(50), None]);
    worker.stop();
    let members = ["whole", "half"].map(|name| target.group(name).join());
    members.iter().for_each(|member| drop(member.read(1)));

    let report = pipeline.clone().without("dc1").report("failover", &["--lost", "dc1", "--to", "dc2", "--yes"], 1);

    let exception = format!("group {} was on the survivor already, and may have skipped records", scoped("half"));
    assert_eq!(report["exceptions"], json!([exception]));
    assert_eq!(pipeline.report("rejoin", &["--cluster", "dc1"], 0)["action"], "release");
}

#[test]
fn and_stops_the_lost_sites_links_to_a_third() {
    let [dc1, dc2, dc3] = Site::shared();
    let [a, b, c] = Topic::on([&dc1, &dc2, &dc3], "orders", 1);
    let pipeline = Pipeline::between(&[&dc1, &dc2, &dc3]).with_groups();
    let worker = pipeline.run();
    a.append(100);
    a.group("lost").commit(&[40]);
    b.group("lost").await_offsets(&[40]);
    c.await_writes_of(&[&a]);
    c.group("elsewhere").commit(&[70]);
    b.group("elsewhere").await_offsets(&[70]);

    let report = pipeline.report("failover", &["--lost", "dc1", "--to", "dc2", "--yes", "--force"], 0);
    ["dc1_to_dc2_read", "dc1_to_dc3_read"].iter().for_each(|link| worker.await_line(&[link, "declared lost"]));
    a.append(5);
    b.group("lost").commit(&[50]);
    c.group("elsewhere").commit(&[80]);

    assert_eq!(report["placed"], 1);
    c.group("lost").await_offsets(&[50]);
    b.group("elsewhere").await_offsets(&[80]);
    let stranded = pipeline.report("rejoin", &["--cluster", "dc1", "--copy"], 0)["stranded"].take();
    assert_eq!([&stranded[0]["records"], &stranded[1]["records"]], [5, 5]);
    await_mirrored(&[&a, &b, &c]);
}
