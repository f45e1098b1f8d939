//! Where a cluster is: the one model from which both the wire client and librdkafka are set up.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;
use std::net::Ipv6Addr;
use std::num::NonZeroU16;
use std::str::FromStr;

use rdkafka::ClientConfig;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::Deserialize;
use serde::de::{self, Deserializer, SeqAccess, Visitor};

use crate::wire::CLIENT_ID;

/// The Kafka clusters, by the names that the rest of the file uses.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Clusters(pub BTreeMap<String, ClusterConfig>);

/// How to reach one Kafka cluster.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ClusterConfig {
    /// Some of its brokers, as `host:port`: a list, or one string with commas.
    pub bootstrap: Bootstrap,
}

impl ClusterConfig {
    /// The settings that every librdkafka client of this cluster starts from.
    pub fn librdkafka(&self) -> ClientConfig {
        let mut config = ClientConfig::new();
        config
            .set("bootstrap.servers", self.bootstrap.0.join(","))
            .set("client.id", CLIENT_ID)
            .set("socket.nagle.disable", "true")
            .set("allow.auto.create.topics", "false");
        config
    }
}

/// One or more addresses, each a valid `host:port`.
#[derive(Clone, Debug, PartialEq)]
pub struct Bootstrap(Vec<String>);

impl Bootstrap {
    pub fn addresses(&self) -> &[String] {
        &self.0
    }
}

impl FromStr for Bootstrap {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let entries = text.split(',').map(str::trim).filter(|entry| !entry.is_empty());
        let addresses: Vec<_> = entries.map(address).collect::<Result<_, _>>()?;
        if addresses.is_empty() {
            return Err("no broker is given: write one as host:port, such as kafka:9092".into());
        }
        Ok(Self(addresses))
    }
}

fn address(entry: &str) -> Result<String, String> {
    let address = match entry.split_once("://") {
        None => entry,
        Some((scheme, address)) if scheme.eq_ignore_ascii_case("plaintext") => address,
        Some((scheme, _)) => return Err(format!("`{entry}` asks for {scheme}, but only PLAINTEXT is supported")),
    };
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

// By hand, because an untagged enum would replace the messages above with its own.
impl<'de> Deserialize<'de> for Bootstrap {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(StringOrList)
    }
}

struct StringOrList;

impl<'de> Visitor<'de> for StringOrList {
    type Value = Bootstrap;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("host:port, or a list of them")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Bootstrap, E> {
        text.parse().map_err(E::custom)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, list: A) -> Result<Bootstrap, A::Error> {
        let entries = Vec::<String>::deserialize(de::value::SeqAccessDeserializer::new(list))?;
        self.visit_str(&entries.join(","))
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
            ("SSL://a:1", "only PLAINTEXT"),
            (" ", "no broker is given"),
        ] {
            let error = read(text).unwrap_err().to_string();
            assert!(error.contains(explanation), "{text}: {error}");
        }
    }
}
