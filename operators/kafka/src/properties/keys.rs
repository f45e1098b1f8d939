//! What each client property, and each option of a JAAS module, means to twinlog.

use twinlog_engine::pipeline::nearest;

use self::Meaning::*;

#[derive(Clone, Copy)]
pub enum Meaning {
    /// Its value is that of this setting.
    Sets(&'static str),
    /// Its value is understood by the code that this names.
    Read(Reader),
    /// It is met if it has one of these values, in any case, and else cannot be.
    OneOf(&'static [&'static str]),
    NotNeeded(&'static str),
    Refused(&'static str),
}

#[derive(Clone, Copy)]
pub enum Reader {
    Protocol,
    Mechanism,
    Jaas,
    CallbackHandler,
    HostnameCheck,
    TlsVersions,
    CaLocation,
    TokenUrl,
}

const STORE_TYPES: Meaning = OneOf(&["JKS", "PKCS12", "PEM"]);
const TUNING: Meaning = NotNeeded("twinlog tunes its own clients");
const RENEWAL: Meaning = NotNeeded("twinlog times its own logins and renewals");
const KERBEROS_LIBRARY: Meaning = NotNeeded("the Kerberos library sees to it");
const NO_EXTENSIONS: Meaning = Refused("SASL extensions are not supported");
const UNSUPPORTED: Meaning = Refused("twinlog does not support this security setting");

/// The first match counts. A `*` stands for any ending.
const PROPERTIES: &[(&str, Meaning)] = &[
    ("bootstrap.servers", Sets("bootstrap")),
    ("metadata.broker.list", Sets("bootstrap")),
    ("security.protocol", Read(Reader::Protocol)),
    ("ssl.truststore.location", Sets("tls.ca")),
    ("ssl.truststore.certificates", Sets("tls.ca")),
    ("ssl.truststore.password", Sets("tls.ca_password")),
    ("ssl.truststore.type", STORE_TYPES),
    ("ssl.ca.location", Read(Reader::CaLocation)),
    ("ssl.ca.pem", Sets("tls.ca")),
    ("ssl.keystore.location", Sets("tls.certificate")),
    ("ssl.keystore.certificate.chain", Sets("tls.certificate")),
    ("ssl.keystore.key", Sets("tls.key")),
    ("ssl.keystore.password", Sets("tls.password")),
    ("ssl.keystore.type", STORE_TYPES),
    ("ssl.certificate.location", Sets("tls.certificate")),
    ("ssl.certificate.pem", Sets("tls.certificate")),
    ("ssl.key.location", Sets("tls.key")),
    ("ssl.key.pem", Sets("tls.key")),
    ("ssl.key.password", Sets("tls.key_password")),
    ("ssl.endpoint.identification.algorithm", Read(Reader::HostnameCheck)),
    ("ssl.enabled.protocols", Read(Reader::TlsVersions)),
    ("ssl.protocol", OneOf(&["TLS", "TLSv1.2", "TLSv1.3"])),
    ("ssl.keymanager.algorithm", OneOf(&["SunX509", "PKIX"])),
    ("ssl.trustmanager.algorithm", OneOf(&["PKIX", "SunX509"])),
    ("ssl.crl.location", UNSUPPORTED),
    ("ssl.client.auth", NotNeeded("only a broker reads it")),
    ("enable.ssl.certificate.verification", OneOf(&["true"])),
    ("sasl.mechanism", Read(Reader::Mechanism)),
    ("sasl.mechanisms", Read(Reader::Mechanism)),
    ("sasl.jaas.config", Read(Reader::Jaas)),
    ("sasl.username", Sets("sasl.username")),
    ("sasl.password", Sets("sasl.password")),
    ("sasl.login.callback.handler.class", Read(Reader::CallbackHandler)),
    ("sasl.client.callback.handler.class", Read(Reader::CallbackHandler)),
    ("sasl.oauthbearer.token.endpoint.url", Read(Reader::TokenUrl)),
    ("sasl.oauthbearer.client.id", Sets("sasl.client_id")),
    ("sasl.oauthbearer.client.secret", Sets("sasl.client_secret")),
    ("sasl.oauthbearer.client.credentials.client.id", Sets("sasl.client_id")),
    ("sasl.oauthbearer.client.credentials.client.secret", Sets("sasl.client_secret")),
    ("sasl.oauthbearer.scope", Sets("sasl.scope")),
    ("sasl.oauthbearer.method", OneOf(&["oidc"])),
    ("sasl.oauthbearer.grant.type", OneOf(&["client_credentials"])),
    ("sasl.oauthbearer.header.urlencode", OneOf(&["false"])),
    ("sasl.oauthbearer.extensions", NO_EXTENSIONS),
    ("sasl.kerberos.service.name", Sets("sasl.service")),
    ("sasl.kerberos.principal", Sets("sasl.principal")),
    ("sasl.kerberos.keytab", Sets("sasl.keytab")),
    ("sasl.kerberos.min.time.before.relogin", RENEWAL),
    ("sasl.kerberos.ticket.renew.*", RENEWAL),
    ("https.ca.location", Sets("sasl.token_ca")),
    ("https.ca.pem", Sets("sasl.token_ca")),
    ("sasl.login.refresh.*", RENEWAL),
    ("sasl.login.retry.*", RENEWAL),
    ("sasl.login.connect.timeout.ms", RENEWAL),
    ("sasl.login.read.timeout.ms", RENEWAL),
    ("config.providers*", NotNeeded("`${env:NAME}` and `${file:PATH:KEY}` always work")),
    ("client.id", NotNeeded("the client id is always `twinlog`")),
    ("group.*", NotNeeded("twinlog names its own groups")),
    ("schema.registry.*", NotNeeded("records are copied as they are")),
    ("basic.auth.*", NotNeeded("it is for a schema registry")),
    ("bearer.auth.*", NotNeeded("it is for a schema registry")),
];

const TUNING_KEYS: &str = "acks allow.auto.create.topics api.version.* auto.commit.* auto.offset.reset batch.* \
    buffer.memory check.crcs client.dns.lookup client.rack compression.* connections.max.idle.ms debug \
    default.api.timeout.ms delivery.timeout.ms enable.auto.* enable.idempotence fetch.* heartbeat.interval.ms \
    isolation.level key.deserializer key.serializer linger.ms max.block.ms max.in.flight* max.partition.fetch.bytes \
    max.poll.* max.request.size message.* metadata.max.* partition.assignment.strategy partitioner* queue.buffering.* \
    receive.buffer.bytes reconnect.* request.* retries retry.backoff.* send.buffer.bytes session.timeout.ms socket.* \
    value.deserializer value.serializer";

/// Those of Kafka's own login modules, and of Strimzi's OAuth handler.
const JAAS_OPTIONS: &[(&str, Meaning)] = &[
    ("username", Sets("sasl.username")),
    ("password", Sets("sasl.password")),
    ("tokenauth", OneOf(&["false"])),
    ("serviceName", Sets("sasl.service")),
    ("principal", Sets("sasl.principal")),
    ("keyTab", Sets("sasl.keytab")),
    ("useKeyTab", KERBEROS_LIBRARY),
    ("useTicketCache", KERBEROS_LIBRARY),
    ("storeKey", KERBEROS_LIBRARY),
    ("renewTGT", KERBEROS_LIBRARY),
    ("renewTicket", KERBEROS_LIBRARY),
    ("refreshKrb5Config", KERBEROS_LIBRARY),
    ("doNotPrompt", KERBEROS_LIBRARY),
    ("debug", KERBEROS_LIBRARY),
    ("clientId", Sets("sasl.client_id")),
    ("clientSecret", Sets("sasl.client_secret")),
    ("scope", Sets("sasl.scope")),
    ("extension_*", NO_EXTENSIONS),
    ("ssl.truststore.location", Sets("sasl.token_ca")),
    ("ssl.truststore.password", Sets("sasl.token_ca_password")),
    ("ssl.truststore.type", STORE_TYPES),
    ("oauth.token.endpoint.uri", Sets("sasl.token_url")),
    ("oauth.client.id", Sets("sasl.client_id")),
    ("oauth.client.secret", Sets("sasl.client_secret")),
    ("oauth.scope", Sets("sasl.scope")),
    ("oauth.access.token.location", Sets("sasl.token_file")),
    ("oauth.ssl.truststore.location", Sets("sasl.token_ca")),
    ("oauth.ssl.truststore.password", Sets("sasl.token_ca_password")),
    ("oauth.ssl.truststore.type", STORE_TYPES),
];

/// `None` for a key that is unknown, and plainly not about security.
pub fn of_property(key: &str) -> Option<Meaning> {
    let is_about_security = || {
        key.to_lowercase().split(['.', '_', '-']).any(|word| ["ssl", "sasl", "security", "tls", "jaas"].contains(&word))
    };
    look_up(PROPERTIES, key)
        .or_else(|| TUNING_KEYS.split(' ').any(|pattern| matches(pattern, key)).then_some(TUNING))
        .or_else(|| (is_about_security() || meant(key).is_some()).then_some(UNSUPPORTED))
}

pub fn of_jaas_option(key: &str) -> Meaning {
    look_up(JAAS_OPTIONS, key).unwrap_or(UNSUPPORTED)
}

/// The key that an unknown one is probably a slip for.
pub fn meant(key: &str) -> Option<&'static str> {
    let needed = PROPERTIES.iter().filter(|(_, meaning)| !matches!(meaning, NotNeeded(_)));
    nearest(key, needed.map(|(known, _)| *known)).filter(|_| look_up(PROPERTIES, key).is_none())
}

fn look_up(table: &[(&str, Meaning)], key: &str) -> Option<Meaning> {
    table.iter().find(|(pattern, _)| matches(pattern, key)).map(|&(_, meaning)| meaning)
}

fn matches(pattern: &str, key: &str) -> bool {
    pattern.strip_suffix('*').map_or(pattern == key, |start| key.starts_with(start))
}
