//! Questions about partitions, topics and groups.

use std::sync::Arc;

use futures::future::try_join_all;
use twinlog_kafka::{Commit, Isolation, Place, Producer};
use twinlog_rig::{Cluster, Options};

use crate::support::*;

#[tokio::test]
async fn a_partition_tells_its_offsets_and_producers() {
    let client = client(&shared());
    let partition = &partitions(&*client, 1).await[0];
    let now = std::time::UNIX_EPOCH.elapsed().unwrap().as_millis() as i64;
    for sequence in 0..3 {
        let mut stamped = batch(now + i64::from(sequence), "a");
        stamped.stamp(1 << 62, 4, sequence);
        client.produce(partition, stamped).await.unwrap();
    }

    let places = [Place::Start, Place::End(Isolation::Committed), Place::Time(now + 1), Place::Time(now + 9)];
    assert_eq!(try_join_all(places.map(|place| client.offset(partition, place))).await.unwrap(), [0, 3, 1, 3]);
    let ends = try_join_all([0, 7].map(|epoch| client.end_of_epoch(partition, epoch))).await.unwrap();
    assert_eq!([ends[0].offset, ends[1].offset], [3, 3]);
    assert_eq!(client.producers(partition).await.unwrap(), [Producer { id: 1 << 62, epoch: 4, last_sequence: 2 }]);
}

#[tokio::test]
async fn a_topic_only_ever_grows() {
    let client = client(&shared());
    let topic = partitions(&*client, 2).await.remove(0).topic;
    client.create_topic(new_topic(&topic, 9)).await.unwrap();
    try_join_all([4, 3].map(|count| client.grow_topic(&topic, count))).await.unwrap();
    assert_eq!(client.metadata().await.unwrap().partitions(&topic).count(), 4);
}

/// On a cluster of its own, since so many partitions would slow the other tests down.
#[tokio::test(flavor = "multi_thread")]
async fn thousands_of_callers_at_once_each_get_their_answer() {
    let cluster = Cluster::start(Options::default()).unwrap();
    let client = client(cluster.bootstrap());
    let names: Vec<_> = (0..400).map(|number| format!("topic-{number}")).collect();
    try_join_all(names.iter().cycle().take(2_000).map(|name| client.create_topic(new_topic(name, 5)))).await.unwrap();
    let metadata = client.metadata().await.unwrap();
    assert!(Arc::ptr_eq(&metadata, &client.fresh_metadata().await.unwrap()));
    let partitions: Vec<_> = names.iter().flat_map(|name| metadata.partitions(name)).collect();
    assert_eq!(partitions.len(), 2_000);
    // The broker takes longer to make the logs than one call waits.
    in_time(async { while try_join_all(partitions.iter().map(|each| client.producers(each))).await.is_err() {} }).await;

    let reader = client.reader(Isolation::Committed, None);
    let lanes = partitions.iter().map(async |partition| {
        let group = format!("group-{partition}");
        let (fetched, written) =
            tokio::join!(reader.fetch(read(partition, 0)), client.produce(partition, batch(1, group.clone())));
        assert_eq!((values(fetched?), written?), (vec![group.clone().into()], 0));
        assert_eq!(client.offset(partition, Place::End(Isolation::Committed)).await?, 1);
        let settings = client.topic_settings(&partition.topic).await?;
        assert!(settings["retention.ms"].is_own && !settings["cleanup.policy"].is_own);

        let commit =
            Commit { topic: partition.topic.clone(), index: partition.index, offset: 1, metadata: group.clone() };
        assert_eq!(client.committed(&group).await?, []);
        client.commit(&group, vec![commit.clone()]).await?;
        client.committed(&group).await.map(|commits| assert_eq!(commits, [commit]))
    });
    try_join_all(lanes).await.unwrap();
    assert_eq!(client.groups().await.unwrap().values().filter(|has_members| !**has_members).count(), 2_000);
}
