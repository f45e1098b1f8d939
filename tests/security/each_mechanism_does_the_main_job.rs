//! The two clusters never take the same mechanism. One runs Kafka 3 and the other Kafka 4.

use super::*;

#[test]
fn mutual_tls_and_plain() {
    let sites @ [dc1, dc2] = &Site::secured();
    let (name, mut mount) = (scoped("mirror"), Mount::new());
    // The broker knows only the root, so both clients must send the whole chain.
    let issued = CA.intermediate("team").unwrap().issue(&name).unwrap();
    let mutual = with_certificate(dc1, &mount.put("client.pem", with_key(&issued)));
    let pipeline = between([(dc1, mutual, &subject(&name)), (dc2, dc2.over_sasl("SASL", plain_login()), PLAIN_USER)]);
    do_the_main_job(&pipeline, sites);
}

#[test]
fn scram_256_and_scram_512() {
    scram([256, 512]);
}

#[test]
fn scram_512_and_scram_256() {
    scram([512, 256]);
}

/// Over TLS to the first cluster, and without to the second.
fn scram(bits: [usize; 2]) {
    let sites @ [dc1, dc2] = &Site::secured();
    let user = scoped("mirror");
    let encrypted = dc1.over_sasl("SASL", dc1.scram_user(bits[0], &user, &password()));
    let clear = json!({ "bootstrap": dc2.listener("CLEAR"), "sasl": dc2.scram_user(bits[1], &user, &password()) });
    do_the_main_job(&between([(dc1, encrypted, &user), (dc2, clear, &user)]), sites);
}

#[test]
fn oauth_from_an_issuer_and_from_a_file() {
    let sites @ [dc1, dc2] = &Site::secured();
    let (user, mut mount) = (scoped("mirror"), Mount::new());
    let issuer = Issuer::start(&user, HOUR);
    let file = json!({ "mechanism": "OAUTHBEARER", "token_file": mount.put("token", token(&user, HOUR) + "\n") });
    let ends = [(dc1, dc1.over_sasl("SASL", issuer.sasl.clone()), &*user), (dc2, dc2.over_sasl("SASL", file), &user)];
    do_the_main_job(&between(ends), sites);
    assert_eq!(issuer.tokens_issued(), 2, "one for the worker, and one for the switch");
}

/// Without a login, twinlog is the super user here.
#[test]
fn tls_alone_with_and_without_the_check_of_host_names() {
    let sites @ [dc1, dc2] = &Site::secured();
    let mut misnamed = dc2.over_tls("MISNAMED");
    misnamed["tls"]["verify_hostname"] = false.into();
    let pipeline = Pipeline::between(&[dc1, dc2]).with_groups();
    do_the_main_job(&pipeline.reaching(dc1, dc1.over_tls("SSL")).reaching(dc2, misnamed), sites);
}
