//! What cannot be imported ends with the code 2, the cause, and no pipeline.

use super::*;

#[test]
fn with_its_cause() {
    let connector = |from: &str, to: &str, excluded: &str| {
        json!({
            "connector.class": "MirrorSourceConnector", "topics.exclude": excluded,
            "source.cluster.bootstrap.servers": from, "target.cluster.bootstrap.servers": to,
        })
    };
    let one_of_each = "B->A.enabled = true\nB->A.replication.policy.class = IdentityReplicationPolicy";
    for (file, cause) in [
        (String::new(), "no key `clusters`"),
        ("clusters = 'A, B'".into(), "`clusters` has quotes"),
        (CLUSTERS.into(), "nothing is copied"),
        (format!("{CLUSTERS}A -> B.enabled = true"), "remove those around `->`"),
        (format!("{CLUSTERS}A->B.enabled = true\ntopics ="), "nothing is copied"),
        ("clusters = A, B\nA.bootstrap.servers = a:1\nA->B.enabled = true".into(), "`B` has no `bootstrap.servers`"),
        (format!("{CLUSTERS}A->B.enabled = true\n{one_of_each}"), "a pipeline cannot say this"),
        (format!("clusters = {}", "a,".repeat(17)), "more than 16"),
        ("#".repeat((1 << 20) + 1), "larger than 1 MiB"),
        ("{\n\"name\": \"x\" \"y\" }".into(), "not valid JSON or YAML in UTF-8, at line 2"),
        ("[".repeat(100_000), "not valid JSON or YAML"),
        (r#"{ "connector.class": "FileStreamSource" }"#.into(), "no connector of MirrorMaker 2"),
        (json!([connector("a:1", "b:1", ""), connector("b:1", "a:1", "")]).to_string(), "two different `bootstrap"),
        (json!([connector("a:1", "b:1", "x"), connector("a:1", "b:1", "y")]).to_string(), "one at a time"),
        ("kind: KafkaMirrorMaker2\nspec: { mirrors: [{ sourceCluster: x }] }".into(), "`clusters` does not list"),
    ] {
        let output = run(&[file], &[]);
        let said = String::from_utf8_lossy(&output.stderr);
        assert!(said.contains(cause), "expected {cause} in {said}");
        assert_eq!((output.status.code(), output.stdout.len()), (Some(2), 0), "{said}");
    }
}
