//! Builds trees from the YAML parser's events, with kubectl's reading of scalars, merges and
//! duplicate keys.

use std::{
    collections::HashMap,
    sync::atomic::{AtomicU64, Ordering::Relaxed},
};

use serde_saphyr::granit_parser::{
    BorrowedInput, Event, Marker, Parser, ScalarStyle, Tag, options,
};
use taintgate_model::Str;

use crate::{
    lists::{Lists, Outline},
    problem::{MAX_DEPTH, Position, Problem},
    scalar,
    tree::{Tree, Value},
};

/// How every syntax error starts.
pub(crate) const INVALID_YAML: &str = "invalid YAML";
/// What aliases may add to one document, besides ten times its own size up to 256 MiB.
const ALIAS_ALLOWANCE: usize = 32 << 20;
/// What a value counts as, besides its text.
const VALUE_WEIGHT: usize = 64;

/// What aliases may add to all of the input: 256 MiB, and twenty times what has been read.
#[derive(Debug, Default)]
pub(crate) struct AliasBudget {
    pub(crate) bytes_read: AtomicU64,
    spent: AtomicU64,
}

impl AliasBudget {
    /// For one of many small texts, which gets nothing but a multiple of its size.
    pub(crate) fn for_text(text: &str) -> Self {
        Self {
            bytes_read: (16 * text.len() as u64).into(),
            spent: (256 << 20).into(),
        }
    }
}

/// Where the parser's input starts in the text, after so many characters that are not in it.
#[derive(Clone, Copy)]
pub(crate) struct Origin {
    pub(crate) at: Position,
    pub(crate) skipped: usize,
}

/// Passes on the objects of a text that is at hand.
pub(crate) fn parse_yaml_text(
    text: &str,
    origin: Origin,
    lists: &mut Lists<'_>,
    budget: &AliasBudget,
) -> Result<(), Problem> {
    let parser = Parser::new_from_str_with_options(text, options! { emit_comments: false });
    Reader::new(parser, origin, budget).documents(lists)
}

/// The same for a text that is still being read.
pub(crate) fn parse_yaml_stream(
    text: impl Iterator<Item = char>,
    origin: Origin,
    lists: &mut Lists<'_>,
    budget: &AliasBudget,
) -> Result<(), Problem> {
    let parser = Parser::new_from_iter_with_options(text, options! { emit_comments: false });
    Reader::new(parser, origin, budget).documents(lists)
}

struct Anchored {
    value: Value,
    weight: usize,
    height: usize,
}

struct Reader<'a, 'b, I: BorrowedInput<'a>> {
    parser: Parser<'a, I>,
    origin: Origin,
    budget: &'b AliasBudget,
    anchors: HashMap<usize, Anchored>,
    /// The size of all values so far, aliases expanded; and how much of it is aliases' doing.
    weight: usize,
    spent: usize,
    /// The greatest depth within the value being read.
    deepest: usize,
    mark: Marker,
}

