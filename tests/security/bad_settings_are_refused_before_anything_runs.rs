//! `validate` reads the files that the settings name.

use super::*;

#[test]
fn with_the_cause() {
    let mut mount = Mount::new();
    let issued = CA.issue("mirror").unwrap();
    let chain = mount.put("chain.pem", issued.chain_pem().unwrap());
    let store = mount.put("client.p12", pkcs12(&issued, "right"));
    let text = mount.put("notes.txt", "hello");
    let ssl = mount.put("ssl.properties", "security.protocol=SSL");
    let slip = mount.put("slip.properties", "# Kafka\nsecurity.protocl=SSL");
    let latin1 = mount.put("latin1.properties", b"# gr\xfcn\nsasl.password=gr\xfcn");
    for (settings, cause) in [
        ("tls: { ca: /no/such/file }".into(), "cannot read the CAs in /no/such/file: No such file"),
        ("tls: { ca: /dev/zero }".into(), "it is larger than 1 MiB"),
        (format!("tls: {{ ca: {text} }}"), "it is not PEM, DER, PKCS12 or JKS"),
        (format!("tls: {{ certificate: {chain} }}"), "there is no private key"),
        (format!("tls: {{ certificate: {store} }}"), "the store needs a password"),
        (format!("tls: {{ certificate: {store}, password: wrong }}"), "the store's password is wrong"),
        ("tls: { ca_password: a }".into(), "but no store"),
        ("tls: { password: a }".into(), "but no certificate"),
        ("tls: { ca: }".into(), "nothing"),
        ("tsl: {}".into(), "did you mean `tls`?"),
        ("sasl:".into(), "`sasl` lacks the key `mechanism`"),
        ("sasl: { mechanism: SCRAM-SHA512 }".into(), "did you mean `SCRAM-SHA-512`?"),
        ("sasl: { mechanism: PLAIN, username: a }".into(), "`sasl.password` is missing"),
        ("sasl: { mechanism: OAUTHBEARER, password: a }".into(), "`sasl.password` does not go with OAUTHBEARER"),
        (format!("tls: {{}}\n    properties: {ssl}"), "both `tls` and the properties file"),
        (format!("properties: {slip}"), "slip.properties:2: `security.protocl`: did you mean `security.protocol`?"),
        (format!("properties: {latin1}"), "line 2 is not UTF-8"),
    ] {
        let outcome = validate(&format!("    bootstrap: 127.0.0.1:1\n    {settings}"));
        assert_eq!((outcome.code, outcome.stderr.lines().count()), (Some(2), 2), "{outcome:?}");
        outcome.assert_says(&[cause]);
    }
    validate("    bootstrap: SASL_SSL://127.0.0.1:1\n    tls: {}")
        .assert_says(&["asks for SASL, but there is no `sasl`"]);
}
