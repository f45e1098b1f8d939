//! TLS on OpenSSL, which librdkafka uses too, and why a handshake failed, in plain words.

use std::io;
use std::pin::Pin;
use std::time::SystemTime;

use anyhow::{Context as _, Result, anyhow, ensure};
use openssl::error::ErrorStack;
use openssl::pkey::{PKey, Private};
use openssl::ssl::{self, SslConnector, SslMethod, SslVersion};
use openssl::x509::store::X509StoreBuilder;
use openssl::x509::{X509, X509VerifyResult};
use tokio::io::BufStream;
use tokio::net::TcpStream;
use tokio_openssl::SslStream;
use twinlog_engine::pipeline::Files;

use super::settings::{Tls, optional};
use super::stores::{self, Passwords, Store};
use super::{Certificate, host_of};
use crate::error::{ClusterName, Error};
use crate::wire::Stream;

/// Without a buffer below it, OpenSSL makes a system call or two for every 16 KiB.
const BUFFER: usize = 128 << 10;

pub struct Context {
    connector: SslConnector,
    verify_hostname: bool,
    /// The client's own certificate, and then the CAs that were given.
    pub certificates: Vec<Certificate>,
    /// The same set-up, as librdkafka's settings.
    pub librdkafka: Vec<(&'static str, String)>,
}

impl Context {
    pub fn load(tls: &Tls, files: &mut Files) -> Result<Self> {
        let verify_hostname = tls.verify_hostname.unwrap_or(true);
        let algorithm = if verify_hostname { "https" } else { "none" };
        let mut librdkafka = vec![("ssl.endpoint.identification.algorithm", algorithm.to_owned())];
        let mut certificates = Vec::new();
        let mut builder = SslConnector::builder(SslMethod::tls_client())?;
        builder.set_min_proto_version(Some(SslVersion::TLS1_2))?;

        if let Some((chain, key)) = client_identity(tls, files)? {
            let refused = |errors| anyhow!("OpenSSL refuses the client certificate: {}", reason(&errors));
            builder.set_certificate(&chain[0]).and_then(|()| builder.set_private_key(&key)).map_err(refused)?;
            chain[1..].iter().try_for_each(|it| builder.add_extra_chain_cert(it.clone())).map_err(refused)?;
            librdkafka.push(("ssl.certificate.pem", pem(&chain)?));
            librdkafka.push(("ssl.key.pem", String::from_utf8(key.private_key_to_pem_pkcs8()?)?));
            certificates.push(Certificate::of("client", &chain[0]));
        }

        let password = optional("tls.ca_password", &tls.ca_password, files)?;
        ensure!(password.is_none() || tls.ca.is_some(), "there is a password for the CAs' store, but no store");
        if let Some(ca) = optional("tls.ca", &tls.ca, files)? {
            let (trusted, mut store) = (stores::trusted(&ca, password.as_deref(), files)?, X509StoreBuilder::new()?);
            trusted.iter().try_for_each(|certificate| store.add_cert(certificate.clone()))?;
            builder.set_cert_store(store.build());
            librdkafka.push(("ssl.ca.pem", pem(&trusted)?));
            certificates.extend(trusted.iter().map(|certificate| Certificate::of("ca", certificate)));
        }
        Ok(Self { connector: builder.build(), verify_hostname, certificates, librdkafka })
    }

    pub fn client_certificate(&self) -> Option<&Certificate> {
        self.certificates.first().filter(|certificate| certificate.role == "client")
    }

    /// A broker would not say why it refuses an expired certificate.
    pub fn check_expiry(&self) -> Result<()> {
        match self.client_certificate().filter(|certificate| certificate.expires < SystemTime::now()) {
            Some(Certificate { subject, expires, .. }) => {
                Err(anyhow!("the client certificate {subject} expired at {}", humantime::format_rfc3339(*expires)))
            }
            None => Ok(()),
        }
    }

