//! Editors and habits change a file's bytes, and not its pipeline.

use super::connectors_and_strimzi_resources_are_read::{STRIMZI, connectors};
use super::*;

fn assert_reads_alike(clean: &str, others: &[String]) {
    let expected = import(&[clean]).pipeline();
    let saved =
        [format!("\u{feff}{clean}"), clean.replace('\n', "\r\n"), format!("\n\n{}", clean.replace('\n', "  \n"))];
    for file in saved.iter().chain(others) {
        let imported = import(&[file]);
        assert_eq!((imported.code, &imported.pipeline()), (Some(0), &expected), "{file}");
    }
}

#[test]
fn as_properties() {
    let clean = format!("{CLUSTERS}A->B.enabled = true\ntopics = orders, refunds\n");
    let others = [
        clean.replace(" = ", ":"),
        clean.replace(" = ", "\t"),
        clean.replace("orders, ", "orders, \\\n    "),
        clean.replace("true", "True"),
        format!("! a comment\n  # kind: another\ntopics = earlier\n{clean}"),
    ];
    assert_reads_alike(&clean, &others);
}

#[test]
fn as_json() {
    let clean = format!("{:#}", json!(connectors()));
    let others = [clean.replace("  ", "\t"), clean.replace("\"true\"", "true"), clean.replace("\n]", ",\n]")];
    assert_reads_alike(&clean, &others);
}

#[test]
fn as_yaml() {
    let as_json = serde_saphyr::from_str::<Value>(STRIMZI).unwrap();
    let others = [
        format!("---\n{STRIMZI}---\n"),
        STRIMZI.replace('\n', "\r"),
        STRIMZI.replace("\"true\"", "true"),
        json!({ "kind": "List", "items": [as_json] }).to_string(),
    ];
    assert_reads_alike(STRIMZI, &others);
}
