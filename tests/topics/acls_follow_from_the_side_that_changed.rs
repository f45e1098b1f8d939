//! Rights are granted and revoked once, on any site, unless that could lock someone out.

use super::findings;
use crate::support::Right::*;
use crate::support::*;

/// Gives twinlog all of the calling test's topics and groups, which closes them to everyone else.
fn admit_twinlog(sites: &[&Site]) -> [Acl; 2] {
    let own = [Acl::on_topic("*", ANONYMOUS, All), Acl::on_group("*", ANONYMOUS, All)];
    sites.iter().for_each(|site| site.add_acls(&own));
    own
}

#[test]
fn for_replicated_topics_and_groups_only() {
    let [dc1, dc2, dc3] = Site::shared();
    let sites = [&dc1, &dc2, &dc3];
    admit_twinlog(&sites);
    Topic::on(sites, "shop-orders", 1);
    dc2.topic("local").create(1, &[]);
    let [topics, groups] = ["shop-.*", "billing"].map(scoped);
    let pipeline = Pipeline::between(&sites).set("topics", topics).set("groups", groups).set("acls", "sync");
    let worker = pipeline.spawn();
    let granted = [
        Acl::on_topic("shop-orders", "billing", Write),
        Acl::on_group("billing", "billing", Read),
        Acl::on_topic("shop-*", "billing", Read),
    ];
    let kept_at_home = [
        Acl::on_topic("local", "billing", Read),
        Acl::on_group("local", "billing", Read),
        Acl::on_topic("*", "billing", Read),
    ];

    dc1.add_acls(&kept_at_home);
    dc1.add_acls(&granted);
    sites.iter().for_each(|site| site.await_acls(&granted, true));
    worker.await_line(&["User:billing", &scoped("local"), "which is not replicated"]);
    assert_eq!(dc2.count_acls(&kept_at_home), 0);

    dc2.remove_acls(&granted[..1]);
    sites.iter().for_each(|site| site.await_acls(&granted[..1], false));
    worker.kill();

    dc3.remove_acls(&granted[1..2]);
    let _worker = pipeline.spawn();
    sites.iter().for_each(|site| site.await_acls(&granted[..2], false));
    throughout(A_WHILE, || assert_eq!(sites.map(|site| site.count_acls(&granted)), [1; 3]));
}

#[test]
fn but_a_lockout_is_only_reported() {
    let [dc1, dc2] = Site::shared();
    let own = [Acl::on_topic("shop-*", ANONYMOUS, All), Acl::on_group("*", ANONYMOUS, All)];
    dc1.add_acls(&own);
    dc2.add_acls(&own);
    let pipeline = Pipeline::between(&[&dc1, &dc2]).with_groups().set("acls", "sync");
    let worker = pipeline.spawn();
    let crowd: Vec<_> = (0..8).map(|user| Acl::on_topic("shop-orders", &format!("app{user}"), Read)).collect();
    dc1.add_acls(&crowd);
    dc2.await_acls(&crowd, true);

    let added = [
        Acl::on_topic("shop-orders", "app0", Read).denied(),
        Acl::on_topic("shop-orders", ANONYMOUS, Write).denied(),
        Acl::on_topic("open", "billing", Read),
    ];
    dc1.add_acls(&added);
    dc1.remove_acls(&own[1..]);
    worker.await_line(&["deny Read to User:app0", "denies what is allowed now"]);
    worker.await_line(&["deny Write to User:ANONYMOUS", "not applied"]);
    worker.await_line(&["allow Read to User:billing", "seems open to all"]);
    worker.await_line(&["allow All to User:ANONYMOUS on group", "could lock twinlog itself out"]);

    dc1.remove_acls(&crowd);
    worker.await_line(&["User:app7", "one of 9 revocations at once"]);
    throughout(A_WHILE, || {
        assert_eq!([dc2.count_acls(&added), dc2.count_acls(&own), dc2.count_acls(&crowd)], [0, 2, 8]);
        assert_eq!(dc1.count_acls(&crowd), 0);
    });
    assert_eq!(findings(&pipeline).len(), 12);
}

#[test]
fn but_only_when_asked_to() {
    let [dc1, dc2] = Site::shared();
    admit_twinlog(&[&dc1, &dc2]);
    let granted = [Acl::on_topic("orders", "billing", Write)];
    dc1.add_acls(&granted);
    let by_default = Pipeline::one_way(&dc1, &dc2);
    let (silent, reporter) = (by_default.run(), by_default.named("report").set("acls", "report").spawn());

    reporter.await_line(&["allow Write to User:billing", "set on dc1 and not set on dc2"]);
    throughout(A_WHILE, || assert_eq!(dc2.count_acls(&granted), 0));
    silent.assert_never_said("ACL");
}
