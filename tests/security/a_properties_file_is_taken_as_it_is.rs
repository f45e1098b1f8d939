//! Files of Java and librdkafka clients, with the stores that Java's `keytool` makes.

use std::fs;
use std::process::Command;

use openssl::symm::Cipher;

use super::*;

/// Runs `keytool` to make the store `name`, whose path goes after `arguments`.
fn keytool(mount: &mut Mount, name: &str, arguments: &str) -> String {
    let made = mount.path(name);
    let mut keytool = Command::new("keytool");
    let output = keytool
        .args(["-J-XX:TieredStopAtLevel=1", "-noprompt"])
        .args(arguments.split(' '))
        .arg(&made)
        .output()
        .unwrap();
    assert!(output.status.success(), "{output:?}");
    mount.put(name, fs::read(made).unwrap())
}

fn trust_store(mount: &mut Mount, kind: &str) -> String {
    let ca = mount.put("ca.pem", CA.0.chain_pem().unwrap());
    keytool(mount, "trust", &format!("-importcert -file {ca} -storepass trusting -storetype {kind} -keystore"))
}

fn key_store(mount: &mut Mount, user: &str, options: &str) -> String {
    let source = mount.put("source.p12", pkcs12(&CA.intermediate("team").unwrap().issue(user).unwrap(), "source"));
    let from = format!("-importkeystore -srckeystore {source} -srcstorepass source -srcalias client");
    keytool(mount, "keys", &format!("{from} -deststorepass storing {options} -destkeystore"))
}

fn do_the_main_job_with(sites: &[Site; 2], files: [(String, &str); 2]) -> String {
    let mut mount = Mount::new();
    let [first, second] = files;
    let mut end = |i: usize, (text, user): (String, _)| {
        (&sites[i], json!({ "properties": mount.put(&i.to_string(), text) }), user)
    };
    let pipeline = between([end(0, first), end(1, second)]);
    do_the_main_job(&pipeline.with_variable("STORE_PASSWORD", "storing"), sites)
}

#[test]
fn with_jks_and_with_pkcs12_as_java_8_wrote_it() {
    let sites @ [dc1, dc2] = &Site::secured();
    let (user, mut jks, mut p12) = (scoped("mirror"), Mount::new(), Mount::new());
    let secrets = jks.put("secrets.properties", "key: keeping\n");
    let first = format!(
        "bootstrap.servers=SSL://{}\nsecurity.protocol=SSL\nconfig.providers=file,env\n\
         ssl.truststore.location={}\n\
         ssl.keystore.location={}\nssl.keystore.password=${{env:STORE_PASSWORD}}\nssl.key.password=${{file:{secrets}:key}}",
        dc1.listener("MUTUAL"),
        trust_store(&mut jks, "JKS"),
        key_store(&mut jks, &user, "-deststoretype JKS -destkeypass keeping"),
    );
    let second = format!(
        "bootstrap.servers={}\nsecurity.protocol=SSL\n\
         ssl.truststore.type=PKCS12\nssl.truststore.location={}\nssl.truststore.password=trusting\n\
         ssl.keystore.type=PKCS12\nssl.keystore.location={}\nssl.keystore.password=storing\n",
        dc2.listener("MUTUAL"),
        trust_store(&mut p12, "PKCS12"),
        key_store(&mut p12, &user, "-deststoretype PKCS12 -J-Dkeystore.pkcs12.legacy"),
    );
    do_the_main_job_with(sites, [(first, &subject(&user)), (second, &subject(&user))]);
}

#[test]
fn as_saved_on_windows_and_as_librdkafka_spells_it() {
    let sites @ [dc1, dc2] = &Site::secured();
    let (user, mut mount) = (scoped("mirror"), Mount::new());
    dc1.scram_user(512, &user, &password());
    let java = format!(
        "\u{feff}# From the wiki\n\nbootstrap.servers : {}  \nsecurity.protocol sasl_ssl\n  sasl.mechanism = SCRAM-SHA-512\t\n\
         sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required \\ \n\
         \tusername='{user}' \\\n\tpassword=\"{}\";\n\
         ssl.truststore.type=PEM\nssl.truststore.certificates={}\n! tuning\nacks=all\nmy.colour=red",
        dc1.listener("SASL").replace(':', r"\:"),
        password(),
        CA.0.chain_pem().unwrap().trim_end().replace('\n', " \\\n  "),
    );

    let issued = CA.issue(&user).unwrap();
    let key = issued.key.private_key_to_pem_pkcs8_passphrase(Cipher::aes_256_cbc(), b"keeping").unwrap();
    let bundle = twinlog_rig::Authority::new("other").unwrap().0.chain_pem().unwrap() + &CA.0.chain_pem().unwrap();
    let librdkafka = format!(
        "metadata.broker.list={}\nsecurity.protocol=ssl\nssl.ca.location={}\n\
         ssl.certificate.location={}\nssl.key.location={}\nssl.key.password=keeping\n",
        dc2.listener("MUTUAL"),
        mount.put("bundle.pem", format!("\u{feff}# Our CAs\n{bundle}").replace('\n', "\r\n")),
        mount.put("client.der", issued.chain[0].to_der().unwrap()),
        mount.put("client.key", key),
    );
    let log = do_the_main_job_with(sites, [(java.replace('\n', "\r\n"), &user), (librdkafka, &subject(&user))]);
    assert!(log.contains("dc1 does not use these properties: acks, my.colour\n"), "{log}");
}
