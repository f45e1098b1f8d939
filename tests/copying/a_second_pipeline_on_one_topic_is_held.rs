//! Two pipelines would write one partition under the same producer id, so the later one waits and names the first.

use crate::support::*;

#[test]
fn while_the_first_goes_on_and_after_it_has_stopped() {
    let [dc1, dc2] = Site::shared();
    let [source, target] = Topic::on([&dc1, &dc2], "orders", 2);
    let [first, second] = ["first", "second"].map(|name| Pipeline::one_way(&dc1, &dc2).named(name));
    let owner = first.run();
    let traffic = Traffic::on(&source);
    target.await_at_least(100);

    let latecomer = second.spawn();

    for partition in 0..2 {
        latecomer.await_held(&source, partition, &format!("`{}`", first.name()));
    }
    traffic.stop();
    first.await_drained(&[&source]);
    target.await_writes_of(&[&source]);
    owner.assert_never_said("held ");

    owner.stop();
    let copied = target.size();
    source.append(10);
    throughout(A_WHILE, || assert_eq!(target.size(), copied));
    let _owner = first.run();
    target.await_writes_of(&[&source]);
}
