//! A YAML document as JSON's kinds of value, each knowing where it was written.

use std::borrow::Cow;

/// A place in a text. Both count from 1, and columns count characters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position {
    /// The line.
    pub line: usize,
    /// The column.
    pub column: usize,
}

/// A value and where it starts. Aliases and merges have been expanded.
#[derive(Clone, Debug, PartialEq)]
pub struct Tree<'a> {
    /// The value.
    pub value: Value<'a>,
    /// Where it starts.
    pub at: Position,
}

/// What kubectl would send to the API server for a piece of YAML.
#[derive(Clone, Debug, PartialEq)]
pub enum Value<'a> {
    /// Nothing, `~` or `null`.
    Null,
    /// With the word as it was written, which may be `yes` or `off`.
    Bool(bool, Cow<'a, str>),
    /// A number, and how it was written.
    Number(serde_json::Number, Cow<'a, str>),
    /// Text.
    String(Cow<'a, str>),
    /// A list.
    List(Vec<Tree<'a>>),
    /// A map, in which no key repeats.
    Map(Vec<(Cow<'a, str>, Tree<'a>)>),
}

impl<'a> Tree<'a> {
    /// The value of a key, if this is a map that has it.
    pub fn get(&self, key: &str) -> Option<&Tree<'a>> {
        let Value::Map(entries) = &self.value else {
            return None;
        };
        entries
            .iter()
            .find(|(own, _)| own == key)
            .map(|(_, value)| value)
    }
}
