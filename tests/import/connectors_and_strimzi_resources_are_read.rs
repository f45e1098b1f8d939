//! One mirror gives one pipeline, in whichever form it is held.

use super::*;

const DEDICATED: &str = "topics = orders, pay-.*
topics.exclude = pay-test
groups = billing
sync.group.offsets.enabled = true
sync.topic.acls.enabled = false
";

pub const STRIMZI: &str = r#"apiVersion: kafka.strimzi.io/v1beta2
kind: KafkaMirrorMaker2
metadata:
  name: standby
spec:
  replicas: 2
  connectCluster: B
  clusters:
    - alias: A
      bootstrapServers: a1:9092, a2:9092
    - alias: B
      bootstrapServers: b1:9092
      config:
        offset.storage.replication.factor: -1
  mirrors:
    - sourceCluster: A
      targetCluster: B
      topicsPattern: orders|pay-.*
      topicsExcludePattern: pay-test
      groupsPattern: billing
      sourceConnector:
        tasksMax: 4
        config:
          topics: overridden
          sync.topic.acls.enabled: false
      heartbeatConnector: {}
      checkpointConnector:
        config:
          sync.group.offsets.enabled: "true"
"#;

const STRIMZI_V1: &str = "apiVersion: kafka.strimzi.io/v1
kind: KafkaMirrorMaker2
spec:
  target: { alias: B, bootstrapServers: 'b1:9092', groupId: standby }
  mirrors:
    - source: { alias: A, bootstrapServers: 'a1:9092, a2:9092' }
      topicsPattern: orders,pay-.*
      topicsExcludePattern: pay-test
      groupsPattern: billing
      sourceConnector: { config: { sync.topic.acls.enabled: false } }
      checkpointConnector: { config: { sync.group.offsets.enabled: true } }
";

/// As they are posted to Kafka Connect.
pub fn connectors() -> [Value; 3] {
    let connector = |kind: &str, mut config: Value| {
        config["connector.class"] = json!(format!("org.apache.kafka.connect.mirror.Mirror{kind}Connector"));
        config["source.cluster.alias"] = json!("A");
        config["target.cluster.alias"] = json!("B");
        config["source.cluster.bootstrap.servers"] = json!("a1:9092, a2:9092");
        config["target.cluster.bootstrap.servers"] = json!("b1:9092");
        json!({ "name": kind, "config": config })
    };
    let source = json!({
        "topics": "orders,pay-.*", "topics.exclude": "pay-test", "sync.topic.acls.enabled": "false", "tasks.max": 4,
        "value.converter": "org.apache.kafka.connect.converters.ByteArrayConverter", "producer.override.linger.ms": "5",
    });
    let checkpoint = json!({ "groups": "billing", "sync.group.offsets.enabled": "true" });
    [connector("Source", source), connector("Checkpoint", checkpoint), connector("Heartbeat", json!({}))]
}

#[test]
fn like_the_same_mirror_in_properties() {
    let each = |form: fn(&Value) -> String| connectors().iter().map(form).collect::<Vec<_>>();
    let mut listed = json!({ "other": { "info": { "config": { "connector.class": "FileStreamSink" } } } });
    connectors().into_iter().for_each(|it| listed[it["name"].to_string()] = json!({ "info": it.clone() }));
    let expected = one_way(DEDICATED).pipeline();
    for files in [
        each(Value::to_string),
        each(|it| it["config"].to_string()),
        each(|it| {
            let lines = it["config"].as_object().unwrap().iter().map(|(key, value)| format!("{key}={value}\n"));
            lines.collect::<String>().replace('"', "")
        }),
        each(|it| {
            let spec = json!({ "class": it["config"]["connector.class"], "config": it["config"] });
            format!("kind: KafkaConnector\nspec: {spec}")
        }),
        vec![listed.to_string()],
        vec![STRIMZI.into()],
        vec![STRIMZI_V1.into()],
    ] {
        let imported = import(&files);
        assert_eq!((imported.code, &imported.pipeline()), (Some(0), &expected), "{imported:#?}");
    }
}

#[test]
fn with_no_groups_unless_a_connector_syncs_them() {
    let [mut source, ..] = connectors();
    source["config"]["sync.group.offsets.enabled"] = json!("true");
    assert_eq!(import(&[source.to_string()]).pipeline()["replicate"]["groups"], json!(null));
}

#[test]
fn with_the_topics_of_several_connectors_together() {
    let [source, ..] = connectors().map(|it| it.to_string());
    let pipeline = import(&[source.replace("orders,", "refunds,"), source]).pipeline();
    assert_eq!(pipeline["replicate"]["topics"], json!(["orders", "pay-.*", "refunds"]));
}

#[test]
fn with_the_target_that_the_producer_writes_to() {
    let [mut source, ..] = connectors();
    source["config"]["producer.override.bootstrap.servers"] = json!("b2:9092");
    source["config"]["producer.bootstrap.servers"] = json!("offset-syncs-only:9092");
    assert_eq!(import(&[source.to_string()]).pipeline()["clusters"]["B"]["bootstrap"], "b2:9092");
}

#[test]
fn with_a_near_match_for_a_misspelt_field() {
    let imported = import(&[STRIMZI.replace("groupsPattern", "groupPattern")]);
    assert_eq!(imported.fate("standby/spec.mirrors[0].groupPattern"), "unknown: did you mean `groupsPattern`?");
    assert_eq!(imported.code, Some(1));
}
