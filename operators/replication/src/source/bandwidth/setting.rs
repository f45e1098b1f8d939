//! A bandwidth, as people write it.

use std::borrow::Cow;

use bytesize::ByteSize;
use regex::Regex;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer};
use twinlog_engine::pipeline::invalid;

/// Below this, the requests of an idle link would take more of the line than its records.
const LEAST: ByteSize = ByteSize::kb(10);
const FORM: &str =
    r"(?i)^(?<number>[0-9.]+)\s*(?:(?<prefix>[kmgt]i?)?(?<unit>bytes?|bits?|b)\s*(?<per>ps|/\s*s(?:ec(?:ond)?)?)?)?$";
const EXAMPLES: &str = "write a number and a unit for each second, such as `50 MB/s`, `50 MiB/s` or `400 Mbit/s`";

/// Bytes a second.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Bandwidth(pub(super) u64);

impl<'de> Deserialize<'de> for Bandwidth {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        let refuse = |cause: &str, help: &str| Err(invalid(format_args!("`{text}` {cause}"), help));
        let parts = Regex::new(FORM).expect("a valid pattern").captures(text.trim());
        let part = |name| parts.as_ref().and_then(|parts| parts.name(name)).map_or("", |part| part.as_str());
        let [number, prefix, unit, per] = ["number", "prefix", "unit", "per"].map(part);
        let Ok(ByteSize(amount)) = format!("{number}{prefix}B").parse() else {
            return refuse("is not a bandwidth", EXAMPLES);
        };
        // `b` is bits and `B` is bytes, but only from someone who minds the case. `k` is rightly small.
        let is_careless = (unit == "b" && prefix.starts_with(char::is_lowercase) && (prefix, per) != ("k", "ps"))
            || (unit == "B" && per == "PS");
        let bytes = if unit == "b" || unit.to_lowercase().starts_with("bit") { amount / 8 } else { amount };
        if amount == 0 {
            refuse("would let nothing through", "leave `max_bandwidth` out for no limit")
        } else if unit.is_empty() {
            refuse("has no unit", EXAMPLES)
        } else if is_careless {
            let size = format!("{number} {}", prefix.to_uppercase().replace('I', "i"));
            refuse("could mean bytes or bits", &format!("write `{size}B/s` or `{size}bit/s`"))
        } else if per.is_empty() {
            refuse("is an amount, not a rate", &format!("write `{}/s`", text.trim()))
        } else if bytes < LEAST.0 {
            refuse("is too little bandwidth to copy with", "write `10 kB/s` or more")
        } else {
            Ok(Self(bytes))
        }
    }
}

impl JsonSchema for Bandwidth {
    fn schema_name() -> Cow<'static, str> {
        "Bandwidth".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "description": "Bytes or bits a second, from 10 kB/s up.",
            "type": "string",
            "examples": ["50 MB/s", "50 MiB/s", "400 Mbit/s", "1 Gbps"],
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Result<Bandwidth, String> {
        serde_json::from_value(text.into()).map_err(|error| error.to_string())
    }

    #[test]
    fn the_usual_spellings_are_read() {
        let spellings: [(u64, &[&str]); 5] = [
            (50_000_000, &["50 MB/s", "50MBps", " 50\u{a0}MB / sec ", "50 mbytes/second", "0.05 GB/s", "50000000 B/s"]),
            (50_000_000, &["400 Mbit/s", "400mbit/s", "400 Mbps", "400 Mb/s", "400 MBits/sec", "400000 kbps"]),
            (50 << 20, &["50MiB/s", "400 Mibit/s"]),
            (125_000_000, &["1Gbps"]),
            (10_000, &["10 kB/s", "10 KB/s", "80 kbit/s"]),
        ];
        for (bytes, texts) in spellings {
            texts.iter().for_each(|text| assert_eq!(read(text), Ok(Bandwidth(bytes)), "{text}"));
        }
    }

    #[test]
    fn a_refusal_names_its_cause() {
        let refusals: [(&str, &[&str]); 7] = [
            ("has no unit", &["50", "50000000"]),
            ("could mean bytes or bits", &["50mb/s", "50 mbps", "50 MBPS", "500 kb/s", "50mb"]),
            ("write `50 MiB/s` or `50 Mibit/s`", &["50mib/s"]),
            ("is an amount, not a rate", &["50 MB", "400mbit"]),
            ("would let nothing through", &["0", "0 MB/s", "0.0 Gbps"]),
            ("is too little", &["9.9 kB/s", "79 kbit/s", "50 B/s", "1 bps"]),
            ("is not a bandwidth", &["", "fast", "-1 MB/s", "1,5 MB/s", "1.2.3 MB/s", "50 MB/h", "50 M/s", "MB/s"]),
        ];
        for (cause, texts) in refusals {
            texts.iter().for_each(|text| assert!(read(text).is_err_and(|it| it.contains(cause)), "{text}"));
        }
    }
}
