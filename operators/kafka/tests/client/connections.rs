//! Servers that are not the Apache Kafka that the client expects.

use rdkafka::mocking::MockCluster;
use tokio::io::AsyncWriteExt;
use tokio::net::TcpListener;
use twinlog_kafka::{Commit, Error, Isolation, Place};
use twinlog_rig::{Cluster, Options, free_port};

use crate::support::*;

#[tokio::test]
async fn librdkafkas_mock_cluster_carries_records_across_a_change_of_leader() {
    let mock = MockCluster::new(2).unwrap();
    mock.create_topic("orders", 1, 2).unwrap();
    let client = client(&mock.bootstrap_servers());
    client.create_topic(new_topic("orders", 1)).await.unwrap();
    let partition = &client.metadata().await.unwrap().partition("orders", 0).unwrap();
    let reader = client.reader(Isolation::Committed, None);

    for (offset, leader) in [(0, 1), (1, 2), (2, 1)] {
        mock.partition_leader("orders", 0, Some(leader)).unwrap();
        let write = async {
            assert_eq!(client.offset(partition, Place::End(Isolation::Committed)).await.unwrap(), offset);
            client.produce(partition, batch(1, format!("{offset}"))).await.unwrap()
        };
        let (fetched, written) = in_time(async { tokio::join!(reader.fetch(read(partition, offset)), write) }).await;
        assert_eq!((values(fetched.unwrap()), written), (vec![format!("{offset}").into()], offset));
    }
    assert_eq!(client.producers(partition).await.unwrap(), []);
    assert!(client.topic_settings("orders").await.unwrap().is_empty());
    let commit = Commit { topic: "orders".into(), index: 0, offset: 1, metadata: String::new() };
    client.commit("billing", vec![commit]).await.unwrap();
}

#[tokio::test]
async fn a_closed_port_is_named() {
    let address = format!("127.0.0.1:{}", free_port().unwrap());
    let error = client(&address).metadata().await.unwrap_err();
    assert!(error.is_passing() && error.to_string().starts_with(&format!("cannot reach dc1: {address}")), "{error}");
}

#[tokio::test]
async fn a_web_server_is_not_taken_for_a_broker() {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let client = client(&listener.local_addr().unwrap().to_string());
    let (outcome, _socket) = tokio::join!(client.metadata(), async {
        let (mut socket, _) = listener.accept().await.unwrap();
        socket.write_all(b"HTTP/1.1 400 Bad Request\r\n\r\n").await.unwrap();
        socket
    });
    let error = outcome.unwrap_err().to_string();
    assert!(error.contains("is it a plaintext Kafka listener?"), "{error}");
}

#[tokio::test]
async fn another_cluster_at_the_same_address_is_refused() {
    let options = Options { ports: vec![free_port().unwrap()], ..Options::default() };
    let first = Cluster::start(options.clone()).unwrap();
    let client = client(first.bootstrap());
    let partition = partitions(&*client, 1).await.remove(0);
    drop(first);

    let _second = Cluster::start(options).unwrap();
    let error = client.produce(&partition, batch(1, "a")).await.unwrap_err();
    assert!(matches!(&error, Error::Unusable { cause, .. } if cause.contains(&*partition.cluster)), "{error}");
}
