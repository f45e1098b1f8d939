//! Settings, ACLs and our own rights. A broker shows a change a moment after the controller has taken it.

use std::collections::BTreeSet;
use std::time::Duration;

use futures::future::try_join_all;
use twinlog_kafka::Operation::*;
use twinlog_kafka::{Acl, Resource};

use crate::support::*;

async fn until(holds: impl AsyncFn() -> bool) {
    in_time(async {
        while !holds().await {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    })
    .await;
}

#[tokio::test]
async fn altering_settings_leaves_the_others() {
    let client = client(&shared());
    let topic = partitions(&*client, 1).await.remove(0).topic;
    let own_keys = async || -> Vec<_> {
        let settings = client.topic_settings(&topic).await.unwrap();
        settings.into_iter().filter(|(_, setting)| setting.is_own).map(|(key, _)| key).collect()
    };

    client.alter_topic_settings(&topic, [("segment.ms".into(), Some("60000".into()))].into()).await.unwrap();
    until(async || own_keys().await == ["retention.ms", "segment.ms"]).await;
    client.alter_topic_settings(&topic, [("retention.ms".into(), None)].into()).await.unwrap();
    until(async || own_keys().await == ["segment.ms"]).await;

    let refusal = client.alter_topic_settings(&topic, [("no.such".into(), Some("1".into()))].into()).await;
    assert!(refusal.unwrap_err().to_string().contains("no.such"));
}

#[tokio::test]
async fn acls_decide_our_rights_on_names_that_do_not_exist() {
    let client = client(&shared());
    assert!(client.rights(&Resource::Cluster).await.unwrap().contains(&Alter));

    for resource in [Resource::Topic(unique_name()), Resource::Group(unique_name())] {
        let allow = |principal: &str, is_prefix| {
            let (resource, principal, host) = (resource.clone(), principal.into(), "*".into());
            Acl { resource, is_prefix, principal, host, operation: Read, allows: true }
        };
        let (ours, theirs) = (allow("User:ANONYMOUS", false), allow("User:other", true));
        let rights = async || client.rights(&resource).await.unwrap();
        assert!(rights().await.contains(&Delete));

        try_join_all([&ours, &theirs, &ours].map(|acl| client.create_acl(acl))).await.unwrap();
        let both = BTreeSet::from([ours.clone(), theirs]);
        until(async || client.acls().await.unwrap().unwrap().is_superset(&both)).await;
        assert_eq!(rights().await, [Read, Describe].into());

        client.delete_acl(&ours).await.unwrap();
        until(async || rights().await.is_empty()).await;
        client.delete_acl(&ours).await.unwrap();
    }
}
