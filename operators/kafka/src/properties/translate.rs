//! Applies the meaning of each key, and then checks them against `security.protocol`.

use anyhow::{Context, Result, anyhow, bail, ensure};
use twinlog_engine::pipeline::{Files, Template};

use super::keys::{self, Meaning, Reader};
use super::{Fate, Translation, jaas};
use crate::security::Mechanism;

const PROTOCOLS: [&str; 4] = ["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"];
const MODULES: [&str; 5] =
    ["PlainLoginModule", "ScramLoginModule", "OAuthBearerLoginModule", "Krb5LoginModule", "IAMLoginModule"];
/// Classes that do what twinlog does anyway.
const HANDLERS: [&str; 2] = ["OAuthBearerLoginCallbackHandler", "JaasClientOauthLoginCallbackHandler"];
const IAM_HANDLERS: [&str; 2] = ["IAMClientCallbackHandler", "IAMOAuthBearerLoginCallbackHandler"];

pub fn all<'a>(properties: impl IntoIterator<Item = (&'a str, &'a str)>, files: &mut Files) -> Translation {
    let mut translator = Translator { done: Translation::default(), files, key: "", protocol: None, is_iam: false };
    for (key, value) in properties {
        translator.key = key;
        let fate = keys::of_property(key).map_or(Ok(Fate::Unknown), |meaning| translator.apply(meaning, value.trim()));
        let fate = fate.unwrap_or_else(|reason| match keys::meant(key) {
            Some(meant) => Fate::Refused(format!("did you mean `{meant}`?")),
            None if value.starts_with(['"', '\'']) => Fate::Refused(format!("{reason:#}; quotes are part of a value")),
            None => Fate::Refused(format!("{reason:#}")),
        });
        translator.done.fates.push((key.into(), fate));
    }
    translator.finish()
}

struct Translator<'a> {
    done: Translation,
    files: &'a mut Files,
    /// The key at hand.
    key: &'a str,
    protocol: Option<&'static str>,
    /// Whether a handler class of Amazon MSK is named.
    is_iam: bool,
}

