//! A cluster's `tls` and `authentication`, as the keys of a Java client. What lies in a Secret comes by a variable.

use anyhow::Result;
use serde_json::json;

use crate::import::account::{Fate, Setting};
use crate::import::connector::Settings;
use crate::import::fields::Fields;

pub fn keys(cluster: &mut Fields) -> Result<Settings> {
    let mut keys = Settings::new();
    let mut protocol = None;
    if let Some(mut tls) = cluster.map("tls").map(Fields::about_security) {
        protocol = Some(mapped(tls.whole()).implies("SSL"));
        keys.extend(bundle(tls.list("trustedCertificates"))?.map(|all| ("ssl.truststore.certificates".into(), all)));
    }
    if let Some(mut authentication) = cluster.map("authentication").map(Fields::about_security) {
        let kind = authentication.required("type")?;
        if authenticate(&kind, &mut authentication, &mut keys)? {
            protocol = Some(kind.implies(if protocol.is_some() { "SASL_SSL" } else { "SASL_PLAINTEXT" }));
        }
    }
    keys.extend(protocol.map(|protocol| ("security.protocol".into(), protocol)));
    Ok(keys)
}

/// Returns whether it is by SASL.
fn authenticate(kind: &Setting, fields: &mut Fields, keys: &mut Settings) -> Result<bool> {
    let (mechanism, module, options) = match kind.value.as_str() {
        "tls" => {
            let mut pair = fields.required_map("certificateAndKey")?;
            keys.insert("ssl.keystore.certificate.chain".into(), in_secret(&mut pair, "certificate")?);
            keys.insert("ssl.keystore.key".into(), in_secret(&mut pair, "key")?);
            kind.mark(Fate::Mapped, "clusters");
            return Ok(false);
        }
        "custom" => {
            kind.mark(Fate::Mapped, "clusters");
            keys.extend(fields.config());
            return Ok(fields.text("sasl").is_some_and(|sasl| mapped(sasl).value == "true"));
        }
        "plain" => ("PLAIN", "PlainLoginModule", password(fields)?),
        "scram-sha-256" => ("SCRAM-SHA-256", "ScramLoginModule", password(fields)?),
        "scram-sha-512" => ("SCRAM-SHA-512", "ScramLoginModule", password(fields)?),
        "oauth" => ("OAUTHBEARER", "OAuthBearerLoginModule", oauth(fields, keys)?),
        _ => {
            kind.mark(Fate::Unsupported, "twinlog knows tls, plain, scram-sha-256, scram-sha-512, oauth and custom");
            return Ok(false);
        }
    };
    let options: String =
        options.into_iter().map(|(name, it)| format!(" {name}={}", json!(mapped(it).value))).collect();
    keys.insert("sasl.mechanism".into(), kind.implies(mechanism));
    keys.insert("sasl.jaas.config".into(), kind.implies(format!("{module} required{options};")));
    Ok(true)
}

type JaasOptions = Vec<(&'static str, Setting)>;

fn password(fields: &mut Fields) -> Result<JaasOptions> {
    let password = in_secret(&mut fields.required_map("passwordSecret")?, "password")?;
    Ok(vec![("username", fields.required("username")?), ("password", password)])
}

fn oauth(fields: &mut Fields, keys: &mut Settings) -> Result<JaasOptions> {
    const PLAIN: [(&str, &str); 4] = [
        ("tokenEndpointUri", "oauth.token.endpoint.uri"),
        ("clientId", "oauth.client.id"),
        ("scope", "oauth.scope"),
        ("accessTokenLocation", "oauth.access.token.location"),
    ];
    const TIMING: [&str; 8] = [
        "connectTimeoutSeconds",
        "readTimeoutSeconds",
        "httpRetries",
        "httpRetryPauseMs",
        "maxTokenExpirySeconds",
        "accessTokenIsJwt",
        "enableMetrics",
        "includeAcceptHeader",
    ];
    let mut options: JaasOptions =
        PLAIN.iter().filter_map(|&(field, name)| Some((name, fields.text(field)?))).collect();
    if let Some(mut secret) = fields.map("clientSecret") {
        options.push(("oauth.client.secret", in_secret(&mut secret, "key")?));
    }
    keys.extend(bundle(fields.list("tlsTrustedCertificates"))?.map(|all| ("https.ca.pem".into(), all)));
    match fields.text("disableTlsHostnameVerification") {
        Some(off) if off.value == "true" => off.mark(Fate::Unsupported, "the issuer's host name is always verified"),
        other => drop(other.map(mapped)),
    }
    fields.dismiss(&TIMING, "twinlog times its own logins and renewals");
    Ok(options)
}

/// The PEM text of all the certificates in a list.
fn bundle(sources: Vec<Fields>) -> Result<Option<Setting>> {
    let reference = |mut source: Fields| {
        let field = if source.has("pattern") { "pattern" } else { "certificate" };
        in_secret(&mut source, field)
    };
    let all = sources.into_iter().map(reference).collect::<Result<Vec<_>>>()?;
    let text = all.iter().map(|it| it.value.as_str()).collect::<Vec<_>>().join("\n");
    Ok(all.first().map(|first| first.implies(text)))
}

/// A reference to the entry of a Secret that `field` names.
fn in_secret(source: &mut Fields, field: &'static str) -> Result<Setting> {
    let (secret, entry) = (mapped(source.required("secretName")?), mapped(source.required(field)?));
    let name = format!("SECRET_{}_{}", secret.value, entry.value).to_uppercase();
    let name = name.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
    source
        .input
        .account
        .needs_variable(&name, format!("the text of `{}` in the Secret `{}`", entry.value, secret.value));
    Ok(entry.implies(format!("${{{name}}}")))
}

fn mapped(setting: Setting) -> Setting {
    setting.mark(Fate::Mapped, "clusters");
    setting
}
