//! Files are swapped by a symlink under a running worker. The old credentials then stop working, and a restart of the
//! broker makes both clients connect again.

use std::time::SystemTime;

use twinlog_rig::Authority;

use super::*;

const LEASE: Duration = Duration::from_secs(6);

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
    let old = with_certificate(&dc2, &mount.put("client.pem", with_key(&retiring.issue(&user).unwrap())));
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

    mount.put("client.pem", with_key(&CA.issue(&user).unwrap()));
    worker.await_line(&["reloaded the credentials of dc2"]);
    copy_both_ways();
    assert_untroubled(&worker);

    dc1.scram_user(512, &user, "second");
    mount.put("password", "second\n");
    worker.await_line(&["reloaded the credentials of dc1"]);
    mount.put("trusted.pem", CA.0.chain_pem().unwrap());
    dc2.brokers().kill(1).unwrap();
    dc2.brokers().restart(1).unwrap();
    // A checkpoint needs the lease, and after this time only librdkafka's new connections can have renewed it.
    throughout(LEASE, copy_both_ways);
    pipeline.await_settled(&[&a, &b]);
    worker.stop();
}
