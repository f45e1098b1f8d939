//! A serde deserializer over [`Value`], whose errors know the way to the value at fault.
//!
//! The type that is asked for decides what a scalar is, so `"${THREADS}"` can be a number and `007` a name.

use std::fmt::Display;
use std::iter;
use std::str::FromStr;

use serde::de::value::MapAccessDeserializer;
use serde::de::{self, DeserializeSeed, Expected, IntoDeserializer, Unexpected, Visitor};
use serde::{Deserialize, forward_to_deserialize_any};

use super::problem::{HELP, invalid, suggest};
use super::value::{Entry, Shape, Value};
use super::variables::Template;

/// A struct that is also shown the keys that have no value. To any other, such a key is absent.
#[derive(Clone, Deserialize)]
#[serde(rename = "$with_bare_keys")]
pub struct WithBareKeys<T>(pub T);

/// The name by which the deserializer knows that type.
const WITH_BARE_KEYS: &str = "$with_bare_keys";

#[derive(Debug, thiserror::Error)]
#[error("{fault:?}")]
pub(super) struct Error {
    pub fault: Fault,
    /// See [`Value::descend`].
    pub path: Vec<usize>,
}

#[derive(Debug)]
pub(super) enum Fault {
    /// The map has keys other than these.
    UnknownKeys(&'static [&'static str]),
    MissingKey(&'static str),
    Invalid {
        message: String,
        help: Option<String>,
    },
}

impl Error {
    fn within(mut self, step: usize) -> Self {
        self.path.insert(0, step);
        self
    }
}

impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        Self { fault, path: Vec::new() }
    }
}

impl de::Error for Error {
    fn custom<T: Display>(text: T) -> Self {
        let text = text.to_string();
        let (message, help) = text.rsplit_once(HELP).map_or((&*text, None), |(message, help)| (message, Some(help)));
        Fault::Invalid { message: message.into(), help: help.map(Into::into) }.into()
    }

    fn invalid_type(found: Unexpected, expected: &dyn Expected) -> Self {
        let found = match found {
            Unexpected::Seq => "a list",
            Unexpected::Map => "a map",
            Unexpected::Unit => "nothing",
            Unexpected::Str(_) => "text",
            Unexpected::Bool(_) => "true or false",
            _ => "a number",
        };
        invalid(format_args!("expected {expected}, found {found}"), format_args!("write {expected} here"))
    }

    fn unknown_variant(word: &str, choice: &'static [&'static str]) -> Self {
        invalid(format_args!("unknown value `{word}`"), suggest(word, choice))
    }

    fn unknown_field(_: &str, keys: &'static [&'static str]) -> Self {
        Fault::UnknownKeys(keys).into()
    }

    fn missing_field(key: &'static str) -> Self {
        Fault::MissingKey(key).into()
    }
}

pub(super) fn expected_map(found: &Value) -> Error {
    let help = "write `key: value` pairs, in { } or indented on the lines below";
    invalid(format_args!("expected a map, found {}", found.describe()), help)
}

impl Value {
    /// The text of a scalar. That of a stand-in is `blank`.
    fn scalar<'a>(&'a self, expected: &str, blank: &'a str) -> Result<&'a str, Error> {
        match &self.shape {
            Shape::Scalar(scalar) => Ok(&scalar.text),
            Shape::StandIn => Ok(blank),
            _ => {
                let message = format_args!("expected {expected}, found {}", self.describe());
                Err(invalid(message, format_args!("write {expected} here")))
            }
        }
    }

    fn parse<T: FromStr>(&self, expected: &str, blank: &str) -> Result<T, Error> {
        let text = self.scalar(expected, blank)?;
        let refuse = |_| invalid(format_args!("`{text}` is not {expected}"), format_args!("write {expected} here"));
        text.to_lowercase().parse().map_err(refuse)
    }

    fn entries_except(&self, skip: fn(&Value) -> bool) -> Result<impl de::MapAccess<'_, Error = Error>, Error> {
        if matches!(self.shape, Shape::Scalar(_) | Shape::List(_)) {
            return Err(expected_map(self));
        }
        Ok(Entries { rest: self.entries().iter().enumerate().filter(move |(_, it)| !skip(&it.value)), current: None })
    }
}

macro_rules! parse_scalars {
    ($($method:ident $visit:ident $blank:literal $expected:expr;)*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
            visitor.$visit(self.parse($expected, $blank)?)
        }
    )*};
}

const SIGNED: &str = "a whole number";
const UNSIGNED: &str = "a whole number of 0 or more";

