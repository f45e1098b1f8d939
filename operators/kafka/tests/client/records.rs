//! Producing and fetching.

use std::time::Duration;

use futures::future::{join_all, try_join_all};
use tokio::time::timeout;
use twinlog_engine::operator::Partition;
use twinlog_kafka::{Isolation, Place, Read, ResponseError};
use uuid::Uuid;

use crate::support::*;

#[tokio::test]
async fn queued_batches_land_in_order_and_dropped_ones_not_at_all() {
    let client = client(&shared());
    let reader = client.reader(Isolation::Committed, None);
    let check = async |partition: Partition| {
        let writes = (0..300).map(|number| {
            drop(client.produce(&partition, batch(1, "dropped")));
            client.produce(&partition, batch(1, format!("{number}")))
        });
        assert!(try_join_all(writes).await.unwrap().into_iter().eq(0..300));

        let mut found = Vec::new();
        while found.len() < 300 {
            found.extend(values(reader.fetch(read(&partition, found.len() as i64)).await.unwrap()));
        }
        assert!(found.into_iter().eq((0..300).map(|number| format!("{number}"))));
    };
    in_time(join_all(partitions(&*client, 9).await.into_iter().map(check))).await;
}

#[tokio::test]
async fn an_oversized_batch_arrives_while_other_partitions_always_have_records() {
    let client = client(&shared());
    let mut busy = partitions(&*client, 6).await;
    let large = busy.pop().unwrap();
    client.produce(&large, batch(1, vec![7; 500_000])).await.unwrap();
    try_join_all(busy.iter().map(|partition| client.produce(partition, batch(1, "small")))).await.unwrap();

    let reader = client.reader(Isolation::Committed, None);
    let read_for_ever = async |partition| {
        while values(reader.fetch(read(partition, 0)).await.unwrap()) == ["small"] {}
    };
    tokio::select! {
        biased;
        _ = join_all(busy.iter().map(read_for_ever)) => panic!("a small partition got other records"),
        fetched = in_time(reader.fetch(read(&large, 0))) => assert_eq!(values(fetched.unwrap()), [vec![7; 500_000]]),
    }
}

#[tokio::test]
async fn reads_of_one_partition_each_get_their_own_offset() {
    let client = client(&shared());
    let partition = &partitions(&*client, 1).await[0];
    try_join_all(["a", "b"].map(|value| client.produce(partition, batch(1, value)))).await.unwrap();
    let reader = client.reader(Isolation::Uncommitted, None);

    let mut at_end = reader.fetch(read(partition, 2));
    assert!(timeout(Duration::from_millis(300), &mut at_end).await.is_err());
    let reads = [1, 2, 0].map(|offset| reader.fetch(Read { wait: false, ..read(partition, offset) }));
    let found: Vec<_> = in_time(try_join_all(reads)).await.unwrap().into_iter().map(values).collect();
    assert_eq!(found, [vec!["b"], vec![], vec!["a", "b"]]);

    client.produce(partition, batch(1, "c")).await.unwrap();
    assert_eq!(values(in_time(at_end).await.unwrap()), ["c"]);
}

#[tokio::test]
async fn a_read_past_the_end_is_out_of_range_or_diverged() {
    let client = client(&shared());
    let partition = &partitions(&*client, 1).await[0];
    client.produce(partition, batch(1, "a")).await.unwrap();
    let reader = client.reader(Isolation::Committed, None);

    assert_eq!(reader.fetch(read(partition, 5)).await.unwrap_err().code(), Some(ResponseError::OffsetOutOfRange));
    assert_eq!(reader.fetch(Read { last_epoch: 0, ..read(partition, 5) }).await.unwrap().diverged, Some(1));
}

#[tokio::test]
async fn a_partition_of_an_earlier_topic_of_that_name_is_refused() {
    let client = client(&shared());
    let current = partitions(&*client, 1).await.remove(0);
    let earlier = Partition { topic_id: Uuid::from_u128(99), ..current.clone() };

    let errors = [
        client.produce(&earlier, batch(1, "a")).await.unwrap_err(),
        client.offset(&earlier, Place::Start).await.unwrap_err(),
        client.reader(Isolation::Committed, None).fetch(read(&earlier, 0)).await.unwrap_err(),
    ];
    assert_eq!(errors.map(|error| error.code()), [Some(ResponseError::UnknownTopicId); 3]);
    assert_eq!(client.offset(&current, Place::End(Isolation::Uncommitted)).await.unwrap(), 0);
}
