//! Shows a message to serde as the JSON that the API server would have sent.

use serde::{
    Deserialize,
    de::{DeserializeSeed, Deserializer, IntoDeserializer, MapAccess, SeqAccess, Visitor},
    forward_to_deserialize_any,
};
use smol_str::ToSmolStr;
use taintgate_model::time::Timestamp;

use super::{
    schema::{Message, Type},
    wire::{Fields, Malformed, Payload},
};

/// Decodes the fields of `message`, and steps over the others.
pub(super) fn decode<'de, T: Deserialize<'de>>(
    bytes: &'de [u8],
    message: Message,
) -> Result<T, Malformed> {
    T::deserialize(Value(Type::Object(message), Payload::Bytes(bytes)))
}

/// For a list or a map, the payload is the run of fields that make it up.
struct Value<'de>(Type, Payload<'de>);

impl<'de> Deserializer<'de> for Value<'de> {
    type Error = Malformed;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Malformed> {
        let Self(kind, payload) = self;
        let fields = || payload.bytes().map(Fields);
        match kind {
            Type::Text => visit_text(payload.bytes()?, visitor),
            Type::Bool => visitor.visit_bool(payload.integer()? != 0),
            Type::Integer => visitor.visit_i64(payload.integer()?),
            Type::Quantity => visit_text(fields()?.bytes(1)?, visitor),
            Type::Time => {
                let seconds = fields()?.find(1)?.map_or(Ok(0), Payload::integer)?;
                match Timestamp::from_second(seconds) {
                    Ok(time) => visitor.visit_str(&time.to_smolstr()),
                    // The records read this as no time at all, as they would its JSON.
                    Err(_) => visitor.visit_str(""),
                }
            }
            Type::Json => serde_json::Deserializer::from_slice(fields()?.bytes(1)?)
                .deserialize_any(visitor)
                .map_err(|_| Malformed),
            Type::Object(message) | Type::Inline(message) => visitor.visit_map(Object {
                rest: (fields()?, message),
                outer: None,
                value: None,
            }),
            Type::List(item) => visitor.visit_seq(Repeated::new(fields()?, *item)),
            Type::Map(value) => visitor.visit_map(Repeated::new(fields()?, *value)),
        }
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Malformed> {
        match self {
            // Go sends its zero time, and an empty `fieldsV1`, as an empty message.
            Self(Type::Time | Type::Json, Payload::Bytes([])) => visitor.visit_none(),
            _ => visitor.visit_some(self),
        }
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Malformed> {
        visitor.visit_unit()
    }

    #[cfg(test)]
    fn deserialize_struct<V: Visitor<'de>>(
        self,
        record: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Malformed> {
        super::tests::note_missing(self.0, record, fields);
        self.deserialize_any(visitor)
    }

    #[cfg(not(test))]
    forward_to_deserialize_any! { struct }

    forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf unit
        unit_struct newtype_struct seq tuple tuple_struct map enum identifier
    }
}

/// Go's strings may hold any bytes, such as a message that was cut inside a character.
fn visit_text<'de, V: Visitor<'de>>(bytes: &'de [u8], visitor: V) -> Result<V::Value, Malformed> {
    match str::from_utf8(bytes) {
        Ok(text) => visitor.visit_borrowed_str(text),
        Err(_) => visitor.visit_str(&String::from_utf8_lossy(bytes)),
    }
}

struct Object<'de> {
    rest: (Fields<'de>, Message),
    /// Where to go on after an inline message.
    outer: Option<(Fields<'de>, Message)>,
    value: Option<Value<'de>>,
}

impl<'de> Object<'de> {
    fn next_field(&mut self) -> Result<Option<(&'static str, Value<'de>)>, Malformed> {
        loop {
            let (fields, message) = &mut self.rest;
            if fields.0.is_empty() {
                match self.outer.take() {
                    Some(outer) => self.rest = outer,
                    None => return Ok(None),
                }
                continue;
            }
            let from = fields.0;
            let (number, payload) = fields.read()?;
            match message.iter().find(|(own, ..)| *own == number) {
                None => {}
                Some(&(_, _, Type::Inline(inner))) => {
                    let inner = (Fields(payload.bytes()?), inner);
                    self.outer = Some(std::mem::replace(&mut self.rest, inner));
                }
                // Go sends the items one after another. Any that stood apart would be a repeated key.
                Some(&(_, name, kind @ (Type::List(_) | Type::Map(_)))) => {
                    let mut ahead = *fields;
                    while ahead.read().is_ok_and(|(next, _)| next == number) {
                        *fields = ahead;
                    }
                    let run = &from[..from.len() - fields.0.len()];
                    return Ok(Some((name, Value(kind, Payload::Bytes(run)))));
                }
                Some(&(_, name, kind)) => return Ok(Some((name, Value(kind, payload)))),
            }
        }
    }
}

impl<'de> MapAccess<'de> for Object<'de> {
    type Error = Malformed;

    fn next_key_seed<K: DeserializeSeed<'de>>(
        &mut self,
        seed: K,
    ) -> Result<Option<K::Value>, Malformed> {
        let Some((name, value)) = self.next_field()? else {
            return Ok(None);
        };
        self.value = Some(value);
        seed.deserialize(name.into_deserializer()).map(Some)
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value, Malformed> {
        seed.deserialize(self.value.take().ok_or(Malformed)?)
    }
}

/// The items of a list, or the entries of a map.
struct Repeated<'de> {
    rest: Fields<'de>,
    kind: Type,
    /// The entry whose key has been read.
    entry: Fields<'de>,
}

impl<'de> Repeated<'de> {
    fn new(rest: Fields<'de>, kind: Type) -> Self {
        let entry = Fields(&[]);
        Self { rest, kind, entry }
    }
}

impl<'de> SeqAccess<'de> for Repeated<'de> {
    type Error = Malformed;

    fn next_element_seed<T: DeserializeSeed<'de>>(
        &mut self,
        seed: T,
    ) -> Result<Option<T::Value>, Malformed> {
        if self.rest.0.is_empty() {
            return Ok(None);
        }
        let (_, payload) = self.rest.read()?;
        seed.deserialize(Value(self.kind, payload)).map(Some)
    }
}

impl<'de> MapAccess<'de> for Repeated<'de> {
    type Error = Malformed;

    fn next_key_seed<K: DeserializeSeed<'de>>(
        &mut self,
        seed: K,
    ) -> Result<Option<K::Value>, Malformed> {
        if self.rest.0.is_empty() {
            return Ok(None);
        }
        self.entry = Fields(self.rest.read()?.1.bytes()?);
        let key = Value(Type::Text, Payload::Bytes(self.entry.bytes(1)?));
        seed.deserialize(key).map(Some)
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value, Malformed> {
        seed.deserialize(Value(self.kind, Payload::Bytes(self.entry.bytes(2)?)))
    }
}
