//! Cuts JSON into its objects.
//!
//! serde_json is quick only on a slice, and a dump may be larger than memory. So this steps over
//! the brackets and commas of Lists by hand, and has serde_json check each value between them.

use serde::de::{DeserializeOwned, IgnoredAny};
use taintgate_model::Str;

use crate::{
    lists::{Lists, Outline},
    manifest::Body,
    problem::{MAX_DEPTH, Position, Problem},
    text::Text,
};

/// Why a value could not be read as JSON.
pub(crate) enum JsonError {
    /// It may still be YAML. Put before what is left of the text, `opening` reopens the brackets.
    Syntax {
        problem: Problem,
        opening: String,
    },
    Other(Problem),
}

impl From<Problem> for JsonError {
    fn from(problem: Problem) -> Self {
        Self::Other(problem)
    }
}

impl JsonError {
    fn inside(mut self, outer: &str) -> Self {
        if let Self::Syntax { opening, .. } = &mut self {
            opening.insert_str(0, outer);
        }
        self
    }
}

/// Reads the object, List or array that the text is at.
pub(crate) fn read_json(text: &mut Text<'_>, lists: &mut Lists<'_>) -> Result<(), JsonError> {
    Splitter {
        text,
        lists,
        offset: 0,
    }
    .value(0, 0)
}

struct Splitter<'s, 't, 'l> {
    text: &'s mut Text<'t>,
    lists: &'s mut Lists<'l>,
    /// How far parsing is ahead of the text, which is consumed only once it has been passed on.
    offset: usize,
}

