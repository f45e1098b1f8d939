//! Against a local KDC, with a keytab and the properties of a Java client. The other cluster takes PLAIN.

use twinlog_rig::Kdc;

use super::*;

const MODULE: &str = "com.sun.security.auth.module.Krb5LoginModule required useKeyTab=true storeKey=true";

#[test]
fn and_a_wrong_identity_is_named() {
    let (kdc, user, mut mount) = (Kdc::start().unwrap(), scoped("mirror"), Mount::new());
    let broker = format!("broker/127.0.0.1@{}", Kdc::REALM);
    let login = format!("{MODULE} isInitiator=false keyTab=\"{}\" principal=\"{broker}\";", kdc.add(&broker).unwrap());
    let mut options = secured()
        .set("sasl.kerberos.service.name", "broker")
        .set("listener.name.brief.sasl.enabled.mechanisms", "GSSAPI")
        .set("listener.name.brief.gssapi.sasl.jaas.config", login);
    options.jvm_flags.push(format!("-Djava.security.krb5.conf={}", kdc.config()));
    let ([dc1, _], [dc2]) = (Site::secured(), Site::private_with(["dc2"], options));
    let sites @ [dc1, dc2] = &[dc1, dc2];

    let (keytab, ca) = (kdc.add(&user).unwrap(), mount.put("ca.pem", CA.0.chain_pem().unwrap()));
    let mut as_principal = |principal: &str| {
        let properties = format!(
            "bootstrap.servers={}\nsecurity.protocol=SASL_SSL\nssl.truststore.location={ca}\n\
             sasl.kerberos.service.name=broker\nsasl.jaas.config={MODULE} keyTab=\"{keytab}\" principal=\"{principal}\";",
            dc2.listener("BRIEF"),
        );
        json!({ "properties": mount.put(principal, properties) })
    };
    let pipeline =
        between([(dc1, dc1.over_sasl("SASL", plain_login()), PLAIN_USER), (dc2, as_principal(&user), &user)]);
    let pipeline =
        pipeline.with_variable("KRB5_CONFIG", &kdc.config()).with_variable("KRB5CCNAME", &kdc.path("tickets"));
    pipeline.command("validate", &[]).assert_says(&[&format!("start twinlog with KRB5_CLIENT_KTNAME={keytab}")]);

    let pipeline = pipeline.with_variable("KRB5_CLIENT_KTNAME", &keytab);
    do_the_main_job(&pipeline, sites);

    let outcome = pipeline.reaching(dc2, as_principal("another")).command("audit", &[]);
    outcome.assert_says(&["cannot use dc2", &format!("the process's ticket is for {user}@{}", Kdc::REALM)]);
}
