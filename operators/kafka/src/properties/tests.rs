use super::*;

fn translated(text: &str) -> Translation {
    translate(parse(text.as_bytes()).unwrap().iter().map(|it| (&*it.key, &*it.value)))
}

fn settings(text: &str) -> Value {
    let translation = translated(text);
    assert!(translation.fates.iter().all(|(_, fate)| *fate == Fate::Honoured), "{:?}", translation.fates);
    translation.to_json(|_, value, _| value.into())
}

const SCRAM: &str = "security.protocol=SASL_SSL\nsasl.mechanism=SCRAM-SHA-512\n";

#[test]
fn each_spelling_of_a_login_reads_alike() {
    let sasl = json!({ "mechanism": "SCRAM-SHA-512", "username": "al", "password": r#"a"b\c; ='"# });
    for login in [
        r#"sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required username="al" password="a\\"b\\\\c; ='";"#,
        "sasl.jaas.config : x.ScramLoginModule REQUIRED \\  \r\n  username = al \\\r\n  password='a\"b\\\\\\\\c; =\\\\'' \\",
        "sasl.username al  \nsasl.password=old\nsasl.password = a\"b\\c; =' ",
    ] {
        assert_eq!(settings(&format!("\u{feff}{SCRAM}{login}")), json!({ "tls": {}, "sasl": sasl }), "{login}");
    }
}

#[test]
fn a_backslash_in_librdkafkas_password_is_no_escape() {
    for password in [r"abc\", r"ab\user"] {
        let read = settings(&format!("{SCRAM}sasl.password={password}\nsasl.username=al"));
        assert_eq!((&read["sasl"]["password"], &read["sasl"]["username"]), (&json!(password), &json!("al")));
    }
}

#[test]
fn an_empty_algorithm_turns_off_the_check_of_host_names() {
    for (algorithm, tls) in [("", json!({ "verify_hostname": false })), ("HTTPS", json!({}))] {
        let text = format!("security.protocol=ssl\nssl.endpoint.identification.algorithm={algorithm}");
        assert_eq!(settings(&text), json!({ "tls": tls }));
    }
}

#[test]
fn oauth_is_read_in_kafkas_and_strimzis_words() {
    let head = "security.protocol=SASL_PLAINTEXT\nsasl.mechanism=OAUTHBEARER\n";
    let url = "sasl.oauthbearer.token.endpoint.url";
    let sasl =
        json!({ "mechanism": "OAUTHBEARER", "token_url": "https://i/t", "client_id": "a", "client_secret": "b" });
    for rest in [
        format!("{url}=https://i/t\nsasl.jaas.config=OAuthBearerLoginModule required clientId='a' clientSecret='b';"),
        format!(
            "{url}=https://i/t\nsasl.oauthbearer.method=oidc\nsasl.oauthbearer.client.id=a\nsasl.oauthbearer.client.secret=b"
        ),
        "sasl.jaas.config=OAuthBearerLoginModule required oauth.token.endpoint.uri='https://i/t' oauth.client.id='a' \
         oauth.client.secret='b';"
            .into(),
    ] {
        assert_eq!(settings(&format!("{head}{rest}")), json!({ "sasl": sasl }), "{rest}");
    }
    assert_eq!(settings(&format!("{head}{url}=file:///run/token"))["sasl"]["token_file"], "/run/token");
}

#[test]
fn kerberos_is_the_default_and_iam_has_two_spellings() {
    let kerberos =
        "security.protocol=SASL_PLAINTEXT\nsasl.jaas.config=Krb5LoginModule required useKeyTab=true keyTab='/k';";
    assert_eq!(settings(kerberos), json!({ "sasl": { "mechanism": "GSSAPI", "keytab": "/k" } }));
    for (mechanism, module, handler) in [
        ("AWS_MSK_IAM", "IAMLoginModule", "client.callback.handler.class=iam.IAMClientCallbackHandler"),
        (
            "OAUTHBEARER",
            "OAuthBearerLoginModule",
            "login.callback.handler.class=iam.IAMOAuthBearerLoginCallbackHandler",
        ),
    ] {
        let text = format!(
            "sasl.{handler}\nsecurity.protocol=SASL_SSL\nsasl.mechanism={mechanism}\nsasl.jaas.config={module} required;"
        );
        assert_eq!(
            settings(&text),
            json!({ "tls": {}, "sasl": { "mechanism": "AWS_MSK_IAM", "default_chain": true } })
        );
    }
}

#[test]
fn a_security_key_is_never_ignored() {
    for (text, reason) in [
        ("ssl.truststore.location=/t.jks".into(), "`security.protocol` is PLAINTEXT"),
        ("ssl.protocol=TLSv1.3".into(), "`security.protocol` is PLAINTEXT"),
        ("security.protocol=".into(), "supports only PLAINTEXT, SSL"),
        ("security.protocol=\"SSL\"".into(), "quotes are part of a value"),
        ("secuirty.protocol=SSL".into(), "did you mean `security.protocol`?"),
        (format!("{SCRAM}ssl.crl.location=/crl"), "does not support"),
        (format!("{SCRAM}producer.ssl.key.password=x"), "does not support"),
        (format!("{SCRAM}ssl.enabled.protocols=TLSv1.3"), "always offers"),
        (format!("{SCRAM}enable.ssl.certificate.verification=false"), "only true"),
        (format!("{SCRAM}ssl.keystore.type=PKCS11"), "only JKS"),
        (format!("{SCRAM}sasl.login.callback.handler.class=com.example.Vault"), "Java class"),
        (format!("{SCRAM}sasl.jaas.config=ScramLoginModule required tokenauth=true;"), "option `tokenauth`"),
        (format!("{SCRAM}sasl.jaas.config=ScramLoginModule required password=\"a;"), "not of the form"),
        (format!("{SCRAM}ssl.ca.location=/a\nssl.truststore.location=/b"), "contradicts `ssl.ca.location`"),
    ] {
        let fate = translated(&text).fates.pop().unwrap().1;
        assert!(matches!(&fate, Fate::Refused(why) if why.contains(reason)), "{text}: {fate:?}");
    }
}

#[test]
fn other_keys_are_accounted_for() {
    let fates = translated("acks=all\nschema.registry.ssl.truststore.location=/t\nmy.app.colour=red").fates;
    assert!(matches!(fates[..], [(_, Fate::NotNeeded(_)), (_, Fate::NotNeeded(_)), (_, Fate::Unknown)]), "{fates:?}");
}

#[test]
fn secrets_are_replaced_by_variables_and_references_stay() {
    let rest = "sasl.jaas.config=ScramLoginModule required username='al' password='hush';\n\
                ssl.keystore.key=hush\nssl.key.password=${file:/run/s:key}\nssl.truststore.password=${PW:-hush}";
    let (cluster, hidden) = translated(&format!("{SCRAM}{rest}")).cluster("us-east");
    let tls = json!({ "ca_password": "${US_EAST_TLS_CA_PASSWORD}", "key": "${US_EAST_TLS_KEY}", "key_password": "${file:/run/s:key}" });
    let sasl = json!({ "mechanism": "SCRAM-SHA-512", "username": "al", "password": "${US_EAST_SASL_PASSWORD}" });
    assert_eq!(cluster, json!({ "tls": tls, "sasl": sasl }));
    assert_eq!(hidden[0], Hidden { variable: "US_EAST_SASL_PASSWORD".into(), key: "sasl.jaas.config".into() });
}