impl<'de> de::Deserializer<'de> for &'de Value {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match &self.shape {
            Shape::Null | Shape::Broken => visitor.visit_unit(),
            Shape::List(_) | Shape::StandIn => self.deserialize_seq(visitor),
            Shape::Map(_) => self.deserialize_map(visitor),
            Shape::Scalar(scalar) => match serde_json::from_str(&scalar.text) {
                Ok(serde_json::Value::Bool(flag)) if scalar.is_plain => visitor.visit_bool(flag),
                Ok(serde_json::Value::Number(number)) if scalar.is_plain => match (number.as_u64(), number.as_i64()) {
                    (Some(number), _) => visitor.visit_u64(number),
                    (_, Some(number)) => visitor.visit_i64(number),
                    _ => self.deserialize_f64(visitor),
                },
                _ => visitor.visit_borrowed_str(&scalar.text),
            },
        }
    }

    parse_scalars! {
        deserialize_bool visit_bool "false" "`true` or `false`";
        deserialize_i8 visit_i64 "1" SIGNED;
        deserialize_i16 visit_i64 "1" SIGNED;
        deserialize_i32 visit_i64 "1" SIGNED;
        deserialize_i64 visit_i64 "1" SIGNED;
        deserialize_u8 visit_u64 "1" UNSIGNED;
        deserialize_u16 visit_u64 "1" UNSIGNED;
        deserialize_u32 visit_u64 "1" UNSIGNED;
        deserialize_u64 visit_u64 "1" UNSIGNED;
        deserialize_f32 visit_f64 "1" "a number";
        deserialize_f64 visit_f64 "1" "a number";
    }

    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_borrowed_str(self.scalar("a single value", "")?)
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        self.deserialize_str(visitor)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        if matches!(self.shape, Shape::Null) { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, name: &str, visitor: V) -> Result<V::Value, Error> {
        match &self.shape {
            Shape::Scalar(it) if name == Template::NAME => {
                visitor.visit_newtype_struct(it.template().into_deserializer())
            }
            _ if name == WITH_BARE_KEYS => {
                visitor.visit_newtype_struct(MapAccessDeserializer::new(self.entries_except(Value::is_broken)?))
            }
            _ => visitor.visit_newtype_struct(self),
        }
    }

    fn deserialize_unit_struct<V: Visitor<'de>>(self, _: &str, visitor: V) -> Result<V::Value, Error> {
        self.deserialize_struct("", &[], de::IgnoredAny)?;
        visitor.visit_unit()
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        if matches!(self.shape, Shape::Scalar(_) | Shape::Map(_)) {
            return Err(invalid(format_args!("expected a list, found {}", self.describe()), "write it as `[a, b]`"));
        }
        visitor.visit_seq(Items(self.items().iter().enumerate()))
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_map(self.entries_except(Value::is_broken)?)
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &str,
        keys: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        // Whether or not the struct denies them: a misspelt key must never fall back to a default.
        if self.entries().iter().any(|entry| !keys.contains(&entry.key.as_str())) {
            return Err(Fault::UnknownKeys(keys).into());
        }
        visitor.visit_map(self.entries_except(|value| matches!(value.shape, Shape::Null | Shape::Broken))?)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &str,
        choice: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        if let [_] = self.entries() {
            return visitor.visit_enum(MapAccessDeserializer::new(self.entries_except(|_| false)?));
        }
        let word = self.scalar(&format!("one of `{}`", choice.join("`, `")), choice.first().unwrap_or(&""))?;
        visitor.visit_enum(word.into_deserializer())
    }

    forward_to_deserialize_any! { char bytes byte_buf unit tuple tuple_struct identifier ignored_any }
}

struct Items<'de>(iter::Enumerate<std::slice::Iter<'de, Value>>);

impl<'de> de::SeqAccess<'de> for Items<'de> {
    type Error = Error;

    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, Error> {
        let item = self.0.find(|(_, item)| !item.is_broken());
        item.map(|(step, item)| seed.deserialize(item).map_err(|error| error.within(step))).transpose()
    }
}

struct Entries<'de, I> {
    rest: I,
    current: Option<(usize, &'de Entry)>,
}

impl<'de, I: Iterator<Item = (usize, &'de Entry)>> de::MapAccess<'de> for Entries<'de, I> {
    type Error = Error;

    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, Error> {
        self.current = self.rest.next();
        let Some((step, entry)) = self.current else { return Ok(None) };
        seed.deserialize(entry.key.as_str().into_deserializer()).map(Some).map_err(|error: Error| match error.fault {
            Fault::UnknownKeys(_) => error,
            _ => error.within(step),
        })
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Error> {
        let (step, entry) = self.current.expect("serde asks for a key before its value");
        seed.deserialize(&entry.value).map_err(|error| error.within(step))
    }
}
