//! Files are swapped by a symlink under a running worker. The old credentials then expire or are withdrawn, and a
//! restart of the broker makes both clients connect again.

use std::net::TcpStream;
use std::time::SystemTime;

use anyhow::ensure;
use openssl::ssl::{SslConnector, SslMethod, SslVersion};
use twinlog_rig::{Authority, Issued};

use super::*;

const LEASE: Duration = Duration::from_secs(6);
const SHORT_LIFE: Duration = Duration::from_secs(8);

#[test]
fn and_a_bad_one_is_reported_and_not_used() {
    let [dc1, _] = &Site::secured();
    let (user, mut mount, retiring) = (scoped("mirror"), Mount::new(), Authority::new("retiring").unwrap());
    let trusted = mount.put("trusted.pem", retiring.0.chain_pem().unwrap() + &CA.0.chain_pem().unwrap());
    let mut options = secured().set("ssl.truststore.location", trusted);
    options.settings.remove("ssl.truststore.certificates");
    let [mut dc2] = Site::private_with(["dc2"], options);
    let mut scram = dc1.scram_user(512, &user, "first");
    scram["password"] = format!("${{file:{}}}", mount.put("password", "first\n")).into();
    let [a, b] = Topic::on([dc1, &dc2], "orders", 2);
    let first = retiring.issue(&user).unwrap();
    let old = with_certificate(&dc2, &mount.put("client.pem", with_key(&first)));
    let pipeline = between([(dc1, dc1.over_sasl("BRIEF", scram), &user), (&dc2, old, &subject(&user))]);
    let pipeline = pipeline.set_worker("session_timeout", format!("{}s", LEASE.as_secs()));
    let worker = pipeline.run();
    let copy_both_ways = || {
        a.append(10);
        b.append(10);
        await_mirrored(&[&a, &b]);
    };
    copy_both_ways();

    let stranger = CA.issue(&user).unwrap();
    for (bad, cause) in [
        (CA.issue(&user).unwrap().chain_pem().unwrap() + &stranger.key_pem().unwrap(), "matches no certificate"),
        (with_key(&CA.issue_until(&user, SystemTime::now() - HOUR).unwrap()), "expired at"),
    ] {
        mount.put("client.pem", bad);
        worker.await_line(&["ERROR", "cannot reload the credentials of dc2", cause]);
    }
    copy_both_ways();

    let second = retiring.issue(&user).unwrap();
    mount.put("client.pem", with_key(&second));
    worker.await_line(&["reloaded the credentials of dc2"]);
    copy_both_ways();
    assert_untroubled(&worker);

    dc1.scram_user(512, &user, "second");
    mount.put("password", "second\n");
    worker.await_line(&["reloaded the credentials of dc1"]);

    let mut swap_in = |issued: &Issued| {
        let verdicts = || worker.lines_with(&["reload", "the credentials of dc2"]);
        let earlier = verdicts().len();
        mount.put("client.pem", with_key(issued));
        await_true("the worker to read the new certificate", || verdicts().len() > earlier);
        let verdict = &verdicts()[earlier];
        ensure!(verdict.contains("reloaded"), "{verdict}");
        Ok(())
    };
    // On a busy machine, one may expire before the worker has read it.
    let (short_lived, expires) = eventually("the worker to take a short-lived certificate", || {
        let expires = SystemTime::now() + SHORT_LIFE;
        let issued = CA.issue_until(&user, expires)?;
        ensure!(lets_in(&dc2, &issued), "the broker refuses it");
        swap_in(&issued).map(|()| (issued, expires))
    });
    throughout(SHORT_LIFE / 2, || drop([a.append(1), b.append(1)]));
    let renewed = CA.issue(&user).unwrap();
    swap_in(&renewed).unwrap();

    mount.put("trusted.pem", CA.0.chain_pem().unwrap());
    dc2.brokers().kill(1).unwrap();
    await_true("the short-lived certificate to expire", || SystemTime::now() > expires);
    dc2.brokers().restart(1).unwrap();
    let verdicts = [&first, &second, &short_lived, &renewed].map(|issued| lets_in(&dc2, issued));
    assert_eq!(verdicts, [false, false, false, true]);
    // A checkpoint needs the lease, and after this time only librdkafka's new connections can have renewed it.
    throughout(LEASE, copy_both_ways);
    pipeline.await_settled(&[&a, &b]);
    worker.stop();
}

/// Asks the broker itself, since twinlog would not even offer an expired certificate.
fn lets_in(site: &Site, client: &Issued) -> bool {
    let mut tls = SslConnector::builder(SslMethod::tls_client()).unwrap();
    // In TLS 1.3, the broker's verdict comes only after the handshake.
    tls.set_max_proto_version(Some(SslVersion::TLS1_2)).unwrap();
    tls.cert_store_mut().add_cert(CA.0.chain[0].clone()).unwrap();
    tls.set_certificate(&client.chain[0]).unwrap();
    tls.set_private_key(&client.key).unwrap();
    tls.build().connect("127.0.0.1", TcpStream::connect(site.listener("MUTUAL")).unwrap()).is_ok()
}
