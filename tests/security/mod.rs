//! Secured clusters. twinlog's user has exactly the rights that docs/check.md lists.

mod a_failed_login_is_explained_in_one_line;
mod a_properties_file_is_taken_as_it_is;
#[cfg(feature = "aws-msk-iam")]
mod aws_credentials_sign_a_token;
mod bad_settings_are_refused_before_anything_runs;
mod each_mechanism_does_the_main_job;
#[cfg(feature = "kerberos")]
mod kerberos_does_the_main_job;
mod logins_are_renewed_without_a_stall;
mod rotated_files_are_picked_up;
mod secrets_appear_in_no_output;
mod the_listed_rights_are_enough;

use std::time::Duration;

use serde_json::{Value, json};

use crate::support::*;

const HOUR: Duration = Duration::from_secs(3600);

/// A site, the settings by which twinlog reaches it, and the user that it then is.
type Access<'a> = (&'a Site, Value, &'a str);

/// A pipeline between two sites that syncs groups, with the rights that it needs.
fn between(ends: [Access; 2]) -> Pipeline {
    let pipeline = Pipeline::between(&[ends[0].0, ends[1].0]).with_groups();
    ends.into_iter().fold(pipeline, |pipeline, (site, settings, user)| {
        site.grant_target(user);
        pipeline.reaching(site, settings)
    })
}

/// Creates a topic on the other side, mirrors it both ways and moves a group. Each cluster is used by both clients.
/// Gives all that the worker and the switch printed.
fn do_the_main_job(pipeline: &Pipeline, [dc1, dc2]: &[Site; 2]) -> String {
    let [a, b] = [dc1.topic("orders").create(2, &[]), dc2.topic("orders")];
    let worker = pipeline.run();
    b.await_records(&a.append(20));
    b.append(20);
    pipeline.await_settled(&[&a, &b]);
    a.group("billing").commit(&a.ends());
    b.group("billing").await_offsets(&b.ends());
    let switched = switch_to_dc2(pipeline, &b.group("billing"));
    assert_untroubled(&worker);
    worker.stop_for_log() + &switched.stdout + &switched.stderr
}

/// Moves a group that is active on dc1, and expects no replay.
#[track_caller]
fn switch_to_dc2(pipeline: &Pipeline, group: &Group) -> Outcome {
    let outcome = pipeline.command("switch", &["--groups", group.name(), "--to", "dc2", "--json"]);
    assert_eq!(outcome.code, Some(0), "{outcome:?}");
    let report: Value = serde_json::from_str(&outcome.stdout).unwrap();
    assert_eq!(
        json!([report["has_moved"], report["groups"][0]["was_there"], report["replay"]]),
        json!([true, false, 0])
    );
    outcome
}

#[track_caller]
fn assert_untroubled(worker: &Worker) {
    for trouble in
        ["not authorized", "cannot use", "cannot reach", "cannot renew", "no answer", "held ", "dropped from"]
    {
        worker.assert_never_said(trouble);
    }
}

fn plain_login() -> Value {
    json!({ "mechanism": "PLAIN", "username": PLAIN_USER, "password": password() })
}

/// The settings for the listener `MUTUAL`, with a file that holds a certificate and its key.
fn with_certificate(site: &Site, file: &str) -> Value {
    let mut settings = site.over_tls("MUTUAL");
    settings["tls"]["certificate"] = file.into();
    settings
}

fn with_key(issued: &twinlog_rig::Issued) -> String {
    issued.chain_pem().unwrap() + &issued.key_pem().unwrap()
}

/// Who the holder of a certificate for `name` is to Kafka.
fn subject(name: &str) -> String {
    format!("CN={name},O=twinlog")
}

fn pkcs12(issued: &twinlog_rig::Issued, password: &str) -> Vec<u8> {
    let mut authorities = openssl::stack::Stack::new().unwrap();
    issued.chain[1..].iter().for_each(|certificate| authorities.push(certificate.clone()).unwrap());
    let mut store = openssl::pkcs12::Pkcs12::builder();
    store.name("client").pkey(&issued.key).cert(&issued.chain[0]).ca(authorities);
    store.build2(password).unwrap().to_der().unwrap()
}

/// Runs `validate` on a file with these lines under dc1.
fn validate(dc1: &str) -> Outcome {
    let rest = "  dc2: { bootstrap: 127.0.0.1:2 }\nreplicate: { from: dc1, to: dc2, topics: orders }";
    Outcome::of(&format!("name: test\nclusters:\n  dc1:\n{dc1}\n{rest}\n"), &[], "validate", &[])
}
