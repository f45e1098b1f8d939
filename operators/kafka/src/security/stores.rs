//! Reads certificates and keys from PEM, DER, PKCS12 and JKS, telling the format from the content.

use std::path::Path;
use std::sync::LazyLock;

use anyhow::{Context, Result, anyhow, bail, ensure};
use jks::{KeyStore, KeyStoreError};
use openssl::pkcs12::Pkcs12;
use openssl::pkey::{PKey, Private};
use openssl::provider::Provider;
use openssl::x509::X509;
use regex::{Captures, Regex};
use twinlog_engine::pipeline::Files;

const PEM_START: &str = "-----BEGIN ";
const JKS_START: [u8; 4] = [0xFE, 0xED, 0xFE, 0xED];

#[derive(Default)]
pub struct Store {
    /// With a key, its own certificate is the first.
    pub certificates: Vec<X509>,
    pub key: Option<PKey<Private>>,
}

/// What opens a store.
#[derive(Clone, Copy)]
pub struct Passwords<'a> {
    store: Option<&'a str>,
    /// `None` leaves the key unread.
    key: Option<&'a str>,
}

impl<'a> Passwords<'a> {
    pub fn with_key(store: Option<&'a str>, key: Option<&'a str>) -> Self {
        Self { store, key: Some(key.or(store).unwrap_or_default()) }
    }
}

/// Whether a setting holds PEM text, and not a path.
pub fn is_inline(setting: &str) -> bool {
    setting.contains(PEM_START)
}

/// The certificates of a trust store, of which there must be one.
pub fn trusted(setting: &str, password: Option<&str>, files: &mut Files) -> Result<Vec<X509>> {
    let store = open(setting, Passwords { store: password, key: None }, files);
    let store = store.with_context(|| format!("cannot read the CAs in {}", name(setting)))?;
    ensure!(!store.certificates.is_empty(), "there is no CA certificate in {}", name(setting));
    Ok(store.certificates)
}

/// How an error speaks of a setting. What is taken for a path may be a key in base64, which is longer than most.
pub fn name(setting: &str) -> &str {
    const LONGEST_PATH: usize = 150;
    match setting {
        _ if is_inline(setting) => "the PEM text",
        _ if setting.len() > LONGEST_PATH && !Path::new(setting).exists() => {
            "a value that is neither PEM text nor a file"
        }
        path => path,
    }
}

pub fn open(setting: &str, passwords: Passwords, files: &mut Files) -> Result<Store> {
    let bytes = if is_inline(setting) { with_line_breaks(setting).into() } else { files.read(setting)? };
    if bytes.starts_with(&JKS_START) {
        jks(&bytes, passwords)
    } else if let Ok(store) = Pkcs12::from_der(&bytes) {
        pkcs12(&store, passwords)
    } else if let Ok(certificate) = X509::from_der(&bytes) {
        Ok(Store { certificates: vec![certificate], key: None })
    } else {
        pem(&String::from_utf8_lossy(&bytes), passwords)
    }
}

/// A properties file joins the lines of a PEM text, and OpenSSL needs them apart.
fn with_line_breaks(pem: &str) -> String {
    static BLOCK: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"\s*(-----BEGIN [^-]+-----)([^-]*)(-----END [^-]+-----)").expect("a valid expression")
    });
    let rewrap = |block: &Captures| {
        let letters: Vec<_> = block[2].split_whitespace().flat_map(str::chars).collect();
        let lines: Vec<_> = letters.chunks(64).map(String::from_iter).collect();
        format!("{}\n{}\n{}\n", &block[1], lines.join("\n"), &block[3])
    };
    BLOCK.replace_all(pem, rewrap).into()
}

fn pem(text: &str, passwords: Passwords) -> Result<Store> {
    ensure!(is_inline(text), "it is not PEM, DER, PKCS12 or JKS");
    let certificates = X509::stack_from_pem(text.as_bytes()).ok().context("a certificate in it is damaged")?;
    let read_key = |password: &str| {
        let fault = match password {
            _ if !text.contains("ENCRYPTED") => "the key is damaged",
            "" => "the key is encrypted, and no password is given",
            _ => "the key's password is wrong",
        };
        PKey::private_key_from_pem_passphrase(text.as_bytes(), password.as_bytes()).ok().context(fault)
    };
    let key = passwords.key.filter(|_| text.contains("PRIVATE KEY-----")).map(read_key).transpose()?;
    Ok(Store { certificates, key })
}

fn pkcs12(store: &Pkcs12, passwords: Passwords) -> Result<Store> {
    // Java 8 and OpenSSL 1 encrypt stores with RC2, which OpenSSL 3 has only in this provider.
    static LEGACY: LazyLock<Option<Provider>> = LazyLock::new(|| Provider::try_load(None, "legacy", true).ok());
    LazyLock::force(&LEGACY);
    let parsed = store.parse2(passwords.store.unwrap_or_default()).map_err(|errors| {
        match errors.errors().iter().filter_map(|error| error.reason()).next_back() {
            _ if passwords.store.is_none() => anyhow!("the store needs a password"),
            Some("mac verify failure") => anyhow!("the store's password is wrong"),
            reason => anyhow!("OpenSSL cannot open the store: {}", reason.unwrap_or("no reason given")),
        }
    })?;
    let certificates = parsed.cert.into_iter().chain(parsed.ca.into_iter().flatten()).collect();
    Ok(Store { certificates, key: parsed.pkey })
}

fn jks(bytes: &[u8], passwords: Passwords) -> Result<Store> {
    // The crate widens each byte to one of Java's characters.
    let latin1 = |password: &str| password.chars().map(|c| c as u8).collect::<Vec<_>>();
    let mut store = KeyStore::new();
    match store.load(bytes, &latin1(passwords.store.unwrap_or_default())) {
        // As in Java, the password only guards against changes, and may be left out.
        Err(KeyStoreError::InvalidDigest) => ensure!(passwords.store.is_none(), "the store's password is wrong"),
        loaded => loaded.context("the store is damaged")?,
    }
    let mut aliases = store.aliases();
    aliases.sort();
    let (keys, trusted): (Vec<_>, Vec<_>) = aliases.into_iter().partition(|it| store.is_private_key_entry(it));
    let (mut chain, mut key) = (Vec::new(), None);
    match (passwords.key, &keys[..]) {
        (Some(password), [alias]) => {
            let entry = store.get_private_key_entry(alias, &latin1(password));
            let entry = entry.ok().context("the key's password is wrong")?;
            key = Some(PKey::private_key_from_der(&entry.private_key).ok().context("the key is damaged")?);
            chain = entry.certificate_chain;
        }
        (Some(_), [_, _, ..]) => bail!("it holds several keys ({}); keep the one to use", keys.join(", ")),
        _ => {
            for alias in &trusted {
                chain.push(store.get_trusted_certificate_entry(alias)?.certificate);
            }
            for alias in &keys {
                chain.extend(store.get_private_key_entry_certificate_chain(alias)?);
            }
        }
    }
    let certificates = chain.iter().map(|it| X509::from_der(&it.content).ok()).collect::<Option<_>>();
    Ok(Store { certificates: certificates.context("a certificate in it is damaged")?, key })
}
