//! Failing back works for a group that came from the other side, and for one that was never there.

use crate::support::*;

#[test]
fn and_continue_where_they_stopped() {
    let [dc1, dc2] = Site::shared();
    let [a, b] = Topic::on([&dc1, &dc2], "orders", 1);
    a.begin_at(7);
    let _worker = Pipeline::between(&[&dc1, &dc2]).with_groups().run();
    let records = a.append(10_000);
    a.group("moved").read(1000);
    b.group("moved").await_offsets(&[1000]);

    assert_eq!(b.group("moved").read(5000), records[1000..6000]);
    assert_eq!(b.group("new").read(2500), records[..2500]);

    for (name, position) in [("moved", 6000), ("new", 2500)] {
        a.group(name).await_offsets(&[7 + position as i64]);
        assert_eq!(a.group(name).read(100), records[position..][..100]);
        b.group(name).await_offsets(&[position as i64 + 100]);
    }
}
