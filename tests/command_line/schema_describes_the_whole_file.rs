//! `schema` has every top-level key and every operator, with its settings.

use super::*;

#[test]
fn from_the_registry() {
    let schema = json(twinlog(&["schema"]).output().unwrap());
    let keys = |map: &Value| map["properties"].as_object().unwrap().keys().cloned().collect::<Vec<_>>().join(" ");
    let resolve = |reference: &Value| schema.pointer(&reference["$ref"].as_str().unwrap()[1..]).unwrap();

    assert_eq!(keys(&schema), "name workers operators clusters replicate");
    let node = &schema["properties"]["operators"]["additionalProperties"];
    assert_eq!(keys(node), "inputs checkpoint dedup kafka_source mirror offset_sync topic_sync");
    assert_eq!(keys(resolve(&node["properties"]["kafka_source"])), "cluster topics exclude_topics start max_bandwidth");
    assert_eq!(keys(resolve(&schema["properties"]["workers"])), "instance_id assignor session_timeout memory threads");
}
