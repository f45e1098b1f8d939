//! An offset that appears on a standby before twinlog has placed one is someone else's, and members do not overrule it.

use super::reports::{await_conflict, await_ready, switch};
use super::upsets::{Service, UPSETS, await_a_round};
use crate::support::*;

#[test]
fn that_only_switch_settles() {
    let [dc1, dc2] = Site::shared();
    let [a, b] = Topic::on([&dc1, &dc2], "orders", 1);
    let [active, standby] = [&a, &b].map(|topic| topic.group("billing"));
    a.begin_at(7);
    let mut service = Service::between(&[&dc1, &dc2]);
    let records = a.append(1000);
    b.await_records(&records);
    let member = active.join();
    member.read_without_commit(10);
    await_a_round(&a, &b);

    standby.commit(&[900]);
    await_conflict(&service, &active, "never placed");

    for (upset, step) in UPSETS.into_iter().zip(1..) {
        service.during(upset, || member.read(10));
        await_conflict(&service, &active, "never placed");
        await_a_round(&a, &b);
        assert_eq!([active.offsets(), standby.offsets()], [[Some(17 + 10 * step)], [Some(900)]]);
    }
    drop(member);
    throughout(A_WHILE, || assert_eq!([active.offsets(), standby.offsets()], [[Some(57)], [Some(900)]]));

    switch(&service.pipeline, &active, "dc2");

    assert_eq!(standby.read(10), records[50..60]);
    active.await_offsets(&[67]);
    await_ready(&service.pipeline, &standby, "dc2");
}