impl<'a, 'b, I: BorrowedInput<'a>> Reader<'a, 'b, I> {
    fn new(parser: Parser<'a, I>, origin: Origin, budget: &'b AliasBudget) -> Self {
        Self {
            parser,
            origin,
            budget,
            anchors: HashMap::new(),
            weight: 0,
            spent: 0,
            deepest: 0,
            mark: Marker::new(0, 1, 0),
        }
    }

    fn position(&self, mark: &Marker) -> Position {
        let Origin { at, skipped } = self.origin;
        match mark.line() {
            ..=1 => Position {
                column: at.column + mark.col().saturating_sub(skipped) as u32,
                ..at
            },
            line => Position {
                line: at.line + line as u32 - 1,
                column: mark.col() as u32 + 1,
            },
        }
    }

    fn here(&self) -> Position {
        self.position(&self.mark)
    }

    fn next(&mut self) -> Result<Event<'a>, Problem> {
        match self.parser.next_event() {
            Some(Ok((event, span))) => {
                self.mark = span.start;
                Ok(event)
            }
            Some(Err(error)) => {
                let (at, cause) = (self.position(error.marker()), error.info());
                Err(match cause.contains("recursion limit") {
                    true => Problem::too_deep(at),
                    false => Problem::at(at, format_args!("{INVALID_YAML}: {cause}")),
                })
            }
            None => Ok(Event::StreamEnd),
        }
    }

    fn documents(mut self, lists: &mut Lists<'_>) -> Result<(), Problem> {
        loop {
            match self.next()? {
                Event::StreamEnd => return Ok(()),
                event @ Event::Scalar(..) => {
                    let Tree { value, at, .. } = self.value(event, 0)?;
                    if value != Value::Null {
                        return Err(Problem::at(
                            at,
                            "this is not a Kubernetes object; expected apiVersion, kind and metadata",
                        ));
                    }
                }
                event if event.is_node() => self.objects(event, 0, 0, lists)?,
                _ => {}
            }
        }
    }

    /// Passes on the objects in a value, letting go of each in turn. What has an anchor is needed whole.
    fn objects(
        &mut self,
        event: Event<'a>,
        depth: usize,
        level: usize,
        lists: &mut Lists<'_>,
    ) -> Result<(), Problem> {
        match event {
            Event::SequenceStart(_, 0, _) if depth < MAX_DEPTH => loop {
                match self.next()? {
                    Event::SequenceEnd => return Ok(()),
                    event => self.objects(event, depth + 1, level, lists)?,
                }
            },
            Event::MappingStart(_, 0, _) if depth < MAX_DEPTH => {
                let (at, mut outline, mut entries) = (self.here(), Outline::default(), Vec::new());
                let mut has_merge = false;
                while let Some(key) = self.key(depth + 1)? {
                    let (event, known) = (self.next()?, entries.len());
                    if key.text == "items" && matches!(event, Event::SequenceStart(_, 0, _)) {
                        lists.items(&mut outline, level, key.at);
                        self.objects(event, depth + 1, level + 1, lists)?;
                        continue;
                    }
                    let (key_at, merges) = (key.at, key.merges);
                    key.enter(self.value(event, depth + 1)?, &mut entries)?;
                    for (key, value) in &entries[known..] {
                        lists.key(&mut outline, level, key, key_at, || {
                            value.scalar().map(Str::from)
                        })?;
                    }
                    has_merge |= merges;
                }
                if level == 0 && lists.lacks_its_end() {
                    let cause = "the List has no kind, which kubectl writes last, so the file may be cut short; save it again, or if it is whole, add kind: List";
                    return Err(Problem::at(at, cause));
                }
                // A key that overrides a merged one is no sign of two objects.
                outline.repeated.take_if(|_| has_merge);
                lists.rest_of(Tree::new(Value::map(entries), at), outline, level)
            }
            _ => lists.tree(self.value(event, depth)?, level),
        }
    }

    fn value(&mut self, event: Event<'a>, depth: usize) -> Result<Tree, Problem> {
        let (at, weight_before) = (self.here(), self.weight);
        let deepest_before = std::mem::replace(&mut self.deepest, depth);
        self.weight += VALUE_WEIGHT;
        let literal = matches!(event, Event::Scalar(_, ScalarStyle::Literal, ..));
        let (value, anchor) = match event {
            Event::Scalar(text, style, anchor, tag) => {
                self.weight += text.len();
                (resolve(Str::new(text), style, tag.as_deref(), at)?, anchor)
            }
            Event::Alias(anchor) => (self.alias(anchor, depth, at)?, 0),
            _ if depth >= MAX_DEPTH => return Err(Problem::too_deep(at)),
            Event::SequenceStart(_, anchor, _) => (self.list(depth + 1)?, anchor),
            Event::MappingStart(_, anchor, _) => (self.map(depth + 1)?, anchor),
            _ => {
                return Err(Problem::at(
                    at,
                    format_args!("{INVALID_YAML}: a value is missing"),
                ));
            }
        };
        if anchor != 0 {
            let (weight, height) = (self.weight - weight_before, self.deepest - depth);
            self.spend(weight, at)?;
            self.anchors.insert(
                anchor,
                Anchored {
                    value: value.clone(),
                    weight,
                    height,
                },
            );
        }
        self.deepest = self.deepest.max(deepest_before);
        Ok(Tree {
            literal,
            ..Tree::new(value, at)
        })
    }

    fn alias(&mut self, anchor: usize, depth: usize, at: Position) -> Result<Value, Problem> {
        let unknown = || Problem::at(at, "the alias refers to itself, or to another document");
        let &Anchored { weight, height, .. } = self.anchors.get(&anchor).ok_or_else(unknown)?;
        self.spend(weight, at)?;
        (self.weight, self.deepest) = (self.weight + weight, depth + height);
        if self.deepest > MAX_DEPTH {
            return Err(Problem::too_deep(at));
        }
        Ok(self.anchors[&anchor].value.clone())
    }

    fn spend(&mut self, weight: usize, at: Position) -> Result<(), Problem> {
        self.spent += weight;
        let allowed = ALIAS_ALLOWANCE + self.mark.index().saturating_mul(10).min(256 << 20);
        let in_all = self.budget.spent.fetch_add(weight as u64, Relaxed);
        if self.spent > allowed || in_all > (256 << 20) + 20 * self.budget.bytes_read.load(Relaxed)
        {
            return Err(Problem::at(
                at,
                "aliases expand to far more than the input's own size, which is over the limit",
            ));
        }
        Ok(())
    }

    fn list(&mut self, depth: usize) -> Result<Value, Problem> {
        let mut items = Vec::new();
        self.deepest = depth;
        loop {
            match self.next()? {
                Event::SequenceEnd => return Ok(Value::List(items)),
                event => items.push(self.value(event, depth)?),
            }
        }
    }

    fn map(&mut self, depth: usize) -> Result<Value, Problem> {
        let mut entries = Vec::new();
        self.deepest = depth;
        while let Some(key) = self.key(depth)? {
            let event = self.next()?;
            key.enter(self.value(event, depth)?, &mut entries)?;
        }
        Ok(Value::map(entries))
    }

    /// `None` at the end of the map. JSON's keys are text, so kubectl writes any other scalar out.
    fn key(&mut self, depth: usize) -> Result<Option<Key>, Problem> {
        let event = match self.next()? {
            Event::MappingEnd => return Ok(None),
            event => event,
        };
        let merges = event.scalar() == Some(("<<", ScalarStyle::Plain));
        let Tree { value, at, .. } = self.value(event, depth)?;
        let text = match value {
            Value::String(text) => text,
            Value::Bool(value, _) => value.to_string().into(),
            Value::Number(text) => {
                scalar::number(&text).map_or(text, |number| number.to_string().into())
            }
            Value::Null => return Err(Problem::at(at, "a key is empty or null")),
            Value::List(_) | Value::Map(_) => {
                let cause = "a key is a map or a list; if this is a Helm template, render it with `helm template` first";
                return Err(Problem::at(at, cause));
            }
        };
        Ok(Some(Key { text, at, merges }))
    }
}