impl Splitter<'_, '_, '_> {
    /// `depth` counts the brackets around the value, and `level` the Lists.
    fn value(&mut self, depth: usize, level: usize) -> Result<(), JsonError> {
        let first = self.peek()?;
        self.commit();
        match first {
            Some(b'[' | b'{') if depth == MAX_DEPTH => {
                return Err(Problem::too_deep(self.text.at()).into());
            }
            Some(b'[') => self.array(depth + 1, level)?,
            Some(b'{') => self.object(depth + 1, level)?,
            _ => drop(self.take::<IgnoredAny>(depth)?),
        }
        self.commit();
        Ok(())
    }

    fn array(&mut self, depth: usize, level: usize) -> Result<(), JsonError> {
        self.offset += 1;
        let mut more = !self.eat(b']')?;
        while more {
            self.value(depth, level)
                .map_err(|error| error.inside("["))?;
            more = self.has_more(b']').map_err(|error| error.inside("[[]"))?;
        }
        Ok(())
    }

    fn object(&mut self, depth: usize, level: usize) -> Result<(), JsonError> {
        let (start, mut outline) = (self.text.at(), Outline::default());
        // The text is consumed up to the last key that is done with, but only in a List.
        let reopened = |outline: &Outline, error: JsonError| {
            error.inside(if outline.is_list { "{items: []" } else { "" })
        };
        self.offset += 1;
        let mut more = !self.eat(b'}')?;
        while more {
            let key = self.key().map_err(|error| reopened(&outline, error))?;
            if key == "items" && self.peek()? == Some(b'[') {
                self.commit();
                self.lists.items(&mut outline, level, self.text.at());
                self.value(depth, level + 1)
                    .map_err(|error| error.inside("{items: "))?;
            } else {
                let from = self.offset;
                self.take::<IgnoredAny>(depth)
                    .map_err(|error| reopened(&outline, error))?;
                let rest = self.text.rest();
                let at = if key == "kind" && outline.has_kind() {
                    self.text.at().after(&rest[..from])
                } else {
                    self.text.at()
                };
                self.lists.key(&mut outline, level, &key, at, || {
                    serde_json::from_str(&rest[from..self.offset]).ok()
                })?;
                if outline.is_list {
                    self.commit();
                }
            }
            more = self
                .has_more(b'}')
                .map_err(|error| reopened(&outline, error))?;
        }
        Ok(self.lists.end(outline, level, start, || {
            Body::Json(self.text.excerpt(self.offset))
        })?)
    }

    fn key(&mut self) -> Result<Str, JsonError> {
        if self.peek()? != Some(b'"') {
            return Err(self.syntax_error("expected a key in quotes")?);
        }
        let key = self.take(0)?;
        match self.eat(b':')? {
            true => Ok(key),
            false => Err(self.syntax_error("expected `:`")?),
        }
    }

    /// Steps over a comma, or over `close`.
    fn has_more(&mut self, close: u8) -> Result<bool, JsonError> {
        match self.eat(b',')? {
            false if !self.eat(close)? => {
                Err(self.syntax_error(&format!("expected `,` or `{}`", char::from(close)))?)
            }
            more => Ok(more),
        }
    }

    fn eat(&mut self, byte: u8) -> Result<bool, Problem> {
        let found = self.peek()? == Some(byte);
        self.offset += usize::from(found);
        Ok(found)
    }

    /// The next byte that is not white space.
    fn peek(&mut self) -> Result<Option<u8>, Problem> {
        let found = self
            .text
            .find(self.offset, |byte| !byte.is_ascii_whitespace())?;
        self.offset = found.map_or(self.text.rest().len(), |(offset, _)| offset);
        Ok(found.map(|(_, byte)| byte))
    }

    fn commit(&mut self) {
        self.text.consume(std::mem::take(&mut self.offset));
    }

    /// Parses one value, with more of the text each time that it runs out.
    fn take<T: DeserializeOwned>(&mut self, depth: usize) -> Result<T, JsonError> {
        loop {
            let rest = &self.text.rest()[self.offset..];
            let mut source = serde_json::Deserializer::from_str(rest);
            let outcome = T::deserialize(&mut source);
            let length = source
                .into_iter::<IgnoredAny>()
                .byte_offset()
                .min(rest.len());
            // A number or a word that the window cuts in two can pass for whole, or for wrong.
            if length == rest.len() && self.text.grow()? {
                continue;
            }
            let rest = &self.text.rest()[self.offset..];
            if let Some(offset) = too_deep(&rest.as_bytes()[..length], MAX_DEPTH - depth) {
                self.offset += offset;
                return Err(Problem::too_deep(self.position()).into());
            }
            let error = match outcome {
                Ok(value) => {
                    self.offset += length;
                    return Ok(value);
                }
                Err(error) => error,
            };
            let lines = rest
                .split_inclusive('\n')
                .take(error.line().saturating_sub(1));
            let at = lines.map(str::len).sum::<usize>() + error.column().saturating_sub(1);
            self.offset += rest.floor_char_boundary(at);
            let error = error.to_string();
            let cause = error
                .rsplit_once(" at line ")
                .map_or(&*error, |(cause, _)| cause);
            return Err(self.syntax_error(cause)?);
        }
    }

    fn position(&self) -> Position {
        self.text.at().after(&self.text.rest()[..self.offset])
    }

    fn syntax_error(&mut self, cause: &str) -> Result<JsonError, Problem> {
        let cause = if self.peek()?.is_none() {
            "the text ends too soon"
        } else {
            cause
        };
        let problem = Problem::at(self.position(), format_args!("invalid JSON: {cause}"));
        Ok(JsonError::Syntax {
            problem,
            opening: String::new(),
        })
    }
}

/// Where JSON nests deeper than `limit`. serde_json does not look at what it skips.
fn too_deep(bytes: &[u8], limit: usize) -> Option<usize> {
    let count = |bracket| memchr::memchr_iter(bracket, bytes).count();
    if bytes.len() <= limit || count(b'{') + count(b'[') <= limit {
        return None;
    }
    let (mut depth, mut in_string, mut escaped) = (0_usize, false, false);
    bytes.iter().position(|byte| {
        match byte {
            _ if escaped => escaped = false,
            b'\\' => escaped = true,
            b'"' => in_string = !in_string,
            b'{' | b'[' if !in_string => depth += 1,
            b'}' | b']' if !in_string => depth = depth.saturating_sub(1),
            _ => {}
        }
        depth > limit
    })
}
