//! The addresses by which a cluster is first reached.

use std::borrow::Cow;
use std::net::Ipv6Addr;
use std::num::NonZeroU16;
use std::str::FromStr;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::{self, Deserialize, Deserializer};
use twinlog_engine::pipeline::one_or_many;

/// One or more addresses, each a valid `host:port`.
#[derive(Clone, Debug, PartialEq)]
pub struct Bootstrap {
    addresses: Vec<String>,
    /// The listener names written before them, such as `SASL_SSL`.
    schemes: Vec<String>,
}

impl Bootstrap {
    pub fn addresses(&self) -> &[String] {
        &self.addresses
    }

    /// Whether an address was written with a scheme that has this part, which is `SSL` or `SASL`.
    pub(crate) fn asks_for(&self, part: &str) -> bool {
        self.schemes.iter().any(|scheme| scheme.split('_').any(|it| it.eq_ignore_ascii_case(part)))
    }
}

impl FromStr for Bootstrap {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let entries = text.split(',').map(str::trim).filter(|entry| !entry.is_empty());
        let addresses: Vec<_> = entries.clone().map(address).collect::<Result<_, _>>()?;
        if addresses.is_empty() {
            return Err("no broker is given: write one as host:port, such as kafka:9092".into());
        }
        let schemes = entries.filter_map(|entry| Some(entry.split_once("://")?.0.into())).collect();
        Ok(Self { addresses, schemes })
    }
}

fn address(entry: &str) -> Result<String, String> {
    if entry.contains('@') {
        return Err("an address cannot hold a user or a password: give them under `sasl`".into());
    }
    let address = entry.split_once("://").map_or(entry, |(_, address)| address);
    let Some((host, port)) = address.rsplit_once(':').filter(|_| !address.ends_with(']')) else {
        return Err(format!("`{entry}` has no port: write it as `{address}:9092`"));
    };
    let is_host = match host.strip_prefix('[').and_then(|host| host.strip_suffix(']')) {
        Some(ip) => ip.parse::<Ipv6Addr>().is_ok(),
        None => !host.is_empty() && host.chars().all(|c| c.is_ascii_alphanumeric() || "-._".contains(c)),
    };
    if !is_host {
        return Err(format!("`{entry}` has no valid host: write it like kafka:9092, 10.0.0.1:9092 or [::1]:9092"));
    }
    let port: NonZeroU16 = port.parse().map_err(|_| format!("`{entry}` needs a port from 1 to 65535"))?;
    Ok(format!("{host}:{port}"))
}

impl<'de> Deserialize<'de> for Bootstrap {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let entries: Vec<String> = one_or_many(deserializer, "host:port, or a list of them")?;
        entries.join(",").parse().map_err(de::Error::custom)
    }
}

impl JsonSchema for Bootstrap {
    fn schema_name() -> Cow<'static, str> {
        "Bootstrap".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "type": ["string", "array"], "items": { "type": "string" }, "minItems": 1 })
    }
}

#[cfg(test)]
mod tests {
    use serde::de::IntoDeserializer;
    use serde::de::value::Error;

    use super::*;

    fn read<'de>(value: impl IntoDeserializer<'de, Error>) -> Result<Bootstrap, Error> {
        Bootstrap::deserialize(value.into_deserializer())
    }

    #[test]
    fn a_string_and_a_list_read_alike() {
        let expected = ["a:1", "[::1]:9092"];
        assert_eq!(read("PLAINTEXT://a:1, [::1]:9092,").unwrap().addresses(), expected);
        assert_eq!(read(vec!["a:1", "[::1]:9092"]).unwrap().addresses(), expected);
    }

    #[test]
    fn a_bad_address_is_explained() {
        for (text, explanation) in [
            ("a:1,kafka", "`kafka` has no port"),
            ("[::1]", "write it as `[::1]:9092`"),
            ("::1:9092", "no valid host"),
            ("a:1 b:2", "no valid host"),
            ("a:70000", "from 1 to 65535"),
            ("alice:pw@a:1", "cannot hold a user"),
            (" ", "no broker is given"),
        ] {
            let error = read(text).unwrap_err().to_string();
            assert!(error.contains(explanation), "{text}: {error}");
        }
    }
}
