//! A short cut for the YAML that most manifests keep to: ASCII, block maps and lists, and scalars and
//! flow collections that end on the line where they start. It is several times as fast as the parser.
//!
//! It reports no errors. At anything else, right or wrong, it gives up, and the parser reads the text.

use std::borrow::Cow;

use super::{Entries, keep_last, key};
use crate::{Position, Tree, Value, scalar};

/// Well within every limit of the parser's.
const MAX_DEPTH: usize = 64;
const MAX_KEY: usize = 512;

pub(super) fn documents(text: &str) -> Option<Vec<Tree<'_>>> {
    let ordinary = |byte| matches!(byte, b' '..=b'~' | b'\n' | b'\r');
    // Without an early exit, this is vectorised.
    if !text.bytes().fold(true, |all, byte| all & ordinary(byte))
        || memchr::memchr_iter(b'\r', text.as_bytes()).any(|at| !text[at..].starts_with("\r\n"))
    {
        return None;
    }
    let mut cursor = Cursor {
        text,
        line: 1,
        ..Cursor::default()
    };
    let mut trees = Vec::new();
    cursor.skip_blank_lines();
    while !cursor.rest().is_empty() {
        if cursor.column() == 0 && cursor.rest().starts_with(b"---") {
            cursor.offset += 3;
            cursor.next_line()?;
        } else if !trees.is_empty() {
            return None;
        }
        cursor.indent()?;
        trees.push(cursor.block(0)?);
    }
    Some(trees)
}

#[derive(Default)]
struct Cursor<'a> {
    text: &'a str,
    offset: usize,
    line: usize,
    line_start: usize,
    /// The entries of all the maps that are open, so that each is allocated once, at its final size.
    entries: Entries<'a>,
}

/// Whether a token ends before this byte.
fn is_gap(byte: Option<&u8>) -> bool {
    matches!(byte, None | Some(b' ' | b'\r' | b'\n'))
}

fn tree(value: Value<'_>, at: Position) -> Tree<'_> {
    Tree {
        value,
        at,
        key_at: None,
    }
}

impl<'a> Cursor<'a> {
    fn rest(&self) -> &'a [u8] {
        &self.text.as_bytes()[self.offset..]
    }

    fn column(&self) -> usize {
        self.offset - self.line_start
    }

    fn position(&self) -> Position {
        Position {
            line: self.line,
            column: self.column() + 1,
        }
    }

    /// The column of a line's first token, unless the document is over.
    fn indent(&self) -> Option<usize> {
        match (self.column(), self.rest()) {
            (_, []) | (0, [b'-', b'-', b'-', ..] | [b'.', b'.', b'.', ..]) => None,
            (column, _) => Some(column),
        }
    }

    fn skip_spaces(&mut self) {
        self.offset += self.rest().iter().take_while(|b| **b == b' ').count();
    }

    fn at_indicator(&self, indicator: u8) -> bool {
        self.rest().first() == Some(&indicator) && is_gap(self.rest().get(1))
    }

    /// Whether only spaces and a comment are left on the line. Skips the spaces.
    fn at_line_end(&mut self) -> bool {
        self.skip_spaces();
        match self.rest().first() {
            Some(b'#') => self.column() == 0 || self.text.as_bytes()[self.offset - 1] == b' ',
            other => is_gap(other),
        }
    }

    fn skip_blank_lines(&mut self) {
        while self.at_line_end() {
            let Some(length) = self.rest().iter().position(|byte| *byte == b'\n') else {
                self.offset = self.text.len();
                return;
            };
            self.offset += length + 1;
            (self.line, self.line_start) = (self.line + 1, self.offset);
        }
    }

    /// Moves to the first token of a later line, if this one has no more.
    fn next_line(&mut self) -> Option<()> {
        self.at_line_end().then(|| self.skip_blank_lines())
    }

    /// Reads whatever starts here, up to the first token of the line after it.
    fn block(&mut self, depth: usize) -> Option<Tree<'a>> {
        if self.at_indicator(b'-') {
            return self.block_list(depth + 1, 0);
        }
        let (indent, first) = (self.column(), self.inline(depth, false)?);
        if self.at_indicator(b':') {
            return self.block_map(depth + 1, indent, first);
        }
        self.next_line().map(|()| first)
    }

    /// The parser places a list that is not indented under its key `shift` columns after its dash.
    fn block_list(&mut self, depth: usize, shift: usize) -> Option<Tree<'a>> {
        let (indent, mut at, mut items) = (self.column(), self.position(), Vec::with_capacity(1));
        at.column += shift;
        while self.indent() == Some(indent) && self.at_indicator(b'-') {
            self.offset += 1;
            if depth > MAX_DEPTH || self.at_line_end() {
                return None;
            }
            items.push(self.block(depth)?);
        }
        (self.indent() <= Some(indent)).then(|| tree(Value::List(items), at))
    }

    fn block_map(&mut self, depth: usize, indent: usize, mut name: Tree<'a>) -> Option<Tree<'a>> {
        let (at, first) = (name.at, self.entries.len());
        loop {
            self.colon(&name)?;
            let value = if self.next_line().is_none() {
                let value = self.inline(depth, false)?;
                self.next_line().map(|()| value)?
            } else if self.indent() > Some(indent) {
                self.block(depth)?
            } else if self.indent() == Some(indent) && self.at_indicator(b'-') {
                self.block_list(depth + 1, self.dash_width())?
            } else {
                return None;
            };
            self.enter(name, value)?;
            match self.indent() {
                Some(next) if next > indent => return None,
                Some(next) if next == indent => name = self.inline(depth, false)?,
                _ => return Some(self.close_map(first, at)),
            }
        }
    }

    fn dash_width(&self) -> usize {
        1 + self.rest()[1..].iter().take_while(|b| **b == b' ').count()
    }

    fn colon(&mut self, name: &Tree<'a>) -> Option<()> {
        let fits = self.column() < name.at.column + MAX_KEY && name.scalar()? != "<<";
        (fits && self.at_indicator(b':')).then(|| self.offset += 1)
    }

    fn enter(&mut self, name: Tree<'a>, value: Tree<'a>) -> Option<()> {
        let key_at = Some(name.at);
        let entry = (key(name).ok()?, Tree { key_at, ..value });
        self.entries.push(entry);
        Some(())
    }

    fn close_map(&mut self, first: usize, at: Position) -> Tree<'a> {
        let entries = self.entries.drain(first..).collect();
        tree(Value::Map(keep_last(entries)), at)
    }

    /// A scalar or a flow collection, and the spaces after it.
    fn inline(&mut self, depth: usize, in_flow: bool) -> Option<Tree<'a>> {
        let (at, first) = (self.position(), self.entries.len());
        let value = match *self.rest() {
            _ if depth > MAX_DEPTH => return None,
            [b'[', ..] => {
                let mut items = Vec::new();
                self.flow(b']', |this| {
                    this.inline(depth + 1, true).map(|item| items.push(item))
                })?;
                Value::List(items)
            }
            [b'{', ..] => {
                self.flow(b'}', |this| {
                    let name = this.inline(depth + 1, true)?;
                    this.colon(&name)?;
                    this.skip_spaces();
                    let value = this.inline(depth + 1, true)?;
                    this.enter(name, value)
                })?;
                self.close_map(first, at).value
            }
            [quote @ (b'"' | b'\''), ref inside @ ..] => {
                let length = memchr::memchr3(quote, b'\\', b'\n', inside)?;
                (inside[length] == quote).then_some(())?;
                Value::String(self.take(length + 2)[1..=length].into())
            }
            [b'-', next, ..] if next == b'-' || next.is_ascii_alphanumeric() => {
                self.unquoted(in_flow)?
            }
            [start, ..] if start.is_ascii_alphanumeric() || b"/._$(+~".contains(&start) => {
                self.unquoted(in_flow)?
            }
            _ => return None,
        };
        self.skip_spaces();
        Some(tree(value, at))
    }

    fn flow(&mut self, close: u8, mut item: impl FnMut(&mut Self) -> Option<()>) -> Option<()> {
        loop {
            // The opening bracket, or a comma.
            self.offset += 1;
            self.skip_spaces();
            if self.rest().first() != Some(&close) {
                item(self)?;
            }
            match *self.rest().first()? {
                b',' => {}
                byte => return (byte == close).then(|| self.offset += 1),
            }
        }
    }

    fn unquoted(&mut self, in_flow: bool) -> Option<Value<'a>> {
        let (rest, mut length) = (self.rest(), 0);
        for (index, byte) in rest.iter().enumerate() {
            match byte {
                b'\r' | b'\n' => break,
                b':' if is_gap(rest.get(index + 1)) => break,
                b'#' if length < index => break,
                b',' | b']' | b'}' if in_flow => break,
                b'[' | b'{' | b':' | b'?' if in_flow => return None,
                b'-' if in_flow && length < index => return None,
                b' ' => {}
                _ => length = index + 1,
            }
        }
        scalar::resolve(Cow::Borrowed(self.take(length)))
    }

    fn take(&mut self, length: usize) -> &'a str {
        self.offset += length;
        &self.text[self.offset - length..self.offset]
    }
}

