//! With members on both sides, neither position is the truth.

use crate::support::*;

#[test]
fn and_reported() {
    let [dc1, dc2] = Site::shared();
    let [a, b] = Topic::on([&dc1, &dc2], "orders", 1);
    let [on_a, on_b] = [&a, &b].map(|topic| topic.group("billing"));
    let worker = Pipeline::between(&[&dc1, &dc2]).with_groups().run();
    b.await_records(&a.append(100));
    let member_on_a = on_a.join();
    member_on_a.read(10);
    on_b.await_offsets(&[10]);

    let member_on_b = on_b.join();
    member_on_b.read(20);
    member_on_a.read(50);

    worker.await_line(&["active on both sides", on_a.name()]);
    throughout(A_WHILE, || assert_eq!([on_a.offsets(), on_b.offsets()], [[Some(60)], [Some(30)]]));
}
