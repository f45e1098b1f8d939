//! A length of time, as a setting.

use std::borrow::Cow;
use std::time::Duration;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer};

use super::invalid;

/// Keeps every deadline far from overflow.
const LONGEST: Duration = Duration::from_secs(366 * 24 * 60 * 60);

/// A length of time, such as `1s` or `250ms`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Period(pub Duration);

impl<'de> Deserialize<'de> for Period {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        match humantime::parse_duration(&text) {
            Ok(duration) if duration <= LONGEST => Ok(Self(duration)),
            Ok(_) => Err(invalid(format_args!("`{text}` is longer than a year"), "write a shorter time")),
            Err(_) => Err(invalid(
                format_args!("`{text}` is not a length of time"),
                "write a number and its unit, such as `250ms`, `10s` or `5m`",
            )),
        }
    }
}

impl JsonSchema for Period {
    fn schema_name() -> Cow<'static, str> {
        "Period".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "description": "A length of time.", "type": "string", "examples": ["250ms", "10s", "5m"] })
    }
}
