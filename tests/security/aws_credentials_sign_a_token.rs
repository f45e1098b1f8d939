//! Only Amazon MSK could accept the token. So it is read on its way to a local broker, and its signature is checked here.

use std::io::{self, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::thread;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use openssl::hash::MessageDigest;
use openssl::pkey::PKey;
use openssl::sha::sha256;
use openssl::sign::Signer;

use super::*;

const KEY_ID: &str = "AKIDMADEUP";
const HOST: &str = "kafka.eu-west-1.amazonaws.com";

#[test]
fn that_is_sent_by_oauthbearer() {
    let [dc1, dc2] = &Site::secured();
    let tap = TcpListener::bind("127.0.0.1:0").unwrap();
    let sasl = json!({ "mechanism": "AWS_MSK_IAM", "region": "eu-west-1" });
    let worker = Pipeline::one_way(dc1, dc2)
        .reaching(dc2, json!({ "bootstrap": tap.local_addr().unwrap(), "sasl": sasl }))
        .with_variable("AWS_ACCESS_KEY_ID", KEY_ID)
        .with_variable("AWS_SECRET_ACCESS_KEY", SECRET)
        .with_variable("AWS_SESSION_TOKEN", "")
        .with_variable("AWS_EC2_METADATA_DISABLED", "true")
        .with_variable("RUST_LOG", "trace")
        .spawn();
    let broker = dc2.listener("CLEAR").to_owned();
    let overheard = thread::spawn(move || overhear_token(&tap, &broker));
    worker.await_line(&["cannot use dc2", "by OAUTHBEARER"]);
    let token = overheard.join().unwrap();

    let url = String::from_utf8(BASE64_URL_SAFE_NO_PAD.decode(&token).unwrap()).unwrap();
    let mut query: Vec<_> = url.strip_prefix(&format!("https://{HOST}/?")).expect(&url).split('&').collect();
    let value = |key: &str| query.iter().find_map(|pair| pair.strip_prefix(key)?.strip_prefix('=')).expect(key);
    let (time, signature) = (value("X-Amz-Date"), value("X-Amz-Signature"));
    let scope = format!("{}/eu-west-1/kafka-cluster/aws4_request", &time[..8]);
    assert_eq!(value("Action"), "kafka-cluster%3AConnect");
    assert_eq!(value("X-Amz-Credential").replace("%2F", "/"), format!("{KEY_ID}/{scope}"));

    // Signature Version 4.
    query.retain(|pair| !pair.starts_with("X-Amz-Signature") && !pair.starts_with("User-Agent"));
    query.sort();
    let request = format!("GET\n/\n{}\nhost:{HOST}\n\nhost\n{}", query.join("&"), hex(&sha256(b"")));
    let signed = format!("AWS4-HMAC-SHA256\n{time}\n{scope}\n{}", hex(&sha256(request.as_bytes())));
    assert_eq!(signature, hex(&scope.split('/').chain([&*signed]).fold(format!("AWS4{SECRET}").into(), hmac)));
    [SECRET, &token, signature].into_iter().for_each(|secret| worker.assert_never_said(secret));
}

/// Passes the first connection on, until a token has gone through.
fn overhear_token(tap: &TcpListener, broker: &str) -> String {
    let (mut client, mut broker) = (tap.accept().unwrap().0, TcpStream::connect(broker).unwrap());
    let (mut answers, mut back) = (broker.try_clone().unwrap(), client.try_clone().unwrap());
    thread::spawn(move || io::copy(&mut answers, &mut back));
    let (mut heard, mut buffer) = (String::new(), [0; 4096]);
    loop {
        let count = client.read(&mut buffer).unwrap();
        assert_ne!(count, 0, "no token was sent");
        broker.write_all(&buffer[..count]).unwrap();
        heard += &String::from_utf8_lossy(&buffer[..count]);
        if let Some((token, _)) = heard.split_once("auth=Bearer ").and_then(|(_, rest)| rest.split_once('\x01')) {
            return token.into();
        }
    }
}

fn hmac(key: Vec<u8>, text: &str) -> Vec<u8> {
    let key = PKey::hmac(&key).unwrap();
    Signer::new(MessageDigest::sha256(), &key).unwrap().sign_oneshot_to_vec(text.as_bytes()).unwrap()
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}
