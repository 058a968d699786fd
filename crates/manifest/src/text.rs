//! A window onto a text that may be larger than memory.

use std::{
    fs::File,
    io::Read,
    ops::{Deref, Range},
    path::Path,
    sync::Arc,
};

use encoding_rs::{CoderResult, Decoder, UTF_8};
use serde::{Deserialize, Serialize};

use crate::problem::{Position, Problem};

/// The least that is read at once.
const STEP: usize = 256 << 10;
/// The decoder stops when it has less room than this.
const LONGEST_CHARACTER: usize = 4;

/// The first 4 MiB of a file, which is enough to tell what it is. `None` if it is no text.
pub(crate) fn start_of(file: &Path) -> Option<String> {
    let mut text = Text::new(File::open(file).ok()?.take(4 << 20));
    while text.grow().ok()? {}
    Arc::into_inner(text.window)
}

pub(crate) struct Text<'a> {
    source: Box<dyn Read + 'a>,
    decoder: Decoder,
    /// What the last read gave, kept for its allocation.
    bytes: Vec<u8>,
    window: Arc<String>,
    /// What is yet to be parsed starts here in `window`, and at `at` in the text.
    start: usize,
    at: Position,
    exhausted: bool,
}

/// A part of a [`Text`] that can go to another thread without being copied.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
pub(crate) struct Excerpt(Arc<String>, Range<usize>);

impl Deref for Excerpt {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0[self.1.clone()]
    }
}

impl From<String> for Excerpt {
    fn from(text: String) -> Self {
        let whole = 0..text.len();
        Self(text.into(), whole)
    }
}

impl From<Excerpt> for String {
    fn from(excerpt: Excerpt) -> Self {
        (*excerpt).into()
    }
}

impl<'a> Text<'a> {
    /// The bytes are UTF-8, unless a byte order mark says UTF-16. Like kubectl, this lets a stray
    /// Latin-1 byte in a comment pass.
    pub(crate) fn new(bytes: impl Read + 'a) -> Self {
        Self {
            source: Box::new(bytes),
            decoder: UTF_8.new_decoder(),
            bytes: Vec::new(),
            window: Arc::default(),
            start: 0,
            at: Position::START,
            exhausted: false,
        }
    }

    /// What has been read and not yet consumed.
    pub(crate) fn rest(&self) -> &str {
        &self.window[self.start..]
    }

    /// So many bytes of that.
    pub(crate) fn excerpt(&self, length: usize) -> Excerpt {
        Excerpt(Arc::clone(&self.window), self.start..self.start + length)
    }

    /// Where that starts.
    pub(crate) fn at(&self) -> Position {
        self.at
    }

    /// Whether that is all that is left of the text.
    pub(crate) fn has_ended(&self) -> bool {
        self.exhausted
    }

    pub(crate) fn consume(&mut self, length: usize) {
        self.at = self.at.after(&self.rest()[..length]);
        self.start += length;
    }

    /// Reads at least as many bytes again as [`Self::rest`] has. False if the text had ended before.
    pub(crate) fn grow(&mut self) -> Result<bool, Problem> {
        if self.exhausted {
            return Ok(false);
        }
        let (kept, wanted) = (self.rest().len(), self.rest().len().max(STEP));
        self.bytes.clear();
        let read = (self.source.by_ref().take(wanted as u64)).read_to_end(&mut self.bytes);
        self.exhausted = read.map_err(Problem::anywhere)? < wanted;

        let mut window = String::with_capacity(kept + self.bytes.len() + LONGEST_CHARACTER);
        window.push_str(self.rest());
        let mut bytes = self.bytes.as_slice();
        loop {
            let (outcome, read, _) =
                (self.decoder).decode_to_string(bytes, &mut window, self.exhausted);
            bytes = &bytes[read..];
            match outcome {
                CoderResult::InputEmpty => break,
                CoderResult::OutputFull => window.reserve(bytes.len() + LONGEST_CHARACTER),
            }
        }
        if memchr::memchr(0, &window.as_bytes()[kept..]).is_some() {
            return Err(Problem::anywhere(
                "this is not a text file; expected YAML or JSON in UTF-8, or in UTF-16 with a byte order mark",
            ));
        }
        (self.window, self.start) = (window.into(), 0);
        Ok(true)
    }

    /// The first byte from `offset` on that passes the test, with its offset. It consumes nothing.
    pub(crate) fn find(
        &mut self,
        offset: usize,
        test: impl Fn(u8) -> bool,
    ) -> Result<Option<(usize, u8)>, Problem> {
        loop {
            let found =
                (self.rest().bytes().enumerate().skip(offset)).find(|(_, byte)| test(*byte));
            if found.is_some() || !self.grow()? {
                return Ok(found);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(bytes: &[u8]) -> String {
        let (mut text, mut parts) = (Text::new(bytes), Vec::new());
        while text.grow().unwrap() {
            let half = text.rest().floor_char_boundary(text.rest().len() / 2);
            parts.push(text.excerpt(half));
            text.consume(half);
        }
        String::from_iter(parts.iter().map(|part| &**part).chain([text.rest()]))
    }

    #[test]
    fn a_character_is_whole_wherever_a_read_cuts_it() {
        for shift in 0..4 {
            let text = "a".repeat(shift) + &"🏔語語".repeat(STEP / 4);
            let units = "\u{feff}".encode_utf16().chain(text.encode_utf16());
            assert!(read(text.as_bytes()) == text);
            assert!(read(&Vec::from_iter(units.flat_map(u16::to_le_bytes))) == text);
        }
    }

    #[test]
    fn stray_bytes_become_replacement_characters() {
        assert!(read(&[0xe9; STEP + 1]) == "\u{fffd}".repeat(STEP + 1));
    }
}
