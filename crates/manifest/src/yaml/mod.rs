//! Builds trees from the YAML parser's events, with kubectl's reading of scalars, merges and
//! duplicate keys.

mod plain;

use std::{borrow::Cow, collections::HashMap};

use serde::Deserialize;
use serde_saphyr::granit_parser::{Event, Marker, Parser, ScalarStyle, StrInput, Tag, options};

use taintgate_core::object::Object;

use crate::{
    MAX_DEPTH, Position, Problem, Tree, Value,
    header::{Header, Sink, deliver},
    pools, scalar,
};

/// What aliases may add to a text, besides ten times its own size. A value counts as 64 bytes.
const ALIAS_ALLOWANCE: usize = 32 << 20;
const VALUE_WEIGHT: usize = 64;

/// Every document of the text, whole.
pub fn documents(text: &str) -> Result<Vec<Tree<'_>>, Problem> {
    plain::documents(text).map_or_else(|| parse(text), Ok)
}

fn parse(text: &str) -> Result<Vec<Tree<'_>>, Problem> {
    let (mut reader, mut trees) = (Reader::new(text), Vec::new());
    while let Some(tree) = reader.document(&mut |item, _| Ok(Some(item)))? {
        trees.push(tree);
    }
    Ok(trees)
}

/// Decodes the text's objects. A List's items are let go one by one, as they are read.
pub(crate) fn read(text: &str, sink: Sink<'_>, progress: &dyn Fn(usize)) -> Result<(), Problem> {
    let mut reader = Reader::new(text);
    loop {
        let document = reader.document(&mut |item, offset| {
            progress(offset);
            // An item without a kind must wait for its list's, which may come after it.
            match item.get("kind") {
                Some(_) => emit(&item, &Header::default(), sink).map(|()| None),
                None => Ok(Some(item)),
            }
        })?;
        match document {
            Some(document) => emit(&document, &Header::default(), sink)?,
            None => return Ok(()),
        }
    }
}

fn emit(tree: &Tree<'_>, list: &Header, sink: Sink<'_>) -> Result<(), Problem> {
    match &tree.value {
        Value::Null => return Ok(()),
        Value::List(items) => {
            // A list of anything else is some other tool's file, such as a JSON patch.
            let mut objects = items
                .iter()
                .filter(|item| matches!(item.value, Value::Map(_)));
            return objects.try_for_each(|item| emit(item, list, sink));
        }
        Value::Map(_) => {}
        _ => {
            return Err(Problem::at(
                tree.at,
                "this is no Kubernetes object; expected apiVersion, kind and metadata",
            ));
        }
    }
    let header = Header::deserialize(tree)?.or_item_of(list);
    if let Some(
        items @ Tree {
            value: Value::List(_),
            ..
        },
    ) = tree.get("items")
    {
        return emit(items, &header, sink);
    }
    match header.resolve(|| tree.get("metadata").is_some(), tree.at)? {
        Some(kind) => deliver(
            kind.decode(tree)
                .map_err(|problem| problem.within(tree.at))?,
            tree.at,
            sink,
        ),
        None => {
            let mut pools = pools::declared(tree)
                .into_iter()
                .filter_map(|declared| Some((declared.pool?, declared.tree.at)));
            pools.try_for_each(|(pool, at)| deliver(Object::Pools(vec![pool]), at, sink))
        }
    }
}

/// Is offered each item of a document's `items`, with its byte offset, and returns it to keep it.
type OnItem<'r, 'a> = &'r mut dyn FnMut(Tree<'a>, usize) -> Result<Option<Tree<'a>>, Problem>;

#[derive(Clone)]
struct Anchored<'a> {
    tree: Tree<'a>,
    weight: usize,
    height: usize,
}

struct Reader<'a> {
    parser: Parser<'a, StrInput<'a>>,
    anchors: HashMap<usize, Anchored<'a>>,
    /// The size of all values so far, aliases expanded; and how much more aliases may add.
    weight: usize,
    allowance: usize,
    /// The greatest depth within the value being read.
    deepest: usize,
    mark: Marker,
}

fn position(mark: &Marker) -> Position {
    Position {
        line: mark.line(),
        column: mark.col() + 1,
    }
}

impl<'a> Reader<'a> {
    fn new(text: &'a str) -> Self {
        Self {
            parser: Parser::new_from_str_with_options(text, options! { emit_comments: false }),
            anchors: HashMap::new(),
            weight: 0,
            allowance: ALIAS_ALLOWANCE + text.len().saturating_mul(10).min(ALIAS_ALLOWANCE * 8),
            deepest: 0,
            mark: Marker::new(0, 1, 0),
        }
    }

