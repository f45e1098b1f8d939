//! One secret is planted in every place that takes one, and all output is searched for it, with every log turned on.

use base64::prelude::{BASE64_STANDARD, Engine};
use openssl::symm::Cipher;

use super::*;

#[track_caller]
fn assert_hidden(secrets: &[&str], output: &str) {
    let leaks: Vec<_> = output.lines().filter(|line| secrets.iter().any(|secret| line.contains(secret))).collect();
    assert_eq!(leaks, [""; 0]);
}

#[test]
fn of_a_worker_or_a_command() {
    let sites @ [dc1, dc2] = &Site::secured();
    let (user, mut mount) = (scoped("mirror"), Mount::new());
    let issued = CA.issue(&user).unwrap();
    let key = issued.key.private_key_to_pem_pkcs8_passphrase(Cipher::aes_256_cbc(), SECRET.as_bytes()).unwrap();
    let mut oauth = dc1.over_sasl("SASL", Issuer::start(&user, HOUR).sasl);
    oauth["tls"]["certificate"] = issued.chain_pem().unwrap().into();
    oauth["tls"]["key"] = mount.put("key.pem", key).into();
    oauth["tls"]["key_password"] = "${KEY_PASSWORD}".into();
    let pipeline = between([(dc1, oauth, &user), (dc2, dc2.over_sasl("SASL", plain_login()), PLAIN_USER)]);
    let pipeline = pipeline.with_variable("KEY_PASSWORD", SECRET).with_variable("RUST_LOG", "trace");

    let (key, basic) = (issued.key_pem().unwrap(), BASE64_STANDARD.encode(format!("{user}:{SECRET}")));
    // The last would begin a dump of bytes in hex.
    let secrets = [SECRET, TOKEN_START, key.lines().nth(2).unwrap(), &basic[..16], "504f 5354"];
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
