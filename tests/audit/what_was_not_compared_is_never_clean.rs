//! Exit code 0 needs evidence.

use super::*;

#[test]
fn behind_a_stalled_link() {
    let [dc1, dc2] = Site::shared();
    let [source, target] = Topic::on([&dc1, &dc2], "orders", 1);
    let pipeline = Pipeline::one_way(&dc1, &dc2);
    Forger::after_first_copy(&pipeline, &source, &target);
    source.append(9);
    let [accounts, _] = [&dc1, &dc2].map(|site| site.topic("users").create(1, &[("cleanup.policy", "compact")]));
    accounts.write(&secrets(0..3));

    let link = &audit(&pipeline, &[], 3)[0];
    assert_eq!((findings(link), &link["not_yet_copied"]), (json!({ "not_yet_copied": [[1, 9]] }), &json!(12)));
}

#[test]
fn but_a_link_that_makes_progress_is_waited_for() {
    let [dc1, dc2] = Site::shared();
    let [source, target] = Topic::on([&dc1, &dc2], "orders", 1);
    let pipeline = Pipeline::one_way(&dc1, &dc2);
    let mut forger = Forger::after_first_copy(&pipeline, &source, &target);
    source.write(&secrets(1..17));

    // In all, this takes longer than a link may stand still.
    let slow_link = std::thread::spawn(move || {
        for record in secrets(1..17) {
            std::thread::sleep(std::time::Duration::from_millis(500));
            forger.write(&[record]);
        }
    });
    assert_eq!(audit(&pipeline, &[], 0)[0]["compared"], 17);
    slow_link.join().unwrap();
}

#[test]
fn in_a_topic_that_may_not_be_read() {
    let [dc1, dc2] = Site::shared();
    let [source, _] = Topic::on([&dc1, &dc2], "orders", 1);
    source.append(5);
    dc1.deny(&source, "Read");

    let outcome = Pipeline::one_way(&dc1, &dc2).command("audit", &[]);
    assert_eq!(outcome.code, Some(3));
    outcome.assert_says(&["orders/0: dc1 refused", "not authorized"]);
}

#[test]
fn on_a_cluster_that_is_down() {
    let [dc1] = Site::shared();
    let [mut lost] = Site::private(["lost"]);
    dc1.topic("orders").create(1, &[]).append(5);
    lost.brokers().stop(1).unwrap();

    let outcome = Pipeline::one_way(&dc1, &lost).command("audit", &[]);
    assert_eq!(outcome.code, Some(3));
    outcome.assert_says(&["dc1 > lost: cannot reach lost", "Could not tell"]);
}

#[test]
fn after_wrong_options() {
    let [dc1, dc2] = Site::shared();
    Topic::on([&dc1, &dc2], "orders", 1);
    for (options, reason) in [
        (["--topics", "odrers"], "no topic that --topics matches"),
        (["--topics", "orders*"], "write `orders.*`"),
        (["--since", "24"], "time unit needed"),
        (["--max-rate", "0"], "a size above 0"),
    ] {
        let outcome = Pipeline::one_way(&dc1, &dc2).command("audit", &options);
        assert_eq!((outcome.code, &*outcome.stdout), (Some(2), ""));
        outcome.assert_says(&[reason]);
    }
}