    /// Shakes hands, and also gives the broker's certificate.
    pub async fn connect(
        &self,
        cluster: &ClusterName,
        address: &str,
        tcp: TcpStream,
    ) -> crate::Result<(Stream, Option<Certificate>)> {
        self.check_expiry().map_err(|error| cluster.login_failed(error))?;
        let buffered = BufStream::with_capacity(BUFFER, BUFFER, tcp);
        let ssl = self
            .connector
            .configure()
            .and_then(|it| it.verify_hostname(self.verify_hostname).into_ssl(host_of(address)));
        let mut stream =
            ssl.and_then(|ssl| SslStream::new(ssl, buffered)).map_err(|it| cluster.unusable(reason(&it)))?;
        let Err(error) = Pin::new(&mut stream).connect().await else {
            let certificate = stream.ssl().peer_certificate().map(|it| Certificate::of("broker", &it));
            return Ok((Box::new(stream), certificate));
        };
        Err(match stream.ssl().verify_result() {
            X509VerifyResult::OK => rejection(cluster, address, &error).unwrap_or_else(|| {
                let cause = error.ssl_error().map_or("the connection was closed", reason);
                cluster.unreachable(format_args!("{address}: no TLS handshake ({cause}); is it a TLS listener?"))
            }),
            fault => cluster.login_failed(format_args!("{address}: the broker's certificate {}", distrust(fault))),
        })
    }
}

/// The chain, with the key's own certificate first.
fn client_identity(tls: &Tls, files: &mut Files) -> Result<Option<(Vec<X509>, PKey<Private>)>> {
    let password = optional("tls.password", &tls.password, files)?;
    let key_password = optional("tls.key_password", &tls.key_password, files)?;
    let passwords = Passwords::with_key(password.as_deref(), key_password.as_deref());
    let Some(certificate) = optional("tls.certificate", &tls.certificate, files)? else {
        ensure!(tls.key.is_none(), "there is a client key, but no certificate");
        ensure!(password.or(key_password).is_none(), "there is a password for a client key, but no certificate");
        return Ok(None);
    };
    let name = stores::name(&certificate);
    let store = stores::open(&certificate, passwords, files);
    let Store { mut certificates, mut key } =
        store.with_context(|| format!("cannot read the client certificate in {name}"))?;
    if let Some(setting) = optional("tls.key", &tls.key, files)? {
        // What is taken for a path may be a key that has lost its first line.
        key = stores::open(&setting, passwords, files).context("cannot read the client key")?.key;
    }
    let key = key.with_context(|| format!("there is no private key for the client certificate in {name}"))?;
    let own = certificates.iter().position(|it| it.public_key().is_ok_and(|public| public.public_eq(&key)));
    certificates[..=own.with_context(|| format!("the client key matches no certificate in {name}"))?].rotate_right(1);
    Ok(Some((certificates, key)))
}

fn pem(certificates: &[X509]) -> Result<String> {
    Ok(String::from_utf8(certificates.iter().map(|it| it.to_pem()).collect::<Result<Vec<_>, _>>()?.concat())?)
}

fn distrust(fault: X509VerifyResult) -> String {
    match fault.error_string() {
        "certificate has expired" => "has expired".into(),
        "hostname mismatch" | "IP address mismatch" => "does not name this host".into(),
        why if why.contains("issuer") || why.contains("signed") => format!("is from an unknown CA ({why})"),
        why => format!("is not valid ({why})"),
    }
}

/// In TLS 1.3, a broker's verdict on the client comes after the handshake, as the failure of a read.
pub fn refusal(cluster: &ClusterName, address: &str, error: &io::Error) -> Option<Error> {
    rejection(cluster, address, error.get_ref()?.downcast_ref()?)
}

fn rejection(cluster: &ClusterName, address: &str, error: &ssl::Error) -> Option<Error> {
    let alert = reason(error.ssl_error()?).split_once("alert ")?.1;
    (alert.contains("certificate") || alert == "unknown ca").then(|| {
        cluster.login_failed(format_args!("{address} wants a client certificate from a CA that it trusts ({alert})"))
    })
}

fn reason(errors: &ErrorStack) -> &'static str {
    errors.errors().iter().rev().find_map(|error| error.reason()).unwrap_or("no reason given")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn librdkafka_checks_host_names_unless_told_not_to() {
        for (settings, algorithm) in [
            (json!({}), "https"),
            (json!({ "verify_hostname": true }), "https"),
            (json!({ "verify_hostname": false }), "none"),
        ] {
            let context = Context::load(&serde_json::from_value(settings).unwrap(), &mut Files::default()).unwrap();
            assert_eq!(context.librdkafka, [("ssl.endpoint.identification.algorithm", algorithm.to_owned())]);
        }
    }
}
