//! Every command of the runbook is run, while the test plays the applications and does the steps in between.

use super::page::{Shell, Steps};
use crate::support::*;

const STATUS: &str = "twinlog status sites.yaml";

#[test]
fn from_set_up_to_removal() {
    let [mut dc1, dc2, new_dc1] = Site::private(["dc1", "dc2", "dc1"]);
    let (mut steps, mut shell) = (Steps::of_page(), Shell::new());
    shell.point("DC1", &dc1);
    shell.point("DC2", &dc2);
    let a = dc1.topic_named("orders").create(1, &[]);
    let [b, new_a] = [&dc2, &new_dc1].map(|site| site.topic_named("orders"));
    a.begin_at(1000);
    // A killed broker forgets a deletion of records that it has not saved, which a clean stop does.
    dc1.brokers().stop(1).unwrap();
    dc1.brokers().restart(1).unwrap();
    let records = a.append(500);
    let pay = |topic: &Topic| topic.group_named("pay-cards");
    let billing = |topic: &Topic| topic.group_named("billing");
    pay(&a).read(100);
    billing(&a).read(300);

    // Set up, and drill.
    shell.run(steps.take("twinlog check"), 0);
    let start_worker = steps.take("twinlog run");
    let worker = shell.spawn(start_worker);
    b.await_partitions(1);
    b.await_records(&records);
    billing(&b).await_offsets(&[300]);
    shell.await_success(STATUS);
    let drill = shell.run(steps.take("--dry-run"), 0);
    assert!(drill.contains("500 records compared"), "{drill}");

    // Planned switch.
    pay(&a).read(50);
    shell.run(steps.take("--groups 'pay-.*' --to dc2"), 0);
    assert_eq!(pay(&b).read(50), records[150..200]);
    assert_eq!(shell.run(steps.take("twinlog translate"), 0), "200\n");

    // Disaster, with records that no worker has copied.
    worker.stop().unwrap();
    let stranded = a.append(37);
    dc1.brokers().kill(1).unwrap();
    let worker = shell.spawn(start_worker);
    let fail_over = steps.take("twinlog failover");
    shell.run(fail_over, 0);
    assert_eq!(billing(&b).read(200), records[300..]);
    let meanwhile = b.append(20);

    // The site returns with its data.
    dc1.brokers().restart(1).unwrap();
    a.await_writes_of(&[&a, &b]);
    let shown = shell.run(steps.take("twinlog rejoin"), 1);
    assert!(shown.contains("37 records"), "{shown}");
    assert_eq!(b.size(), 520);
    shell.run(steps.take("--copy"), 0);
    await_mirrored(&[&a, &b]);
    assert_eq!(billing(&b).read(57), [meanwhile, stranded].concat());
    shell.await_success(STATUS);

    // It is lost again, and replaced.
    dc1.brokers().kill(1).unwrap();
    shell.run(fail_over, 0);
    shell.point("DC1", &new_dc1);
    shell.run(steps.take("twinlog rebuild"), 0);
    worker.stop().unwrap();
    let worker = shell.spawn(start_worker);
    new_a.await_writes_of(&[&a, &b]);
    shell.await_success(STATUS);

    // Move back.
    shell.run(steps.take("--to dc1"), 0);
    assert_eq!(pay(&new_a).read(100), records[200..300]);
    let latest = new_a.append(10);
    assert_eq!(billing(&new_a).read(10), latest);
    b.await_writes_of(&[&a, &b, &new_a]);

    // Remove twinlog.
    worker.stop().unwrap();
    shell.run(steps.take("--delete"), 0);
    steps.assert_all_taken();
    for (site, variable) in [(&new_dc1, "DC1"), (&dc2, "DC2")] {
        await_true("the state to be gone", || !site.topic_named("__twinlog_state").exists());
        let groups = shell.run(&format!("kafka-consumer-groups.sh --bootstrap-server ${variable} --list | sort"), 0);
        assert_eq!(groups, "billing\npay-cards\n");
    }
    assert_eq!(pay(&new_a).read(100), records[300..400]);
}
