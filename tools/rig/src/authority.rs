//! Certificates made on the spot, so that none is kept in the repository or ever grows old.

use std::net::IpAddr;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use anyhow::Result;
use openssl::asn1::Asn1Time;
use openssl::bn::{BigNum, MsbOption};
use openssl::ec::{EcGroup, EcKey};
use openssl::hash::MessageDigest;
use openssl::nid::Nid;
use openssl::pkey::{PKey, Private};
use openssl::x509::extension::{BasicConstraints, SubjectAlternativeName};
use openssl::x509::{X509, X509Name};

const DAY: Duration = Duration::from_secs(86_400);

/// A CA.
pub struct Authority(pub Issued);

/// A key and its certificate, whose subject is `CN=NAME,O=twinlog`.
pub struct Issued {
    /// Its own certificate, and then those of its CAs.
    pub chain: Vec<X509>,
    /// An elliptic-curve key, which is quick to make.
    pub key: PKey<Private>,
}

impl Authority {
    /// A root.
    pub fn new(name: &str) -> Result<Self> {
        Issued::new(name, None, true, SystemTime::now() + 100 * DAY).map(Self)
    }

    /// A CA below this one.
    pub fn intermediate(&self, name: &str) -> Result<Self> {
        Issued::new(name, Some(&self.0), true, SystemTime::now() + 100 * DAY).map(Self)
    }

    /// A certificate for a user, a host name or an IP address.
    pub fn issue(&self, name: &str) -> Result<Issued> {
        self.issue_until(name, SystemTime::now() + 100 * DAY)
    }

    /// One that expires at a given time, which may have passed.
    pub fn issue_until(&self, name: &str, expires: SystemTime) -> Result<Issued> {
        Issued::new(name, Some(&self.0), false, expires)
    }
}

impl Issued {
    fn new(name: &str, issuer: Option<&Self>, is_authority: bool, expires: SystemTime) -> Result<Self> {
        let key = PKey::from_ec_key(EcKey::generate(&*EcGroup::from_curve_name(Nid::X9_62_PRIME256V1)?)?)?;
        let mut subject = X509Name::builder()?;
        subject.append_entry_by_nid(Nid::ORGANIZATIONNAME, "twinlog")?;
        subject.append_entry_by_nid(Nid::COMMONNAME, name)?;
        let subject = subject.build();
        let mut serial = BigNum::new()?;
        serial.rand(64, MsbOption::MAYBE_ZERO, false)?;

        let mut builder = X509::builder()?;
        builder.set_version(2)?;
        builder.set_serial_number(&*serial.to_asn1_integer()?)?;
        builder.set_subject_name(&subject)?;
        builder.set_issuer_name(issuer.map_or(&subject, |issuer| issuer.chain[0].subject_name()))?;
        builder.set_not_before(&*asn1(SystemTime::now() - DAY)?)?;
        builder.set_not_after(&*asn1(expires)?)?;
        builder.set_pubkey(&key)?;
        let mut names = SubjectAlternativeName::new();
        builder.append_extension(match (is_authority, name.parse::<IpAddr>()) {
            (true, _) => BasicConstraints::new().critical().ca().build()?,
            (false, Ok(_)) => names.ip(name).build(&builder.x509v3_context(None, None))?,
            (false, Err(_)) => names.dns(name).build(&builder.x509v3_context(None, None))?,
        })?;
        builder.sign(issuer.map_or(&key, |issuer| &issuer.key), MessageDigest::sha256())?;
        let chain = [builder.build()].into_iter().chain(issuer.into_iter().flat_map(|it| it.chain.clone())).collect();
        Ok(Self { chain, key })
    }

    /// The chain in PEM.
    pub fn chain_pem(&self) -> Result<String> {
        self.chain.iter().map(|certificate| Ok(String::from_utf8(certificate.to_pem()?)?)).collect()
    }

    /// The key in PEM, unencrypted.
    pub fn key_pem(&self) -> Result<String> {
        Ok(String::from_utf8(self.key.private_key_to_pem_pkcs8()?)?)
    }
}

fn asn1(time: SystemTime) -> Result<Asn1Time> {
    Ok(Asn1Time::from_unix(time.duration_since(UNIX_EPOCH)?.as_secs().try_into()?)?)
}

impl crate::Options {
    /// Makes the TLS listeners present `certificate`. `listener` narrows that to one of them.
    pub fn present(self, listener: Option<&str>, certificate: &Issued) -> Result<Self> {
        let prefix = listener.map(|name| format!("listener.name.{}.", name.to_lowercase())).unwrap_or_default();
        Ok(self
            .set(&format!("{prefix}ssl.keystore.type"), "PEM")
            .set(&format!("{prefix}ssl.keystore.key"), certificate.key_pem()?.replace('\n', r"\n"))
            .set(&format!("{prefix}ssl.keystore.certificate.chain"), certificate.chain_pem()?.replace('\n', r"\n")))
    }
}
