//! `replicate` is only a shorthand for operators that a user can write out.

use crate::support::*;

#[test]
fn in_one_direction() {
    let [dc1, dc2] = Site::shared();
    let [source, target] = [dc1.topic("orders").create(1, &[]), dc2.topic("orders")];
    source.begin_at(7);
    let records = source.append(100);

    let worker = run(&dc1, &dc2, &direction("dc1", "dc2"));

    target.await_records(&records);
    source.group("billing").read(40);
    target.group("billing").await_offsets(&[40]);
    worker.stop();
}

#[test]
fn in_both_directions() {
    let [dc1, dc2] = Site::shared();
    let [a, b] = Topic::on([&dc1, &dc2], "orders", 3);
    let _worker = run(&dc1, &dc2, &(direction("dc1", "dc2") + &direction("dc2", "dc1")));

    b.await_records(&a.append(50));
    b.append(50);

    await_mirrored(&[&a, &b]);
    throughout(A_WHILE, || assert_eq!([a.size(), b.size()], [100; 2]));
}

fn direction(from: &str, to: &str) -> String {
    let mine = scoped(".*");
    format!(
        r#"
  read_{from}:   {{ kafka_source: {{ cluster: {from}, topics: ["{mine}"] }} }}
  local_{from}:  {{ inputs: [read_{from}],  dedup: {{ by: origin, drop: [{to}] }} }}
  copy_{from}:   {{ inputs: [local_{from}], mirror: {{ cluster: {to} }} }}
  sync_{from}:   {{ inputs: [copy_{from}],  offset_sync: {{ from: {from}, to: {to}, groups: ["{mine}"] }} }}
  save_{from}:   {{ inputs: [sync_{from}],  checkpoint: {{ cluster: {to}, every: 1s }} }}
  topics_{from}: {{ topic_sync: {{ from: {from}, to: {to}, topics: ["{mine}"] }} }}"#
    )
}

fn run(dc1: &Site, dc2: &Site, operators: &str) -> Worker {
    let (name, dc1, dc2) = (scoped("by-hand"), dc1.bootstrap(), dc2.bootstrap());
    let worker = Worker::of_yaml(&format!(
        r#"name: {name}
clusters:
  dc1: {{ bootstrap: "{dc1}" }}
  dc2: {{ bootstrap: "{dc2}" }}
operators:{operators}
"#
    ));
    worker.await_sources("dc1", 1);
    worker
}
