//! A cluster that comes back empty under its old id has revoked nothing, not even what was first granted there.

use crate::support::Right::*;
use crate::support::*;

#[test]
fn and_the_other_keeps_them() {
    let ([dc1], [dc2]) = (Site::shared(), Site::private(["dc2"]));
    let own = [Acl::on_topic("*", ANONYMOUS, All)];
    dc1.add_acls(&own);
    dc2.add_acls(&own);
    // Too few for a mass revocation. Kafka takes an ACL even on a name that no topic can have.
    let granted = [Acl::on_topic("orders", "billing", Read), Acl::on_topic("or*ders", "billing", Write)];
    let pipeline = Pipeline::between(&[&dc1, &dc2]).set("acls", "sync");
    let worker = pipeline.spawn();
    dc2.add_acls(&granted);
    dc1.await_acls(&granted, true);
    worker.stop();

    dc2.remove_acls(&granted);
    dc2.topic_named("__twinlog_state").delete();
    let _worker = pipeline.spawn();

    dc2.await_acls(&granted, true);
    throughout(A_WHILE, || assert_eq!([dc1.count_acls(&granted), dc2.count_acls(&granted)], [2, 2]));
}
