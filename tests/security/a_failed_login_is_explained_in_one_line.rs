//! The line names the cluster and the cause.

use std::time::SystemTime;

use twinlog_rig::Authority;

use super::*;

/// Runs a command, with each of several settings for dc2, side by side.
fn assert_explained([dc1, dc2]: &[Site; 2], cases: Vec<(Value, &str)>) {
    let pipeline = Pipeline::one_way(dc1, dc2);
    dc1.topic("orders").create(1, &[]);
    std::thread::scope(|scope| {
        for (settings, cause) in cases {
            let pipeline = pipeline.clone().reaching(dc2, settings);
            scope.spawn(move || {
                let outcome = pipeline.command("audit", &[]);
                let lines: Vec<_> = outcome.stdout.lines().chain(outcome.stderr.lines()).collect();
                // The second is the audit's verdict.
                assert_eq!((outcome.code, lines.len()), (Some(3), 2), "{outcome:?}");
                assert!(lines[0].contains("dc2: ") && lines[0].contains(cause), "expected {cause:?} in {outcome:?}");
                assert!(!outcome.says(SECRET) && !outcome.says(TOKEN_START), "{outcome:?}");
            });
        }
    });
}

#[test]
fn when_a_password_or_token_is_wrong() {
    let sites @ [_, dc2] = &Site::secured();
    let (user, mut mount) = (scoped("mirror"), Mount::new());
    let wrong = |mut sasl: Value, key: &str| {
        sasl[key] = format!("{SECRET}?").into();
        dc2.over_sasl("SASL", sasl)
    };
    let mut file = |name, token| {
        dc2.over_sasl("SASL", json!({ "mechanism": "OAUTHBEARER", "token_file": mount.put(name, token) }))
    };
    assert_explained(
        sites,
        vec![
            (
                wrong(plain_login(), "password"),
                "as plain by PLAIN: Authentication failed: Invalid username or password",
            ),
            (wrong(dc2.scram_user(256, &user, &password()), "password"), "invalid credentials"),
            (wrong(Issuer::start(&user, HOUR).sasl, "client_secret"), "it answered 401 Unauthorized (invalid_client)"),
            (file("old", token(&user, Duration::ZERO)), "the token expired at"),
            (file("nameless", token("", HOUR)), "the token was refused"),
        ],
    );
}

#[test]
fn when_a_certificate_is_not_trusted() {
    let sites @ [_, dc2] = &Site::secured();
    let other = Authority::new("other").unwrap();
    let trusting = |tls| json!({ "bootstrap": dc2.listener("SSL"), "tls": tls });
    let expired = CA.issue_until("late", SystemTime::now() - HOUR).unwrap();
    let mut issuer = Issuer::start("anyone", HOUR).sasl;
    issuer["token_ca"] = other.0.chain_pem().unwrap().into();
    assert_explained(
        sites,
        vec![
            (trusting(json!({ "ca": other.0.chain_pem().unwrap() })), "the broker's certificate is from an unknown CA"),
            // A bare `tls:` means the system's CAs, and not plaintext.
            (trusting(Value::Null), "the broker's certificate is from an unknown CA"),
            (dc2.over_tls("EXPIRED"), "the broker's certificate has expired"),
            (dc2.over_tls("MISNAMED"), "the broker's certificate does not name this host"),
            (with_certificate(dc2, &with_key(&expired)), "the client certificate CN=late,O=twinlog expired at"),
            (with_certificate(dc2, &with_key(&other.issue("stranger").unwrap())), "a client certificate"),
            (dc2.over_tls("MUTUAL"), "a client certificate"),
            (dc2.over_sasl("SASL", issuer), "certificate verify failed"),
        ],
    );
}

#[test]
fn when_the_listener_is_of_another_kind() {
    let sites @ [_, dc2] = &Site::secured();
    assert_explained(
        sites,
        vec![
            (json!({ "bootstrap": dc2.listener("SSL") }), "add `tls`"),
            (dc2.over_tls("CLEAR"), "is it a TLS listener?"),
            (dc2.over_tls("SASL"), "does the listener need `sasl`?"),
            (dc2.over_sasl("SSL", plain_login()), "the listener takes no SASL"),
        ],
    );
}

#[test]
fn and_a_worker_waits_for_the_password_to_be_put_right() {
    let [dc1, dc2] = &Site::secured();
    let user = scoped("mirror");
    let login = dc2.over_sasl("SASL", dc2.scram_user(256, &user, "right"));
    dc2.scram_user(256, &user, "other");
    dc2.grant_target(&user);
    let [a, b] = Topic::on([dc1, dc2], "orders", 1);
    let worker = Pipeline::one_way(dc1, dc2).reaching(dc2, login).spawn();
    worker.await_line(&["cannot use dc2", "invalid credentials"]);
    dc2.scram_user(256, &user, "right");
    b.await_records(&a.append(10));
}
