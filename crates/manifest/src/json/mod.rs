//! Reads JSON through a window, one object at a time.
//!
//! serde_json is quick only on a slice, and a dump may be larger than the memory that we may use.
//! So this steps over the outer List by hand, and gives serde_json each item as a slice.

mod parallel;

use std::{borrow::Cow, cell::Cell, fmt, io::Read};

use serde::{
    Deserialize, Deserializer,
    de::{self, IgnoredAny, MapAccess, Visitor},
};
use serde_json::de::SliceRead;
use taintgate_core::{
    Str,
    object::{Kind, Object},
};

use crate::{
    MAX_DEPTH, Position, Problem,
    header::{Header, Sink, deliver},
    pools, yaml,
};

/// The window starts small, since most files are, and doubles up to the second size.
const WINDOW: [usize; 2] = [64 << 10, 4 << 20];

/// Whether the text is JSON from end to end. YAML in flow style starts the same way.
pub(crate) fn is_json(text: &[u8]) -> bool {
    serde_json::Deserializer::from_slice(text)
        .into_iter::<IgnoredAny>()
        .all(|value| value.is_ok())
}

/// Decodes a stream of objects, Lists and arrays of them.
pub(crate) fn read(source: &mut dyn Read, sink: Sink<'_>) -> Result<(), Problem> {
    let mut window = Window::new(source);
    while window.peek()?.is_some() {
        window.value(&Header::default(), 0, sink)?;
    }
    Ok(())
}

struct Window<'a> {
    source: &'a mut dyn Read,
    buffer: Cow<'a, [u8]>,
    /// What is yet to be parsed is `buffer[start..end]`.
    start: usize,
    end: usize,
    exhausted: bool,
    /// Whether it has been refilled since its items were last shared out among threads.
    refilled: bool,
    /// Where `buffer[0]` is in the text.
    origin: Position,
}

/// What the first keys of an object tell.
#[derive(Default)]
struct Preview {
    header: Header,
    is_list: bool,
    has_metadata: bool,
}

impl<'a> Window<'a> {
    fn new(source: &'a mut dyn Read) -> Self {
        let origin = Position { line: 1, column: 1 };
        Self {
            source,
            buffer: Cow::default(),
            start: 0,
            end: 0,
            exhausted: false,
            refilled: false,
            origin,
        }
    }

    fn value(&mut self, list: &Header, depth: usize, sink: Sink<'_>) -> Result<(), Problem> {
        match self.peek()? {
            _ if depth >= MAX_DEPTH => Err(Problem::too_deep(self.position(0))),
            Some(b'[') => self.sequence(b']', |window| {
                window.peek()?;
                if std::mem::take(&mut window.refilled) {
                    window.start += parallel::items(
                        &window.buffer[window.start..window.end],
                        list,
                        depth + 1,
                        sink,
                    );
                }
                window.value(list, depth + 1, sink)
            }),
            Some(b'{') => self.object(list, depth, sink),
            _ if depth > 0 => self.skip(depth),
            _ => Err(Problem::at(
                self.position(0),
                "this is no Kubernetes object; expected apiVersion, kind and metadata",
            )),
        }
    }

    fn object(&mut self, list: &Header, depth: usize, sink: Sink<'_>) -> Result<(), Problem> {
        let Preview {
            header,
            is_list,
            has_metadata,
        } = self
            .parse(|bytes| preview(bytes, list).map(|seen| (seen, 0)))?
            .0;
        if is_list {
            return self.list(header, depth, sink);
        }
        // Finding the place costs a scan of the window, so it is left until there is a problem.
        let nowhere = Position { line: 0, column: 0 };
        let placed =
            |window: &Self, problem: Problem| Problem::at(window.position(0), problem.cause);
        let header = header.or_item_of(list);
        let kind = header
            .resolve(|| has_metadata, nowhere)
            .map_err(|p| placed(self, p))?;
        let Some(kind) = kind else {
            let (IgnoredAny, length) =
                self.parse(|bytes| measured(bytes, |source| IgnoredAny::deserialize(source)))?;
            let object = &self.buffer[self.start..][..length];
            // Pools are few and come in many shapes, so they go by way of the tree.
            if pools::may_declare(&header, object) {
                yaml::read(&String::from_utf8_lossy(object), sink, &|_| ())
                    .map_err(|p| placed(self, p))?;
            }
            return self.advance(length, depth);
        };
        let (object, length) = self.parse(|bytes| decode(kind, bytes))?;
        deliver(object, nowhere, sink).map_err(|p| placed(self, p))?;
        self.advance(length, depth)
    }

