//! With one writing site, translation replays nothing, however far behind the group is.

use crate::support::*;

#[test]
fn anywhere_in_a_million() {
    let [dc1, dc2] = Site::shared();
    let [a, b] = Topic::on([&dc1, &dc2], "orders", 1);
    a.begin_at(7);
    let _worker = Pipeline::between(&[&dc1, &dc2]).with_groups().run();
    let records = a.append(1_000_000);
    b.await_records(&records);

    for position in [10, 500_000, 999_000] {
        let [active, standby] = [&a, &b].map(|topic| topic.group(&format!("at-{position}")));
        active.commit(&[7 + position]);

        standby.await_offsets(&[position]);
        assert_eq!(standby.read(3), records[position as usize..][..3]);
    }
}
