//! Users and their rights on a secured site.

use kafka_protocol::messages::alter_user_scram_credentials_request::ScramCredentialUpsertion;
use kafka_protocol::messages::create_acls_request::AclCreation;
use kafka_protocol::messages::{AlterUserScramCredentialsRequest, CreateAclsRequest};
use openssl::hash::MessageDigest;
use serde_json::{Value, json};

use super::{Site, scoped};

// Kafka's codes.
const TOPIC: i8 = 2;
const GROUP: i8 = 3;
const LITERAL: i8 = 3;
const PREFIXED: i8 = 4;
const ALLOW: i8 = 3;
const READ: i8 = 3;
const WRITE: i8 = 4;
const CREATE: i8 = 5;
const ALTER: i8 = 7;
const DESCRIBE: i8 = 8;
const DESCRIBE_CONFIGS: i8 = 10;
const ALTER_CONFIGS: i8 = 11;

/// A kind of resource, its name or prefix, and the operations on it.
type Right<'a> = (i8, i8, &'a str, &'a [i8]);

impl Site {
    /// Gives a user what docs/check.md lists for a source, on the calling test's topics and groups.
    pub fn grant_source(&self, user: &str) {
        let own = scoped("");
        self.grant(
            user,
            &[
                (TOPIC, PREFIXED, &own, &[READ, DESCRIBE_CONFIGS]),
                (GROUP, PREFIXED, &own, &[DESCRIBE]),
                (GROUP, PREFIXED, "twinlog.", &[READ]),
            ],
        );
    }

    /// The same for a target. That covers a source's rights.
    pub fn grant_target(&self, user: &str) {
        let own = scoped("");
        self.grant(
            user,
            &[
                (TOPIC, PREFIXED, &own, &[READ, WRITE, DESCRIBE_CONFIGS, CREATE, ALTER, ALTER_CONFIGS]),
                (GROUP, PREFIXED, &own, &[READ]),
                (TOPIC, LITERAL, "__twinlog_state", &[READ, WRITE, DESCRIBE_CONFIGS, CREATE]),
                (GROUP, PREFIXED, "twinlog.", &[READ]),
            ],
        );
    }

    fn grant(&self, user: &str, rights: &[Right]) {
        let acls = rights.iter().flat_map(|&(kind, pattern, name, operations)| {
            let acl = AclCreation::default()
                .with_resource_type(kind)
                .with_resource_pattern_type(pattern)
                .with_resource_name(name.to_owned().into())
                .with_principal(format!("User:{user}").into())
                .with_host("*".into())
                .with_permission_type(ALLOW);
            operations.iter().map(move |&operation| acl.clone().with_operation(operation))
        });
        let answer = self.client.call(&CreateAclsRequest::default().with_creations(acls.collect()), 2).unwrap();
        assert!(answer.results.iter().all(|result| result.error_code == 0), "{answer:?}");
        self.await_changes();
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
        self.await_changes();
        json!({ "mechanism": format!("SCRAM-SHA-{bits}"), "username": user, "password": password })
    }

    /// A broker applies changes in order, so it has the earlier ones once it shows a new topic.
    fn await_changes(&self) {
        self.topic_named(&format!("marker-{}", fastrand::u64(..))).create(1, &[]);
    }
}
