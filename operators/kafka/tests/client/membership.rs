//! Sharing slots through a group.

use std::collections::BTreeSet;
use std::sync::Arc;

use tokio::sync::mpsc;
use tokio::task::JoinHandle;
use tokio::time::Instant;
use twinlog_engine::operator::SlotChange;
use twinlog_engine::pipeline::Assignor;
use twinlog_kafka::{Client, Result};

use crate::support::*;

struct Worker {
    changes: mpsc::UnboundedReceiver<SlotChange>,
    joined: JoinHandle<Result<()>>,
    slots: BTreeSet<usize>,
    lease: Option<Instant>,
}

impl Worker {
    /// The group is named after the topic.
    fn start(client: Arc<dyn Client>, topic: &Arc<str>) -> Self {
        let (topic, (sender, changes)) = (topic.clone(), mpsc::unbounded_channel());
        let joined = tokio::spawn(async move { client.join(&topic, &topic, sender).await });
        Self { changes, joined, slots: BTreeSet::new(), lease: None }
    }

    /// Follows the changes until it has that many slots, and a lease from after it got them.
    async fn hold(&mut self, count: usize) {
        while self.slots.len() != count || self.lease.is_none() {
            self.lease = None;
            match in_time(self.changes.recv()).await.expect("the worker has left") {
                SlotChange::Assigned(slots) => self.slots.extend(slots),
                SlotChange::Revoked(slots, _drained) => self.slots.retain(|slot| !slots.contains(slot)),
                SlotChange::Renewed(until) => self.lease = Some(until),
                SlotChange::Lost => panic!("the worker lost its slots"),
            }
        }
        assert!(self.lease <= Some(Instant::now() + SESSION_TIMEOUT));
    }
}

async fn two_workers_share_the_slots(assignor: Assignor) {
    let client = member(&shared(), assignor, None);
    let topic = partitions(&*client, 8).await.remove(0).topic;
    let mut first = Worker::start(client.clone(), &topic);
    first.hold(8).await;
    assert!(client.groups().await.unwrap()[&*topic]);

    let mut second = Worker::start(client.clone(), &topic);
    tokio::join!(first.hold(4), second.hold(4));
    assert!(first.slots.is_disjoint(&second.slots));

    drop(first.changes);
    first.joined.await.unwrap().unwrap();
    second.hold(8).await;
}

#[tokio::test]
async fn two_workers_share_the_slots_under_each_assignor() {
    let mut assignors = vec![Assignor::Range, Assignor::RoundRobin, Assignor::CooperativeSticky];
    // KIP-848 came with Kafka 4.
    let has_uniform = !twinlog_rig::Options::default().version.starts_with("3.");
    assignors.extend(has_uniform.then_some(Assignor::Uniform));
    futures::future::join_all(assignors.into_iter().map(two_workers_share_the_slots)).await;
}

#[tokio::test]
async fn a_worker_whose_instance_id_is_taken_loses_its_slots_and_says_why() {
    let client = member(&shared(), Assignor::Range, Some("worker-1"));
    let topic = partitions(&*client, 8).await.remove(0).topic;
    let mut first = Worker::start(client.clone(), &topic);
    first.hold(8).await;
    let mut second = Worker::start(client, &topic);
    second.hold(8).await;

    let error = in_time(first.joined).await.unwrap().unwrap_err().to_string();
    assert!(error.contains("has the instance id worker-1"), "{error}");
    assert!(matches!(std::iter::from_fn(|| first.changes.try_recv().ok()).last(), Some(SlotChange::Lost)));
}
