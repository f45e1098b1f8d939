//! The `start` setting.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use anyhow::{bail, ensure};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::value::MapAccessDeserializer;
use serde::de::{self, Deserialize, Deserializer, MapAccess, Visitor};
use twinlog_engine::Result;
use twinlog_engine::operator::{Partition, Saved};
use twinlog_engine::pipeline::Problem;
use twinlog_kafka::{Isolation, Place};

use super::Cursor;
use super::offsets_file::OffsetsFile;
use crate::sites::Site;
use crate::state::passing;

/// Where to begin: `earliest`, `latest`, a time, or the offsets in a file.
#[derive(Clone)]
pub enum Start {
    At(Place),
    /// A file for each cluster that is read.
    Listed(Arc<BTreeMap<String, OffsetsFile>>),
}

impl Start {
    /// Whether it may leave out the oldest records.
    pub(crate) fn is_late(&self) -> bool {
        !matches!(self, Self::At(Place::Start))
    }

    /// The problem with using it on `cluster`, if there is one.
    pub(super) fn check(&self, cluster: &str) -> Option<Problem> {
        let (message, help) = (format!("`start` has no file for `{cluster}`"), format!("add `{cluster}: FILE`"));
        matches!(self, Self::Listed(files) if !files.contains_key(cluster))
            .then(|| Problem::new("start", message, help))
    }

    /// A partition's first checkpoint.
    pub(crate) async fn find(&self, site: &Site, partition: &Partition) -> Result<Saved> {
        let offset = async |place| site.client.offset(partition, place).await.map_err(passing);
        let file = match self {
            Self::At(place) => return Ok(Cursor::start_at(partition, offset(*place).await?)),
            Self::Listed(files) => &files[site.name()],
        };
        let (end, path) = (offset(Place::End(Isolation::Uncommitted)).await?, &file.path);
        let start = match file.offset(site.real_name(&partition.topic), partition.index) {
            Some(listed) => listed,
            None if offset(Place::Start).await? == end => end,
            None => bail!("it has records, and {path} has no offset for it; add one, and restart"),
        };
        ensure!(start <= end, "{path} has offset {start} for it, but on {} it ends at {end}", site.name());
        Ok(Cursor::take_over_at(partition, start))
    }
}

// By hand, because an untagged enum would replace the messages of its parts with its own.
impl<'de> Deserialize<'de> for Start {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(PlaceOrFiles)
    }
}

struct PlaceOrFiles;

impl<'de> Visitor<'de> for PlaceOrFiles {
    type Value = Start;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("`earliest`, `latest`, a time such as `2027-01-31T09:00:00Z`, or `{ CLUSTER: FILE }`")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Start, E> {
        Ok(Start::At(match (text, text.parse::<jiff::Timestamp>()) {
            ("earliest", _) => Place::Start,
            ("latest", _) => Place::End(Isolation::Committed),
            (_, Ok(time)) => Place::Time(time.as_millisecond().max(0)),
            (_, Err(_)) => {
                return Err(E::custom(format_args!(
                    "`{text}` is not `earliest`, `latest`, a time with its zone such as `2027-01-31T09:00:00Z`, or \
                     `{{ CLUSTER: FILE }}`"
                )));
            }
        }))
    }

    fn visit_map<A: MapAccess<'de>>(self, files: A) -> Result<Start, A::Error> {
        Deserialize::deserialize(MapAccessDeserializer::new(files)).map(Start::Listed)
    }
}

impl JsonSchema for Start {
    fn schema_name() -> Cow<'static, str> {
        "Start".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "type": ["string", "object"],
            "additionalProperties": { "type": "string" },
            "examples": ["earliest", "latest", "2027-01-31T09:00:00Z", { "dc1": "offsets.csv" }],
        })
    }
}
