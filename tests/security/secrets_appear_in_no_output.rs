//! One secret is planted in every place that takes one, and all output is searched for it, with every log turned on.

use base64::prelude::{BASE64_STANDARD, Engine};
use openssl::symm::Cipher;

use super::*;

#[track_caller]
fn assert_hidden(secrets: &[impl AsRef<str>], output: &str) {
    let leaks: Vec<_> =
        output.lines().filter(|line| secrets.iter().any(|secret| line.contains(secret.as_ref()))).collect();
    assert_eq!(leaks, [""; 0]);
}

/// A pipeline that reaches dc1 with a client secret and an encrypted key, and dc2 by `dc2_login`. With it come the
/// forms in which a secret could show.
fn planted([dc1, dc2]: &[Site; 2], mount: &mut Mount, dc2_login: Value) -> (Pipeline, [String; 5]) {
    let user = scoped("mirror");
    let issued = CA.issue(&user).unwrap();
    let key = issued.key.private_key_to_pem_pkcs8_passphrase(Cipher::aes_256_cbc(), SECRET.as_bytes()).unwrap();
    let mut oauth = dc1.over_sasl("SASL", Issuer::start(&user, HOUR).sasl);
    oauth["tls"]["certificate"] = issued.chain_pem().unwrap().into();
    oauth["tls"]["key"] = mount.put("key.pem", key).into();
    oauth["tls"]["key_password"] = "${KEY_PASSWORD}".into();
    let pipeline = between([(dc1, oauth, &user), (dc2, dc2.over_sasl("SASL", dc2_login), PLAIN_USER)]);

    let (key, basic) = (issued.key_pem().unwrap(), BASE64_STANDARD.encode(format!("{user}:{SECRET}")));
    // The last would begin a dump of bytes in hex.
    let secrets = [SECRET, TOKEN_START, key.lines().nth(2).unwrap(), &basic[..16], "504f 5354"];
    (pipeline.with_variable("KEY_PASSWORD", SECRET), secrets.map(Into::into))
}

#[test]
fn of_a_worker_or_a_command() {
    let (sites, mut mount) = (&Site::secured(), Mount::new());
    let (pipeline, secrets) = planted(sites, &mut mount, plain_login());
    let pipeline = pipeline.with_variable("RUST_LOG", "trace");
    assert_hidden(&secrets, &do_the_main_job(&pipeline, sites));
    for command in ["validate", "graph", "audit", "check", "status"] {
        for arguments in [&[][..], &["--json"]] {
            let outcome = pipeline.command(command, arguments);
            assert!(!outcome.stdout.is_empty(), "{outcome:?}");
            assert_hidden(&secrets, &(outcome.stdout + &outcome.stderr));
        }
    }
    let adoption = pipeline.command("adopt mm2", &["--dry-run"]);
    assert!(adoption.says("mm2-offsets"), "{adoption:?}");
    assert_hidden(&secrets, &(adoption.stdout + &adoption.stderr));
}

#[test]
fn and_in_no_metric() {
    let sites @ [dc1, dc2] = &Site::secured();
    let (mut mount, mut login) = (Mount::new(), plain_login());
    login["password"] = format!("${{file:{}}}", mount.put("password", format!("{SECRET}?"))).into();
    let (pipeline, secrets) = planted(sites, &mut mount, login);
    let [a, b] = Topic::on([dc1, dc2], "orders", 1);
    pipeline.while_metered(|| {
        await_metric("twinlog_login_failures_total cluster=dc2");
        mount.put("password", password());
        b.await_records(&a.append(10));
        await_metric("twinlog_records_copied_total mirror=dc1_to_dc2_copy");
        await_metric("twinlog_certificate_expiry_timestamp_seconds cluster=dc1 role=client");
        await_metric("twinlog_credentials_reload_failing cluster=dc2");
    });
    assert_hidden(&secrets, &metrics_seen());
}

#[test]
fn of_a_file_with_mistakes() {
    let mut mount = Mount::new();
    let head = "security.protocol=SASL_PLAINTEXT\nsasl.mechanism=PLAIN\n";
    let jaas = "sasl.jaas.config=PlainLoginModule required";
    let files = [
        format!("{head}{jaas} username='a' password='{SECRET};"),
        format!("{head}{jaas} username='a'\n  password='{SECRET}';"),
        format!("{head}{jaas} username='a' password=\n  {SECRET}.x"),
        format!("{head}sasl.pasword={SECRET}"),
        format!("{head}ssl.key.password=\\u{SECRET}"),
        format!("security.protocol={SECRET}"),
    ];
    let files = (0..).zip(files).map(|(i, text)| format!("properties: {}", mount.put(&i.to_string(), text)));
    let logins = [": !", ": *", ":", "=", ": 'a${", ": [", ": '"]
        .map(|slip| format!("sasl: {{ mechanism: PLAIN, username: a, password{slip}{SECRET} }}"));
    let others = [
        format!("sasl: {{ mechanism: PLAIN, username: a, password: 'a${{{SECRET}' }}"),
        format!("sasl: {SECRET}"),
        format!("tls: {{ certificate: {} }}", SECRET.repeat(30)),
        format!("sasl: {{ mechanism: OAUTHBEARER, token_url: 'ftp://a:{SECRET}@b' }}"),
        format!("tls: {{ certificate: {}, key: {SECRET} }}", json!(CA.0.chain_pem().unwrap())),
    ];
    for setting in files.chain(logins).chain(others) {
        let outcome = validate(&format!("    bootstrap: 127.0.0.1:1\n    {setting}"));
        assert_eq!(outcome.code, Some(2), "{setting}: {outcome:?}");
        assert_hidden(&[SECRET], &(outcome.stdout + &outcome.stderr));
    }
}
