//! TLS and SASL settings reach the pipeline. A secret reaches no output: a variable stands for it.

use twinlog_rig::Authority;

use super::*;

const SECRET: &str = "planted-s3cret";

#[track_caller]
fn assert_keeps_secret(file: &str) {
    for options in [&[][..], &["--json"]] {
        let output = format!("{:?}", run(&[file], options));
        assert!(!output.contains(SECRET), "{output}");
    }
}

fn scram(user: &str) -> String {
    format!(
        "org.apache.kafka.common.security.scram.ScramLoginModule required \\\n  username='{user}' password='{SECRET}';"
    )
}

#[test]
fn from_the_narrowest_key_that_reaches_the_copy() {
    let file = format!(
        "{CLUSTERS}A->B.enabled = true
         security.protocol = SASL_SSL
         sasl.mechanism = SCRAM-SHA-512
         sasl.jaas.config = {}
         A.consumer.sasl.jaas.config = {}
         A.ssl.endpoint.identification.algorithm =
         B.security.protocol = SASL_PLAINTEXT
         B.admin.sasl.jaas.config = {}
         A->B.producer.sasl.mechanism = PLAIN",
        scram("everyone"),
        scram("reader"),
        scram("admin")
    );
    let imported = import(&[&file]);
    let clusters = &imported.pipeline_with(&[("A_SASL_PASSWORD", SECRET), ("B_SASL_PASSWORD", SECRET)])["clusters"];
    let sasl = |user, password| json!({ "mechanism": "SCRAM-SHA-512", "username": user, "password": password });
    assert_eq!(clusters["A"]["sasl"], sasl("reader", "${A_SASL_PASSWORD}"));
    assert_eq!(clusters["A"]["tls"], json!({ "verify_hostname": false }));
    assert_eq!(clusters["B"], json!({ "bootstrap": "b1:9092", "sasl": sasl("everyone", "${B_SASL_PASSWORD}") }));
    let variable = json!({ "name": "A_SASL_PASSWORD", "holds": "the secret in `A.consumer.sasl.jaas.config`" });
    assert_eq!(imported.report["variables"][0], variable);
    assert_keeps_secret(&file);
}

#[test]
fn with_references_kept_if_a_pipeline_can_resolve_them() {
    let login = |user| {
        let module = format!("PlainLoginModule required username='{user}' password='${{env:PW}}';");
        one_way(&format!("A.security.protocol=SASL_SSL\nA.sasl.mechanism=PLAIN\nA.sasl.jaas.config={module}"))
    };
    assert_eq!(login("al").pipeline_with(&[("PW", SECRET)])["clusters"]["A"]["sasl"]["password"], "${env:PW}");
    login("${vault:kafka:user}").assert_stopped_by("A.sasl.jaas.config");
}

#[test]
fn from_the_secrets_that_a_strimzi_resource_names() {
    let file = format!(
        "kind: Secret
stringData: {{ password: {SECRET} }}
---
kind: KafkaMirrorMaker2
spec:
  target:
    alias: B
    bootstrapServers: b:9093
    tls: {{ trustedCertificates: [{{ secretName: old, certificate: ca.crt }}, {{ secretName: new, pattern: '*.crt' }}] }}
    authentication: {{ type: tls, certificateAndKey: {{ secretName: me, certificate: user.crt, key: user.key }} }}
  mirrors:
    - sourceConnector: {{}}
      source:
        alias: A
        bootstrapServers: a:9093
        tls: {{}}
        authentication: {{ type: scram-sha-512, username: 'a\"l', passwordSecret: {{ secretName: al, password: pw }} }}
    - sourceConnector: {{}}
      source:
        alias: C
        bootstrapServers: c:9093
        authentication:
          type: oauth
          tokenEndpointUri: https://issuer.example/token
          clientId: mirror
          clientSecret: {{ secretName: oauth, key: secret }}
"
    );
    let imported = import(&[&file]);
    let authority = Authority::new("ca").unwrap();
    let user = authority.issue("me").unwrap();
    let [ca, certificate, key] = [authority.0.chain_pem(), user.chain_pem(), user.key_pem()].map(Result::unwrap);
    let variables = [
        ("SECRET_AL_PW", SECRET),
        ("SECRET_ME_USER_CRT", &certificate),
        ("SECRET_ME_USER_KEY", &key),
        ("SECRET_NEW___CRT", &ca),
        ("SECRET_OAUTH_SECRET", SECRET),
        ("SECRET_OLD_CA_CRT", &ca),
    ];
    let expected = json!({
        "A": {
            "bootstrap": "a:9093", "tls": {},
            "sasl": { "mechanism": "SCRAM-SHA-512", "username": "a\"l", "password": "${SECRET_AL_PW}" },
        },
        "B": {
            "bootstrap": "b:9093",
            "tls": {
                "ca": "${SECRET_OLD_CA_CRT}\n${SECRET_NEW___CRT}",
                "certificate": "${SECRET_ME_USER_CRT}", "key": "${SECRET_ME_USER_KEY}",
            },
        },
        "C": {
            "bootstrap": "c:9093",
            "sasl": {
                "mechanism": "OAUTHBEARER", "token_url": "https://issuer.example/token",
                "client_id": "mirror", "client_secret": "${SECRET_OAUTH_SECRET}",
            },
        },
    });
    assert_eq!((imported.code, &imported.pipeline_with(&variables)["clusters"]), (Some(0), &expected));
    let listed: Vec<_> = imported.report["variables"].as_array().unwrap().iter().map(|it| &it["name"]).collect();
    assert_eq!(listed, variables.map(|(name, _)| name));
    assert_keeps_secret(&file);

    let audience = import(&[format!("{file}          audience: kafka\n")]);
    audience.assert_stopped_by("spec.mirrors[1].source.authentication.audience");
}

#[test]
fn even_from_a_broken_file() {
    let flow = format!("{CLUSTERS}A->B.enabled = true\nsecurity.protocol = SASL_SSL\nsasl.mechanism = PLAIN\n");
    for file in [
        format!("{flow}sasl.jaas.config = {}", scram("al").replace('\\', "")),
        format!("{flow}sasl.jaas.config = {}", scram("al").replace("';", "")),
        format!("{flow}ssl.keystore.key = -----BEGIN PRIVATE KEY-----\n{SECRET}\n{SECRET}.2"),
        format!("{flow}A.ssl.key.pasword = {SECRET}\nmy.token = {SECRET}"),
        format!(r#"{{ "connector.class": "MirrorSource", "source.cluster.ssl.key.password": "{SECRET}" "x" }}"#),
    ] {
        assert_ne!(import(&[&file]).code, Some(0), "{file}");
        assert_keeps_secret(&file);
    }
}