    fn next(&mut self) -> Result<Event<'a>, Problem> {
        match self.parser.next_event() {
            Some(Ok((event, span))) => {
                self.mark = span.start;
                Ok(event)
            }
            Some(Err(error)) if error.info().contains("recursion limit") => {
                Err(Problem::too_deep(position(error.marker())))
            }
            Some(Err(error)) => Err(Problem::at(
                position(error.marker()),
                format_args!("invalid YAML: {}", error.info()),
            )),
            None => Ok(Event::StreamEnd),
        }
    }

    fn document(&mut self, on_item: OnItem<'_, 'a>) -> Result<Option<Tree<'a>>, Problem> {
        self.anchors.clear();
        loop {
            match self.next()? {
                Event::StreamEnd => return Ok(None),
                event if event.is_node() => return self.value(event, 0, Some(on_item)).map(Some),
                _ => {}
            }
        }
    }

    /// `on_item` is passed only along the path from the document to its `items`.
    fn value(
        &mut self,
        event: Event<'a>,
        depth: usize,
        on_item: Option<OnItem<'_, 'a>>,
    ) -> Result<Tree<'a>, Problem> {
        let (at, weight_before) = (position(&self.mark), self.weight);
        let deepest_before = std::mem::replace(&mut self.deepest, depth);
        self.weight += VALUE_WEIGHT;
        let (value, anchor) = match event {
            Event::Scalar(text, style, anchor, tag) => {
                self.weight += text.len();
                (resolve(text, style, tag.as_deref(), at)?, anchor)
            }
            Event::Alias(anchor) => (self.alias(anchor, depth, at)?, 0),
            _ if depth == MAX_DEPTH => return Err(Problem::too_deep(at)),
            Event::SequenceStart(_, anchor, _) => (
                self.list(depth + 1, on_item.filter(|_| depth == 1 && anchor == 0))?,
                anchor,
            ),
            Event::MappingStart(_, anchor, _) => {
                (self.map(depth + 1, on_item.filter(|_| depth == 0))?, anchor)
            }
            _ => return Err(Problem::at(at, "invalid YAML: a value is missing")),
        };
        let tree = Tree {
            value,
            at,
            key_at: None,
        };
        if anchor != 0 {
            let (weight, height) = (self.weight - weight_before, self.deepest - depth);
            self.spend(weight, at)?;
            self.anchors.insert(
                anchor,
                Anchored {
                    tree: tree.clone(),
                    weight,
                    height,
                },
            );
        }
        self.deepest = self.deepest.max(deepest_before);
        Ok(tree)
    }

    fn alias(&mut self, anchor: usize, depth: usize, at: Position) -> Result<Value<'a>, Problem> {
        let unknown = || Problem::at(at, "the alias refers to itself, or to another document");
        let &Anchored { weight, height, .. } = self.anchors.get(&anchor).ok_or_else(unknown)?;
        self.spend(weight, at)?;
        (self.weight, self.deepest) = (self.weight + weight, depth + height);
        if self.deepest > MAX_DEPTH {
            return Err(Problem::too_deep(at));
        }
        Ok(self.anchors[&anchor].tree.value.clone())
    }

    fn spend(&mut self, weight: usize, at: Position) -> Result<(), Problem> {
        let exhausted = || {
            Problem::at(
                at,
                "aliases expand to far more than the file's own size, which is over the limit",
            )
        };
        self.allowance = self.allowance.checked_sub(weight).ok_or_else(exhausted)?;
        Ok(())
    }

    fn list(
        &mut self,
        depth: usize,
        mut on_item: Option<OnItem<'_, 'a>>,
    ) -> Result<Value<'a>, Problem> {
        let mut items = Vec::new();
        self.deepest = depth;
        loop {
            let item = match self.next()? {
                Event::SequenceEnd => return Ok(Value::List(items)),
                event => self.value(event, depth, None)?,
            };
            match &mut on_item {
                Some(on_item) => items.extend(on_item(item, self.mark.byte_offset().unwrap_or(0))?),
                None => items.push(item),
            }
        }
    }

    fn map(
        &mut self,
        depth: usize,
        mut on_item: Option<OnItem<'_, 'a>>,
    ) -> Result<Value<'a>, Problem> {
        let mut entries = Vec::new();
        self.deepest = depth;
        loop {
            let event = match self.next()? {
                Event::MappingEnd => return Ok(Value::Map(keep_last(entries))),
                event => event,
            };
            let merges = event.scalar() == Some(("<<", ScalarStyle::Plain));
            let key_at = Some(position(&self.mark));
            let key = key(self.value(event, depth, None)?)?;
            let event = self.next()?;
            let value = match &mut on_item {
                Some(on_item) if key == "items" => self.value(event, depth, Some(*on_item))?,
                _ => self.value(event, depth, None)?,
            };
            if merges {
                merge(&mut entries, value)?;
            } else {
                entries.push((key, Tree { key_at, ..value }));
            }
        }
    }
}

fn resolve<'a>(
    text: Cow<'a, str>,
    style: ScalarStyle,
    tag: Option<&Tag>,
    at: Position,
) -> Result<Value<'a>, Problem> {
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

/// JSON's keys are text, so kubectl writes any other scalar out.
fn key(tree: Tree<'_>) -> Result<Cow<'_, str>, Problem> {
    match tree.value {
        Value::String(text) => Ok(text),
        Value::Bool(value, _) => Ok(value.to_string().into()),
        Value::Number(value, _) => Ok(value.to_string().into()),
        Value::Null => Err(Problem::at(tree.at, "a key is empty or null")),
        Value::List(_) | Value::Map(_) => Err(Problem::at(
            tree.at,
            "a key is a map or a list; if this is a Helm template, render it with `helm template` first",
        )),
    }
}

type Entries<'a> = Vec<(Cow<'a, str>, Tree<'a>)>;

/// Unlike the YAML specification, kubectl lets a merge override the keys written before it.
fn merge<'a>(entries: &mut Entries<'a>, source: Tree<'a>) -> Result<(), Problem> {
    let sources = match source.value {
        Value::List(sources) => sources,
        _ => vec![source],
    };
    for source in sources.into_iter().rev() {
        let Value::Map(merged) = source.value else {
            return Err(Problem::at(source.at, "<< takes a map or a list of maps"));
        };
        entries.extend(merged);
    }
    Ok(())
}

/// Of a key that repeats, kubectl keeps the last.
fn keep_last(mut entries: Entries<'_>) -> Entries<'_> {
    if !entries.is_sorted_by(|a, b| a.0 < b.0) {
        entries.reverse();
        entries.sort_by(|a, b| a.0.cmp(&b.0));
        entries.dedup_by(|a, b| a.0 == b.0);
    }
    entries
}