    fn list(&mut self, mut header: Header, depth: usize, sink: Sink<'_>) -> Result<(), Problem> {
        self.sequence(b'}', |window| {
            let key: Str = window.take(depth)?;
            window.expect(b':')?;
            match key.as_str() {
                "items" => window.value(&header, depth + 1, sink)?,
                "kind" => header.kind = window.take(depth)?,
                "apiVersion" => header.api_version = window.take(depth)?,
                _ => window.skip(depth + 1)?,
            }
            Ok(())
        })
    }

    /// Steps over an opening bracket, the members with their commas, and `close`.
    fn sequence(
        &mut self,
        close: u8,
        mut member: impl FnMut(&mut Self) -> Result<(), Problem>,
    ) -> Result<(), Problem> {
        self.start += 1;
        if self.peek()? != Some(close) {
            member(self)?;
            while self.peek()? == Some(b',') {
                self.start += 1;
                member(self)?;
            }
        }
        self.expect(close)
    }

    fn expect(&mut self, byte: u8) -> Result<(), Problem> {
        match self.peek()? {
            Some(found) if found == byte => self.start += 1,
            Some(_) => {
                return Err(Problem::at(
                    self.position(0),
                    format_args!("invalid JSON: expected `{}`", char::from(byte)),
                ));
            }
            None => {
                return Err(Problem::at(
                    self.position(0),
                    "invalid JSON: the text ends too soon",
                ));
            }
        }
        Ok(())
    }

    fn skip(&mut self, depth: usize) -> Result<(), Problem> {
        self.take::<IgnoredAny>(depth).map(drop)
    }

    fn take<T: de::DeserializeOwned>(&mut self, depth: usize) -> Result<T, Problem> {
        let (value, length) =
            self.parse(|bytes| measured(bytes, |source| T::deserialize(source)))?;
        self.advance(length, depth).map(|()| value)
    }

    /// Runs `parser` on what is left, with more of the text each time that it runs out.
    fn parse<T>(
        &mut self,
        parser: impl Fn(&[u8]) -> serde_json::Result<(T, usize)>,
    ) -> Result<(T, usize), Problem> {
        loop {
            let bytes = &self.buffer[self.start..self.end];
            let outcome = parser(bytes);
            // A number or a word that the window cuts in two can pass for whole, or for wrong.
            let reached = match &outcome {
                Ok((_, length)) => *length,
                Err(error) => offset_of(bytes, error),
            };
            if self.exhausted
                || reached < bytes.len() && !outcome.as_ref().is_err_and(serde_json::Error::is_eof)
            {
                return outcome.map_err(|error| self.problem(&error, reached));
            }
            self.refill()?;
        }
    }

    fn advance(&mut self, length: usize, depth: usize) -> Result<(), Problem> {
        if let Some(offset) = too_deep(&self.buffer[self.start..][..length], MAX_DEPTH - depth) {
            return Err(Problem::too_deep(self.position(offset)));
        }
        self.start += length;
        Ok(())
    }

    /// The next byte that is not white space.
    fn peek(&mut self) -> Result<Option<u8>, Problem> {
        loop {
            let rest = self.buffer[self.start..self.end].trim_ascii_start();
            self.start = self.end - rest.len();
            if !rest.is_empty() || self.exhausted {
                return Ok(rest.first().copied());
            }
            self.refill()?;
        }
    }

    fn refill(&mut self) -> Result<(), Problem> {
        self.origin = self.position(0);
        let buffer = self.buffer.to_mut();
        buffer.copy_within(self.start..self.end, 0);
        (self.start, self.end, self.refilled) = (0, self.end - self.start, true);
        let usual = (buffer.len() * 2).clamp(WINDOW[0], WINDOW[1]);
        buffer.resize(usual.max(self.end * 2), 0);
        while self.end < buffer.len() && !self.exhausted {
            let read = self
                .source
                .read(&mut buffer[self.end..])
                .map_err(Problem::anywhere)?;
            (self.end, self.exhausted) = (self.end + read, read == 0);
        }
        Ok(())
    }

