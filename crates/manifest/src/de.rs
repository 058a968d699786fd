//! Decodes records from a [`Tree`], as strictly as the API server: an unquoted `true` is no text.

use std::fmt::Display;

use serde::{
    Deserializer,
    de::{
        self, IntoDeserializer, Visitor,
        value::{MapDeserializer, SeqDeserializer},
    },
    forward_to_deserialize_any,
};
use taintgate_model::text::truncated;

use crate::{
    problem::Problem,
    scalar,
    tree::{Tree, Value},
};

impl de::Error for Problem {
    fn custom<T: Display>(cause: T) -> Self {
        Self::anywhere(cause)
    }
}

impl Tree {
    fn mismatch(&self, expected: &str) -> Problem {
        let cause = match &self.value {
            Value::Bool(_, text) if expected == "text" => {
                format!("YAML reads {text} as a boolean; write \"{text}\" in quotes")
            }
            Value::Number(text) if expected == "text" => {
                format!("YAML reads {text} as a number; write \"{text}\" in quotes")
            }
            Value::Bool(_, text) | Value::Number(text) | Value::String(text) => {
                format!("expected {expected}, but found {:?}", truncated(text, 60))
            }
            Value::Null => format!("expected {expected}, but found nothing"),
            Value::List(_) => format!("expected {expected}, but found a list"),
            Value::Map(_) => format!("expected {expected}, but found a map"),
        };
        Problem::at(self.at, cause)
    }
}

impl<'de> IntoDeserializer<'de, Problem> for &'de Tree {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

impl<'de> Deserializer<'de> for &'de Tree {
    type Error = Problem;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        let visited = match &self.value {
            Value::Null => visitor.visit_unit(),
            Value::Bool(value, _) => visitor.visit_bool(*value),
            Value::Number(text) => match scalar::number(text) {
                Some(number) => number.deserialize_any(visitor).map_err(Problem::anywhere),
                None => Err(Problem::anywhere("the number is out of range")),
            },
            Value::String(text) => visitor.visit_borrowed_str(text),
            Value::List(items) => visitor.visit_seq(SeqDeserializer::new(items.iter())),
            Value::Map(entries) => {
                visitor.visit_map(MapDeserializer::new(entries.iter().map(|(k, v)| (&**k, v))))
            }
        };
        visited.map_err(|problem| problem.within(self.at))
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        if self.value == Value::Null {
            visitor.visit_none()
        } else {
            visitor.visit_some(self)
        }
    }

    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        match self.value {
            Value::String(_) => self.deserialize_any(visitor),
            // Go reads null as the empty string.
            Value::Null => visitor.visit_str(""),
            _ => Err(self.mismatch("text")),
        }
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        self.deserialize_str(visitor)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        match self.value {
            Value::List(_) => self.deserialize_any(visitor),
            _ => Err(self.mismatch("a list")),
        }
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        match self.value {
            Value::Map(_) => self.deserialize_any(visitor),
            Value::Null => visitor.visit_map(MapDeserializer::new(std::iter::empty::<((), ())>())),
            _ => Err(self.mismatch("a map")),
        }
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &str,
        _: &[&str],
        visitor: V,
    ) -> Result<V::Value, Problem> {
        self.deserialize_map(visitor)
            .map_err(|problem| problem.within(self.at))
    }

    fn deserialize_i64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        match self.value {
            Value::Number(..) => self.deserialize_any(visitor),
            _ => Err(self.mismatch("a number without quotes")),
        }
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        visitor.visit_unit()
    }

    forward_to_deserialize_any! {
        bool i8 i16 i32 u8 u16 u32 u64 f32 f64 char bytes byte_buf unit unit_struct newtype_struct
        tuple tuple_struct enum identifier
    }
}
