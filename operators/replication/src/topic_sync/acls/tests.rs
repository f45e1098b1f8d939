//! The guards, on clusters unlike the tests' brokers: closed by default, or with twinlog as a super user.

use twinlog_kafka::Operation::{self, *};

use super::*;

const EVERYTHING: &[Operation] = &[Read, Write, Create, Delete, Alter, Describe, DescribeConfigs, AlterConfigs];

/// A name that ends in a dot is a prefix.
fn allow(user: &str, operation: Operation, topic: &str) -> Acl {
    let (resource, principal) = (Resource::Topic(topic.into()), format!("User:{user}"));
    Acl { resource, is_prefix: topic.ends_with('.'), principal, host: "*".into(), operation, allows: true }
}

fn deny(user: &str, operation: Operation, topic: &str) -> Acl {
    Acl { allows: false, ..allow(user, operation, topic) }
}

fn access<'a>(acls: &'a BTreeSet<Acl>, rights: &[(&str, &[Operation])]) -> Access<'a> {
    let rights =
        rights.iter().map(|(topic, ours)| (Resource::Topic(topic.to_string()), ours.iter().copied().collect()));
    Access::new(acls, rights.collect())
}

#[test]
fn twinlog_is_told_from_an_application_that_has_the_same_rights_on_one_topic() {
    let acls = [allow("mirror", Write, "shop."), allow("billing", Write, "shop.orders")].into();
    let ours = &[Write, Describe];
    let access = access(&acls, &[("shop.-any", ours), ("shop.orders", ours), ("other", &[])]);

    assert_eq!(risk_of_removing(&allow("billing", Write, "shop.orders"), &access), None);
    assert!(risk_of_removing(&allow("mirror", Write, "shop."), &access).is_some());
    assert!(risk_of_adding(&deny("mirror", Read, "other"), &access).is_some());
    assert_eq!(risk_of_adding(&allow("billing", Read, "other"), &access), None);
}

#[test]
fn a_super_user_applies_a_first_acl_once_it_can_tell_what_it_is() {
    let (first, rights) = (allow("billing", Read, "refunds"), [("orders", EVERYTHING), ("refunds", EVERYTHING)]);
    assert!(risk_of_adding(&first, &access(&[].into(), &rights)).is_some());
    assert_eq!(risk_of_adding(&first, &access(&[allow("billing", Read, "orders")].into(), &rights)), None);
}

#[test]
fn a_denial_follows_only_if_it_takes_nothing_away() {
    let acls = [allow("mirror", All, "*"), allow("billing", Read, "shop.orders"), allow("*", Read, "news")].into();
    let access = access(&acls, &[("-any", EVERYTHING)]);

    for denial in [deny("billing", All, "shop."), deny("guest", Describe, "news"), deny("*", Write, "other")] {
        assert!(risk_of_adding(&denial, &access).is_some(), "{denial}");
    }
    for denial in [deny("billing", Write, "shop."), deny("guest", Read, "shop.orders")] {
        assert_eq!(risk_of_adding(&denial, &access), None, "{denial}");
    }
}

#[test]
fn a_grant_waits_for_the_denial_that_narrows_it() {
    let changed = [&deny("guest", Read, "shop.pay"), &allow("*", Read, "shop."), &allow("billing", Read, "shop.")];
    let risks = with_their_partners(&changed, vec![Some("held".into()), None, None], &[].into());
    assert_eq!(risks.iter().map(Option::is_some).collect::<Vec<_>>(), [true, true, false]);
}

#[test]
fn a_removal_waits_for_the_change_that_makes_up_for_it() {
    let (literal, prefixed) = (allow("billing", Read, "shop.orders"), allow("billing", Read, "shop."));
    let (everyone, but_one) = (allow("*", Read, "news"), deny("guest", Read, "news"));
    for (withheld, removed, present) in
        [(&prefixed, &literal, vec![&literal]), (&everyone, &but_one, vec![&everyone, &but_one])]
    {
        let present = present.into_iter().cloned().collect();
        assert!(with_their_partners(&[withheld, removed], vec![Some("held".into()), None], &present)[1].is_some());
        assert_eq!(with_their_partners(&[withheld, removed], vec![None, None], &present), [None, None]);
    }
}