#[cfg(test)]
mod tests {
    use super::{super::parse, documents};

    const SAMPLE: &str = "\
# A comment
---
kind: Pod   # another
metadata:
  labels: {app: web, 'on': \"yes\", list: [1, -2.5, {}], }

spec:
  args:
  - --port=80:8080
  -   - a b#c
      - key: ~
        0x1f: []
  key: first
  key:
    last
---
- true
";

    #[test]
    fn ordinary_manifests_take_the_short_cut() {
        for text in [SAMPLE, &SAMPLE.replace('\n', "\r\n"), SAMPLE.trim_end()] {
            assert_eq!(documents(text), Some(parse(text).expect("valid YAML")));
        }
    }

    #[test]
    fn whatever_takes_the_short_cut_is_read_as_the_parser_reads_it() {
        let pieces: Vec<&str> = " |  |\n|\n  |\r\n|\r|\t|- |-|--|---|...|:|: |,|#| #|[|]|{|}|'|\"|\\|?|? |&a |*a|!|>|%|@|<<|a|1|.|~|é|a: b|\n- "
            .split('|')
            .chain(["|", "", "", ""])
            .collect();
        let (mut random, mut taken) = (fastrand::Rng::with_seed(1), 0);
        let lines: Vec<&str> = SAMPLE.split_inclusive('\n').collect();
        for _ in 0..60_000 {
            let from = random.usize(..lines.len());
            let mut text = lines[from..=random.usize(from..lines.len())].concat();
            for _ in 0..random.usize(1..4) {
                let start = text.floor_char_boundary(random.usize(..=text.len()));
                let end = text.floor_char_boundary(start + random.usize(..3));
                text.replace_range(start..end, pieces[random.usize(..pieces.len())]);
            }
            if let Some(trees) = documents(&text) {
                assert_eq!(Ok(trees), parse(&text), "{text:?}");
                taken += 1;
            }
        }
        assert!(taken > 5_000, "only {taken} texts were compared");
    }

    #[test]
    fn deep_nesting_is_left_to_the_parser() {
        for opening in ["- ", "[", "{a: "] {
            assert_eq!(documents(&format!("{}x", opening.repeat(100_000))), None);
        }
    }
}
