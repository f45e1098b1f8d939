//! The JSON Schema of a pipeline file, for editors.

use schemars::generate::SchemaSettings;
use serde_json::{Value, json};

use super::workers::Name;
use super::{Registry, Workers};

impl Registry {
    /// The JSON Schema of a whole file.
    pub fn schema(&self) -> Value {
        let mut generator = SchemaSettings::draft2020_12().into_generator();

        let mut node = json!({ "type": "object", "additionalProperties": false });
        let inputs = "The nodes whose batches or receipts this one takes.";
        node["properties"]["inputs"] = json!({ "description": inputs, "type": "array", "items": { "type": "string" } });
        for (&kind, (_, reader)) in &self.operators {
            node["properties"][kind] = (reader.schema)(&mut generator).into();
        }
        node["oneOf"] = self.operators.keys().map(|kind| json!({ "required": [kind] })).collect();

        let mut properties = json!({
            "name": generator.subschema_for::<Name>(),
            "workers": generator.subschema_for::<Workers>(),
            "operators": { "description": "The nodes, by name.", "type": "object", "additionalProperties": node },
        });
        for (&key, reader) in &self.keys {
            properties[key] = (reader.schema)(&mut generator).into();
        }
        json!({
            "$schema": generator.settings().meta_schema,
            "title": "A twinlog pipeline",
            "type": "object",
            "required": ["name"],
            "properties": properties,
            "additionalProperties": false,
            "$defs": generator.take_definitions(true),
        })
    }
}
