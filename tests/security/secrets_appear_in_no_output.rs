//! One secret is planted as each password and client secret. With every log turned on, the output of a worker and of
//! each command that reads a pipeline is searched for it, and for keys and tokens.

use base64::prelude::{BASE64_STANDARD, Engine};
use openssl::pkcs12::Pkcs12;
use openssl::stack::Stack;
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
    oauth["sasl"]["token_ca"] = trust_store(mount).into();
    oauth["sasl"]["token_ca_password"] = SECRET.into();
    oauth["tls"]["certificate"] = issued.chain_pem().unwrap().into();
    oauth["tls"]["key"] = mount.put("key.pem", key).into();
    oauth["tls"]["key_password"] = "${KEY_PASSWORD}".into();
    let pipeline = between([(dc1, oauth, &user), (dc2, dc2.over_sasl("SASL", dc2_login), PLAIN_USER)]);

    let (key, basic) = (issued.key_pem().unwrap(), BASE64_STANDARD.encode(format!("{user}:{SECRET}")));
    // The last would begin a dump of bytes in hex.
    let secrets = [SECRET, TOKEN_START, key.lines().nth(2).unwrap(), &basic[..16], "504f 5354"];
    (pipeline.with_variable("KEY_PASSWORD", SECRET), secrets.map(Into::into))
}

/// A PKCS12 store of the CA alone, whose password is the secret.
fn trust_store(mount: &mut Mount) -> String {
    let mut authorities = Stack::new().unwrap();
    authorities.push(CA.0.chain[0].clone()).unwrap();
    mount.put("trust.p12", Pkcs12::builder().ca(authorities).build2(SECRET).unwrap().to_der().unwrap())
}

fn assert_hidden_by_a_worker_and_each_command(secrets: &[impl AsRef<str>], pipeline: Pipeline, sites: &[Site; 2]) {
    let pipeline = pipeline.with_variable("RUST_LOG", "trace");
    let log = do_the_main_job(&pipeline, sites);
    assert!(log.contains("TRACE"), "{log}");
    assert_hidden(secrets, &log);

    let (partition, group) = (scoped("orders/0"), scoped("billing"));
    let commands: [(_, &[&str]); 11] = [
        ("validate", &[]),
        ("graph", &[]),
        ("audit", &[]),
        ("check", &[]),
        ("status", &[]),
        ("switch", &["--groups", &group, "--to", "dc2", "--dry-run"]),
        ("failover", &["--lost", "dc1", "--to", "dc2", "--force", "--dry-run"]),
        ("rejoin", &["--cluster", "dc1", "--dry-run"]),
        ("rebuild", &["--cluster", "dc2", "--from", "dc1", "--dry-run"]),
        ("translate", &[&partition, "0", "--from", "dc1", "--to", "dc2"]),
        ("resume", &[&partition, "--dry-run"]),
    ];
    for (command, arguments) in commands {
        for format in [&[][..], &["--json"]] {
            let outcome = pipeline.command(command, &[arguments, format].concat());
            assert!(matches!(outcome.code, Some(0 | 1)) && !outcome.stdout.is_empty(), "{command}: {outcome:?}");
            assert_hidden(secrets, &(outcome.stdout + &outcome.stderr));
        }
    }
    let adoption = pipeline.command("adopt mm2", &["--dry-run"]);
    assert!(adoption.says("mm2-offsets"), "{adoption:?}");
    assert_hidden(secrets, &(adoption.stdout + &adoption.stderr));
}

#[test]
fn with_oauth_an_encrypted_key_and_plain() {
    let (sites, mut mount) = (&Site::secured(), Mount::new());
    let (pipeline, secrets) = planted(sites, &mut mount, plain_login());
    assert_hidden_by_a_worker_and_each_command(&secrets, pipeline, sites);
}

#[test]
fn with_scram_and_stores_in_a_properties_file_and_a_token_file() {
    let sites @ [dc1, dc2] = &Site::secured();
    let (user, mut mount) = (scoped("mirror"), Mount::new());
    let issued = CA.issue(&user).unwrap();
    dc1.scram_user(512, &user, &password());
    let properties = format!(
        "bootstrap.servers={}\nsecurity.protocol=SASL_SSL\nsasl.mechanism=SCRAM-SHA-512\n\
         sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required \
         username='{user}' password=\"{}\";\n\
         ssl.truststore.type=PKCS12\nssl.truststore.location={}\nssl.truststore.password={SECRET}\n\
         ssl.keystore.type=PKCS12\nssl.keystore.location={}\nssl.keystore.password={SECRET}\n",
        dc1.listener("SASL"),
        password(),
        trust_store(&mut mount),
        mount.put("client.p12", pkcs12(&issued, SECRET)),
    );
    let properties = json!({ "properties": mount.put("client.properties", properties) });
    let file = json!({ "mechanism": "OAUTHBEARER", "token_file": mount.put("token", token(&user, HOUR)) });
    let pipeline = between([(dc1, properties, &user), (dc2, dc2.over_sasl("SASL", file), &user)]);

    let key = issued.key_pem().unwrap();
    assert_hidden_by_a_worker_and_each_command(&[SECRET, TOKEN_START, key.lines().nth(2).unwrap()], pipeline, sites);
}

#[test]
fn and_in_no_metric_while_a_login_and_a_reload_fail() {
    let sites @ [dc1, dc2] = &Site::secured();
    let (mut mount, mut login) = (Mount::new(), plain_login());
    login["password"] = format!("${{file:{}}}", mount.put("password", format!("{SECRET}?"))).into();
    let (pipeline, secrets) = planted(sites, &mut mount, login);
    let [a, b] = Topic::on([dc1, dc2], "orders", 1);
    pipeline.while_metered(|| {
        await_metric("twinlog_login_failures_total cluster=dc2");
        mount.put("password", "");
        await_gauge("twinlog_credentials_reload_failing cluster=dc2", 1.0);
        mount.put("password", password());
        await_gauge("twinlog_credentials_reload_failing cluster=dc2", 0.0);
        b.await_records(&a.append(10));
        await_metric("twinlog_records_copied_total mirror=dc1_to_dc2_copy");
        await_metric("twinlog_certificate_expiry_timestamp_seconds cluster=dc1 role=client");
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