struct Key {
    text: Str,
    at: Position,
    /// Whether it is `<<`.
    merges: bool,
}

impl Key {
    /// Unlike the YAML specification, kubectl lets a merge override the keys written before it.
    fn enter(self, value: Tree, entries: &mut Vec<(Str, Tree)>) -> Result<(), Problem> {
        if !self.merges {
            entries.push((
                self.text,
                Tree {
                    key_at: Some(self.at),
                    ..value
                },
            ));
            return Ok(());
        }
        let sources = match value.value {
            Value::List(sources) => sources,
            _ => vec![value],
        };
        for source in sources.into_iter().rev() {
            let Value::Map(merged) = source.value else {
                return Err(Problem::at(
                    source.at,
                    "the YAML merge key << takes a map or a list of maps",
                ));
            };
            entries.extend(merged);
        }
        Ok(())
    }
}

fn resolve(
    text: Str,
    style: ScalarStyle,
    tag: Option<&Tag>,
    at: Position,
) -> Result<Value, Problem> {
    let typed = tag.map(|tag| matches!(tag.core_suffix(), Some("int" | "float" | "bool" | "null")));
    if !typed.unwrap_or(style == ScalarStyle::Plain) {
        return Ok(Value::String(text));
    }
    scalar::resolve(text).ok_or_else(|| {
        Problem::at(
            at,
            "infinity and NaN are not allowed; put the text in quotes",
        )
    })
}
