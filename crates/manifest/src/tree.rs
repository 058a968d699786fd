//! A YAML or JSON value as JSON's kinds of value, each knowing where it was written.

use serde::{Deserialize, Serialize};
use taintgate_model::Str;

use crate::problem::Position;

/// A value and where it starts. Aliases and merges have been expanded.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Tree {
    /// The value.
    pub value: Value,
    /// Where it starts.
    pub at: Position,
    /// Where its key starts, if it is in a map.
    pub key_at: Option<Position>,
    /// Whether it is a literal block, whose lines stand in the file as they do in the value.
    pub literal: bool,
}

/// What kubectl would send to the API server for a piece of YAML.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Value {
    /// Nothing, `~` or `null`.
    Null,
    /// With the word as it was written, which may be `yes` or `off`.
    Bool(bool, Str),
    /// A number, as it was written.
    Number(Str),
    /// Text.
    String(Str),
    /// A list.
    List(Vec<Tree>),
    /// A map, in which no key repeats.
    Map(Vec<(Str, Tree)>),
}

impl Value {
    /// Of a key that repeats, kubectl keeps the last.
    pub(crate) fn map(mut entries: Vec<(Str, Tree)>) -> Self {
        if !entries.is_sorted_by(|a, b| a.0 < b.0) {
            entries.reverse();
            entries.sort_by(|a, b| a.0.cmp(&b.0));
            entries.dedup_by(|a, b| a.0 == b.0);
        }
        Self::Map(entries)
    }
}

impl Tree {
    pub(crate) fn new(value: Value, at: Position) -> Self {
        Self {
            value,
            at,
            key_at: None,
            literal: false,
        }
    }

    /// The values of a map with their keys, or the items of a list with none.
    pub(crate) fn children(&self) -> impl Iterator<Item = (&str, &Tree)> {
        (self.entries()).chain(self.items().iter().map(|item| ("", item)))
    }

    /// Sets a field of `metadata`, if there is one.
    pub(crate) fn set_metadata(&mut self, field: &str, text: &Str) {
        if let Value::Map(entries) = &mut self.value
            && let Some((_, metadata)) = entries.iter_mut().find(|(key, _)| key == "metadata")
            && let Value::Map(fields) = &mut metadata.value
        {
            fields.push((
                field.into(),
                Self::new(Value::String(text.clone()), metadata.at),
            ));
            metadata.value = Value::map(std::mem::take(fields));
        }
    }

    /// The value of a key, if this is a map that has it.
    pub fn get(&self, key: &str) -> Option<&Tree> {
        let Value::Map(entries) = &self.value else {
            return None;
        };
        entries
            .iter()
            .find(|(own, _)| own == key)
            .map(|(_, value)| value)
    }

    /// The keys and values, if this is a map.
    pub fn entries(&self) -> impl Iterator<Item = (&str, &Tree)> {
        let entries = if let Value::Map(entries) = &self.value {
            entries.as_slice()
        } else {
            &[]
        };
        entries.iter().map(|(key, value)| (&**key, value))
    }

    /// A scalar as it was written, whatever YAML makes of it.
    pub fn scalar(&self) -> Option<&str> {
        match &self.value {
            Value::Bool(_, text) | Value::Number(text) | Value::String(text) => Some(text),
            Value::Null | Value::List(_) | Value::Map(_) => None,
        }
    }

    /// The scalar at a path of keys, such as `metadata.name`.
    pub fn text(&self, path: &str) -> Option<&str> {
        path.split('.')
            .try_fold(self, |tree, name| tree.field(name))?
            .scalar()
    }

    /// The values at a path such as `spec.*.pools[].taints[0]`. `*` is every key, and `[]` every item.
    pub fn select(&self, path: &str) -> Vec<&Tree> {
        let mut found = vec![self];
        for step in path.split('.').filter(|step| !step.is_empty()) {
            let (name, index) = step
                .strip_suffix(']')
                .and_then(|step| step.split_once('['))
                .map_or((step, None), |(name, index)| (name, Some(index)));
            found = match name {
                "*" => found
                    .into_iter()
                    .flat_map(|tree| tree.entries().map(|(_, value)| value))
                    .collect(),
                _ => found
                    .into_iter()
                    .filter_map(|tree| tree.field(name))
                    .collect(),
            };
            match index.map(str::parse::<usize>) {
                Some(Ok(index)) => {
                    found = found
                        .into_iter()
                        .filter_map(|tree| tree.items().get(index))
                        .collect()
                }
                Some(Err(_)) => found = found.into_iter().flat_map(Self::items).collect(),
                None => {}
            }
        }
        found
    }

    /// The items, if this is a list.
    pub fn items(&self) -> &[Tree] {
        if let Value::List(items) = &self.value {
            items
        } else {
            &[]
        }
    }

    /// A list of `{name, value}`, as of environment variables or kubeadm's arguments, reads as a map.
    fn field(&self, name: &str) -> Option<&Tree> {
        let named = |item: &&Tree| item.get("name").and_then(Tree::scalar) == Some(name);
        self.get(name)
            .or_else(|| self.items().iter().rfind(named)?.get("value"))
    }
}