    /// Where the byte `offset` into the unparsed part is.
    fn position(&self, offset: usize) -> Position {
        let before = &self.buffer[..self.start + offset];
        let characters = |bytes: &[u8]| count(bytes, |byte| byte & 0xc0 != 0x80);
        match memchr::memrchr(b'\n', before) {
            Some(last) => Position {
                line: self.origin.line + count(before, |byte| byte == b'\n'),
                column: characters(&before[last..]),
            },
            None => Position {
                column: self.origin.column + characters(before),
                ..self.origin
            },
        }
    }

    fn problem(&self, error: &serde_json::Error, offset: usize) -> Problem {
        let (text, at) = (error.to_string(), self.position(offset.saturating_sub(1)));
        let cause = text
            .rsplit_once(" at line ")
            .map_or(&*text, |(cause, _)| cause);
        match error.is_data() {
            true => Problem::at(at, cause),
            false if cause.contains("recursion limit") => Problem::too_deep(at),
            false => Problem::at(at, format_args!("invalid JSON: {cause}")),
        }
    }
}

fn offset_of(bytes: &[u8], error: &serde_json::Error) -> usize {
    let line_start = error
        .line()
        .checked_sub(2)
        .and_then(|n| memchr::memchr_iter(b'\n', bytes).nth(n));
    (line_start.map_or(0, |newline| newline + 1) + error.column()).min(bytes.len())
}

/// Runs `parser` on the value at the start of `bytes`, and also returns that value's length.
fn measured<'a, T>(
    bytes: &'a [u8],
    parser: impl FnOnce(&mut serde_json::Deserializer<SliceRead<'a>>) -> serde_json::Result<T>,
) -> serde_json::Result<(T, usize)> {
    let mut source = serde_json::Deserializer::from_slice(bytes);
    let value = parser(&mut source)?;
    Ok((value, source.into_iter::<IgnoredAny>().byte_offset()))
}

fn decode(kind: Kind, bytes: &[u8]) -> serde_json::Result<(Object, usize)> {
    measured(bytes, |source| kind.decode(source))
}

/// Reads an object's keys only until it is clear what the object is, which is nearly always two.
fn preview(bytes: &[u8], list: &Header) -> serde_json::Result<Preview> {
    struct Keys<'a>(&'a Cell<Option<Preview>>, bool);
    impl<'de> Visitor<'de> for Keys<'_> {
        type Value = ();

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("an object")
        }
        fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
            let mut seen = Preview::default();
            while let Some(key) = map.next_key::<Str>()? {
                seen.has_metadata |= key == "metadata";
                seen.is_list = key == "items";
                match key.as_str() {
                    "apiVersion" => seen.header.api_version = map.next_value()?,
                    "kind" => seen.header.kind = map.next_value()?,
                    _ if seen.is_list || self.1 => break,
                    _ => drop(map.next_value::<IgnoredAny>()?),
                }
                seen.is_list = seen
                    .header
                    .kind
                    .as_ref()
                    .is_some_and(|kind| kind.ends_with("List"));
                if seen.is_list || seen.header.kind.is_some() && seen.header.api_version.is_some() {
                    break;
                }
            }
            self.0.set(Some(seen));
            Ok(())
        }
    }
    let (seen, implied) = (
        Cell::new(None),
        Header::default().or_item_of(list).kind.is_some(),
    );
    // Stopping early looks like an error to serde_json.
    let outcome = serde_json::Deserializer::from_slice(bytes).deserialize_map(Keys(&seen, implied));
    seen.take()
        .map_or_else(|| outcome.map(|()| Preview::default()), Ok)
}

/// In chunks that a byte can count, so that it compiles to vector instructions.
fn count(bytes: &[u8], test: impl Fn(u8) -> bool) -> usize {
    let chunks = bytes.chunks(224);
    chunks
        .map(|chunk| {
            usize::from(
                chunk
                    .iter()
                    .fold(0_u8, |sum, byte| sum.wrapping_add(test(*byte).into())),
            )
        })
        .sum()
}

/// Where valid JSON nests deeper than `limit`. serde_json does not look at what it skips.
fn too_deep(bytes: &[u8], limit: usize) -> Option<usize> {
    if count(bytes, |byte| byte | 0x20 == b'{') <= limit {
        return None;
    }
    let (mut depth, mut in_string, mut escaped) = (0, false, false);
    bytes.iter().position(|byte| {
        match byte {
            _ if escaped => escaped = false,
            b'\\' => escaped = true,
            b'"' => in_string = !in_string,
            b'{' | b'[' if !in_string => depth += 1,
            b'}' | b']' if !in_string => depth -= 1,
            _ => {}
        }
        depth > limit
    })
}
