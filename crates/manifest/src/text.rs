//! A window onto a text that may be larger than memory.

use std::{
    fs::File,
    io::{self, Read},
    path::Path,
};

use encoding_rs::UTF_8;
use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::problem::{Position, Problem};

/// The least that is read at once.
const STEP: usize = 256 << 10;

/// The first 4 MiB of a file, which is enough to tell what it is. `None` if it is no text.
pub(crate) fn start_of(file: &Path) -> Option<String> {
    let mut text = Text::new(File::open(file).ok()?.take(4 << 20));
    while text.grow().ok()? {}
    Some(text.buffer)
}

pub(crate) struct Text<'a> {
    source: Box<dyn Read + 'a>,
    buffer: String,
    /// The first bytes of a character that a read has cut in two.
    partial: Vec<u8>,
    /// What is yet to be parsed starts here in `buffer`, and at `at` in the text.
    start: usize,
    at: Position,
    exhausted: bool,
}

impl<'a> Text<'a> {
    /// The bytes are UTF-8, unless a byte order mark says UTF-16. Like kubectl, this lets a stray
    /// Latin-1 byte in a comment pass.
    pub(crate) fn new(bytes: impl Read + 'a) -> Self {
        let source = DecodeReaderBytesBuilder::new()
            .encoding(Some(UTF_8))
            .bom_override(true)
            .build(bytes);
        Self {
            source: Box::new(source),
            buffer: String::new(),
            partial: Vec::new(),
            start: 0,
            at: Position::START,
            exhausted: false,
        }
    }

    /// What has been read and not yet consumed.
    pub(crate) fn rest(&self) -> &str {
        &self.buffer[self.start..]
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

    /// Reads more, and at least doubles [`Self::rest`]. False if the text had ended before.
    pub(crate) fn grow(&mut self) -> Result<bool, Problem> {
        if self.exhausted {
            return Ok(false);
        }
        self.buffer.drain(..self.start);
        self.start = 0;
        let (wanted, bytes) = (self.buffer.len().max(STEP), &mut self.partial);
        let read = (&mut self.source).take(wanted as u64).read_to_end(bytes);
        self.exhausted = read.map_err(|error: io::Error| Problem::anywhere(error))? < wanted;
        if memchr::memchr(0, bytes).is_some() {
            return Err(Problem::anywhere(
                "this is not a text file; expected YAML or JSON in UTF-8, or in UTF-16 with a byte order mark",
            ));
        }
        let whole =
            str::from_utf8(bytes).or_else(|error| str::from_utf8(&bytes[..error.valid_up_to()]));
        let whole = whole.map_err(Problem::anywhere)?;
        self.buffer.push_str(whole);
        bytes.drain(..whole.len());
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