impl Translator<'_> {
    fn apply(&mut self, meaning: Meaning, value: &str) -> Result<Fate> {
        match meaning {
            Meaning::Read(reader @ (Reader::HostnameCheck | Reader::Protocol)) => self.read(reader, value)?,
            Meaning::NotNeeded(reason) => return Ok(Fate::NotNeeded(reason)),
            _ if value.is_empty() && keys::meant(self.key).is_none() => return Ok(Fate::NotNeeded("it is empty")),
            Meaning::Refused(reason) => bail!(reason),
            Meaning::Sets(setting) => self.set(setting, value)?,
            Meaning::OneOf(choice) => self.choose(value, choice).map(drop)?,
            Meaning::Read(reader) => self.read(reader, value)?,
        }
        Ok(Fate::Honoured)
    }

    fn read(&mut self, reader: Reader, value: &str) -> Result<()> {
        match reader {
            Reader::Protocol => self.protocol = Some(self.choose(value, &PROTOCOLS)?),
            Reader::Mechanism => {
                let mechanism = self.choose(value, &Mechanism::NAMES)?;
                self.set("sasl.mechanism", mechanism)?;
            }
            Reader::Jaas => self.read_jaas(value)?,
            Reader::CallbackHandler => {
                let class = self.resolve(value)?;
                let class = class.rsplit('.').next().unwrap_or_default();
                self.is_iam |= IAM_HANDLERS.contains(&class);
                ensure!(HANDLERS.iter().chain(&IAM_HANDLERS).any(|it| *it == class), "twinlog cannot run a Java class");
            }
            Reader::HostnameCheck if value.is_empty() || self.choose(value, &["https", "none"])? == "none" => {
                self.set("tls.verify_hostname", "false")?;
            }
            Reader::HostnameCheck => {}
            Reader::TlsVersions => {
                ensure!(self.resolve(value)?.contains("TLSv1.2"), "twinlog always offers TLSv1.2 and TLSv1.3");
            }
            // librdkafka's word for the system's CAs.
            Reader::CaLocation if value == "probe" => {}
            Reader::CaLocation => self.set("tls.ca", value)?,
            Reader::TokenUrl => match value.strip_prefix("file:") {
                Some(path) => self.set("sasl.token_file", path.strip_prefix("//").unwrap_or(path))?,
                None => self.set("sasl.token_url", value)?,
            },
        }
        Ok(())
    }

    fn read_jaas(&mut self, value: &str) -> Result<()> {
        // A variable within an option is replaced after parsing, so its value may hold quotes.
        let text = if value.starts_with("${") { Template::escape(&self.resolve(value)?) } else { value.into() };
        let jaas = jaas::parse(&text).context(r#"it is not of the form `Module required key="value";`"#)?;
        ensure!(MODULES.contains(&&*jaas.module), "twinlog does not support {}", jaas.module);
        for (option, value) in &jaas.options {
            self.apply(keys::of_jaas_option(option), value).with_context(|| format!("option `{option}`"))?;
        }
        Ok(())
    }

    fn set(&mut self, setting: &'static str, value: &str) -> Result<()> {
        let (earlier, key) = self.done.settings.entry(setting).or_insert_with(|| (value.into(), self.key.into()));
        ensure!(earlier == value, "it contradicts `{key}`");
        Ok(())
    }

    fn resolve(&mut self, value: &str) -> Result<String> {
        Template::new(value).resolve(self.files)
    }

    fn choose(&mut self, value: &str, choice: &[&'static str]) -> Result<&'static str> {
        let value = self.resolve(value)?;
        let chosen = choice.iter().find(|it| it.eq_ignore_ascii_case(&value));
        chosen.copied().ok_or_else(|| anyhow!("twinlog supports only {}", choice.join(", ")))
    }

    /// Kafka's clients ignore what the protocol does not use. That hides a forgotten `security.protocol`.
    fn finish(mut self) -> Translation {
        let is_protocol_refused =
            self.done.fates.iter().any(|(key, fate)| key == "security.protocol" && matches!(fate, Fate::Refused(_)));
        let protocol = self.protocol.unwrap_or("PLAINTEXT");
        let (has_tls, has_sasl) = (protocol.ends_with("SSL"), protocol.starts_with("SASL"));
        if has_sasl {
            // Kafka's default.
            let default = || (Mechanism::Gssapi.name().into(), "security.protocol".into());
            let (mechanism, _) = self.done.settings.entry("sasl.mechanism").or_insert_with(default);
            if self.is_iam && mechanism == Mechanism::OAuthBearer.name() {
                *mechanism = Mechanism::AwsMskIam.name().into();
            }
            if mechanism == Mechanism::AwsMskIam.name() {
                // As Amazon's Java classes do.
                self.done.settings.insert("sasl.default_chain", ("true".into(), "sasl.mechanism".into()));
            }
        }
        let givers: Vec<_> = self.done.settings.iter().map(|(&setting, (_, key))| (setting, key.clone())).collect();
        for (key, fate) in self.done.fates.iter_mut().filter(|_| !is_protocol_refused) {
            let sets = |part| givers.iter().any(|(setting, giver)| giver == key && setting.starts_with(part));
            let is_idle = *fate == Fate::Honoured
                && (key.starts_with("ssl.") && !has_tls || key.starts_with("sasl.") && !has_sasl);
            if sets("tls.") && !has_tls || sets("sasl.") && !has_sasl || is_idle && self.protocol.is_none() {
                *fate = Fate::Refused(format!("it would have no effect, since `security.protocol` is {protocol}"));
            } else if is_idle {
                *fate = Fate::NotNeeded("`security.protocol` has no use for it");
            }
        }
        Translation { has_tls, ..self.done }
    }
}
