//! Takes objects out of Lists, for JSON and YAML alike.
//!
//! A parser tells this of each key of a map that may be an object or a List. It is a List once it
//! has a list of `items`, which kubectl writes before the `kind`.

use std::io::{BufReader, BufWriter, Seek};

use taintgate_model::Str;
use tempfile::{SpooledTempFile, spooled_tempfile};

use crate::{
    header::Header,
    manifest::{Body, Manifest},
    problem::{Position, Problem},
    tree::{Tree, Value},
};

/// Items that wait for their List's kind go to a temporary file past this size.
const IN_MEMORY: usize = 16 << 20;

/// What comes out of a text.
pub(crate) enum Parsed {
    Manifest(Manifest),
    Warning(Problem),
}

/// What the keys of one map have shown so far.
#[derive(Default)]
pub(crate) struct Outline {
    header: Header,
    has_metadata: bool,
    pub(crate) is_list: bool,
    /// The first key that shows two objects to have run together.
    pub(crate) repeated: Option<(&'static str, Position)>,
}

impl Outline {
    pub(crate) fn has_kind(&self) -> bool {
        self.header.kind.is_some()
    }
}

#[derive(Default)]
struct OpenList {
    header: Header,
    /// The items that have no kind of their own, while the List has none either; and their number.
    waiting: Option<(BufWriter<SpooledTempFile>, usize)>,
    /// Whether it had a kind, which has served the items that waited for it.
    had_kind: bool,
}

pub(crate) struct Lists<'a> {
    /// From the outermost in.
    open: Vec<OpenList>,
    sink: &'a mut dyn FnMut(Parsed) -> Result<(), Problem>,
}

impl<'a> Lists<'a> {
    pub(crate) fn new(sink: &'a mut dyn FnMut(Parsed) -> Result<(), Problem>) -> Self {
        Self {
            open: Vec::new(),
            sink,
        }
    }

    /// A key other than a list of `items`, of a map inside `level` Lists.
    pub(crate) fn key(
        &mut self,
        outline: &mut Outline,
        level: usize,
        key: &str,
        at: Position,
        text: impl FnOnce() -> Option<Str>,
    ) -> Result<(), Problem> {
        let header = match self.open.get_mut(level).filter(|_| outline.is_list) {
            Some(list) => &mut list.header,
            None => &mut outline.header,
        };
        match key {
            "apiVersion" => header.api_version = text(),
            "kind" => {
                let again = std::mem::replace(&mut header.kind, text()).is_some();
                outline.repeated = outline.repeated.or(again.then_some(("kind", at)));
            }
            "metadata" => outline.has_metadata = true,
            _ => {}
        }
        // Two Lists may have run together, so a kind serves only the items that wait for it.
        if let Some(list) = self.open.get(level).filter(|_| outline.is_list)
            && list.waiting.is_some()
            && list.header.api_version.is_some()
            && list.header.of_items().is_some()
        {
            self.release(level)?;
            let list = &mut self.open[level];
            (list.header.kind, list.had_kind) = (None, true);
        }
        Ok(())
    }

    /// The map has a list of `items`, which come next, at `level + 1`.
    pub(crate) fn items(&mut self, outline: &mut Outline, level: usize, at: Position) {
        if std::mem::replace(&mut outline.is_list, true) {
            outline.repeated.get_or_insert(("items", at));
        }
        // It is open already if YAML's parser has taken over from JSON's in the middle of it.
        if self.open.len() == level {
            let header = outline.header.clone();
            self.open.push(OpenList {
                header,
                ..OpenList::default()
            });
        }
    }

    /// Whether the outermost List has its `apiVersion` but no `kind`. YAML that is cut short is
    /// still valid, and nothing else shows that the end of a dump is missing.
    pub(crate) fn lacks_its_end(&self) -> bool {
        self.open.first().is_some_and(|list| {
            list.header.api_version.is_some() && list.header.kind.is_none() && !list.had_kind
        })
    }

    /// The map has ended. `body` is asked for unless it was a List.
    pub(crate) fn end(
        &mut self,
        outline: Outline,
        level: usize,
        at: Position,
        body: impl FnOnce() -> Body,
    ) -> Result<(), Problem> {
        let Outline {
            header,
            has_metadata,
            is_list,
            repeated,
        } = outline;
        if let Some((key, at)) = repeated {
            let outcome = match is_list {
                true => {
                    "The items of both Lists are read here, but kubectl would keep only the last"
                }
                false => "Of each key only the last counts, as for kubectl",
            };
            let cause = format!(
                "the key {key} is repeated, as when files are joined without --- between them. {outcome}"
            );
            (self.sink)(Parsed::Warning(Problem::at(at, cause)))?;
        }
        if is_list {
            self.release(level)?;
            self.open.truncate(level);
            return Ok(());
        }
        let mut manifest = Manifest {
            at,
            header,
            has_metadata,
            body: body(),
            json_tree: Default::default(),
            usage: Default::default(),
            renamed: None,
        };
        if let Some(list) = self
            .open
            .last_mut()
            .filter(|_| manifest.header.kind.is_none())
        {
            match list
                .header
                .of_items()
                .filter(|header| header.api_version.is_some())
            {
                Some(header) => manifest.header = header,
                None => {
                    let (spool, count) = list
                        .waiting
                        .get_or_insert_with(|| (BufWriter::new(spooled_tempfile(IN_MEMORY)), 0));
                    *count += 1;
                    return rmp_serde::encode::write(spool, &manifest).map_err(spool_failure);
                }
            }
        }
        (self.sink)(Parsed::Manifest(manifest))
    }

    /// A value that has been parsed whole: an object, a List, or a list of them.
    pub(crate) fn tree(&mut self, tree: Tree, level: usize) -> Result<(), Problem> {
        let mut outline = Outline::default();
        for (key, value) in tree.entries() {
            self.key(&mut outline, level, key, value.at, || {
                value.scalar().map(Str::from)
            })?;
        }
        self.rest_of(tree, outline, level)
    }

    /// [`Self::tree`], for a map whose keys have been told.
    pub(crate) fn rest_of(
        &mut self,
        tree: Tree,
        mut outline: Outline,
        level: usize,
    ) -> Result<(), Problem> {
        if let Some(Tree {
            value: Value::List(items),
            at,
            ..
        }) = tree.get("items")
        {
            self.items(&mut outline, level, *at);
            items
                .iter()
                .try_for_each(|item| self.tree(item.clone(), level + 1))?;
        }
        match tree.value {
            Value::Map(_) => self.end(outline, level, tree.at, || Body::Tree(tree)),
            Value::List(items) => items
                .into_iter()
                .try_for_each(|item| self.tree(item, level)),
            // A list of anything else is some other tool's file.
            _ => Ok(()),
        }
    }

    fn release(&mut self, level: usize) -> Result<(), Problem> {
        let list = &mut self.open[level];
        let Some((spool, count)) = list.waiting.take() else {
            return Ok(());
        };
        let mut spool = BufReader::new(spool.into_inner().map_err(spool_failure)?);
        spool.rewind().map_err(spool_failure)?;
        for _ in 0..count {
            let mut manifest: Manifest = rmp_serde::from_read(&mut spool).map_err(spool_failure)?;
            manifest.header = list.header.of_items().unwrap_or(manifest.header);
            (self.sink)(Parsed::Manifest(manifest))?;
        }
        Ok(())
    }
}

fn spool_failure(error: impl std::fmt::Display) -> Problem {
    Problem::anywhere(format_args!(
        "cannot set the List's items aside until its kind is known: {error}; point TMPDIR at a folder with room, or put kind before items"
    ))
}
