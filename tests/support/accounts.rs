//! Users and their rights on a secured site.

use kafka_protocol::messages::AlterUserScramCredentialsRequest;
use kafka_protocol::messages::alter_user_scram_credentials_request::ScramCredentialUpsertion;
use openssl::hash::MessageDigest;
use serde_json::{Value, json};

use super::Right::*;
use super::{Acl, Site};

impl Site {
    /// Gives a user what docs/check.md lists for a source, on the calling test's topics and groups.
    pub fn grant_source(&self, user: &str) {
        self.add_acls(&[Read, DescribeConfigs].map(|right| Acl::on_topic("*", user, right)));
        self.add_acls(&[Acl::on_group("*", user, Describe), Acl::on_group("twinlog.*", user, Read).unscoped()]);
    }

    /// The same for a target. That covers a source's rights.
    pub fn grant_target(&self, user: &str) {
        self.add_acls(
            &[Read, Write, DescribeConfigs, Create, Alter, AlterConfigs].map(|it| Acl::on_topic("*", user, it)),
        );
        let on_state = |right| Acl::on_topic("__twinlog_state", user, right).unscoped();
        self.add_acls(&[Read, Write, DescribeConfigs, Create].map(on_state));
        self.add_acls(&[Acl::on_group("*", user, Read), Acl::on_group("twinlog.*", user, Read).unscoped()]);
    }

    /// Creates a user of SCRAM-SHA-256 or -512, or changes its password. Gives the `sasl` settings.
    pub fn scram_user(&self, bits: usize, user: &str, password: &str) -> Value {
        const ITERATIONS: i32 = 4096;
        let (code, digest) = if bits == 256 { (1, MessageDigest::sha256()) } else { (2, MessageDigest::sha512()) };
        let mut salted = vec![0; digest.size()];
        openssl::pkcs5::pbkdf2_hmac(password.as_bytes(), b"salt", ITERATIONS as usize, digest, &mut salted).unwrap();
        let user_entry = ScramCredentialUpsertion::default()
            .with_name(user.to_owned().into())
            .with_mechanism(code)
            .with_iterations(ITERATIONS)
            .with_salt("salt".into())
            .with_salted_password(salted.into());
        let request = AlterUserScramCredentialsRequest::default().with_upsertions(vec![user_entry]);
        let answer = self.client.call(&request, 0).unwrap();
        assert_eq!(answer.results[0].error_code, 0, "{answer:?}");
        // A broker applies changes in order, so it has this one once it shows a later topic.
        self.topic_named(&format!("marker-{}", fastrand::u64(..))).create(1, &[]);
        json!({ "mechanism": format!("SCRAM-SHA-{bits}"), "username": user, "password": password })
    }
}
