//! A file held whole, for the commands that point into it or rewrite it.

use std::{
    fs,
    io::{self, Write},
    path::{Path, PathBuf},
};

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};

use crate::{Problem, Tree, Value, documents, input::unmarked_utf16};

/// A file's text, and how it was saved.
#[derive(Debug)]
pub struct File {
    /// As the user named it; `<stdin>` for standard input.
    pub name: String,
    /// Its text, or why it has none.
    pub text: Result<String, Problem>,
    path: Option<PathBuf>,
    encoding: &'static Encoding,
    has_mark: bool,
    /// Whether the text would encode to the same bytes again.
    exact: bool,
}

impl File {
    pub(crate) fn new(name: String, path: Option<&Path>, bytes: io::Result<Vec<u8>>) -> Self {
        let start = bytes.as_deref().unwrap_or_default();
        let (encoding, mark) =
            Encoding::for_bom(start).unwrap_or((unmarked_utf16(start).unwrap_or(UTF_8), 0));
        let (text, damaged) = encoding.decode_without_bom_handling(&start[mark..]);
        let text = match &bytes {
            Ok(_) => Ok(text.into_owned()),
            Err(error) => Err(Problem::anywhere(error)),
        };
        Self {
            name,
            text,
            path: path.map(Into::into),
            encoding,
            has_mark: mark > 0,
            exact: !damaged,
        }
    }

    /// Its objects, out of their documents and Lists.
    pub fn objects(&self) -> Result<Vec<Tree<'_>>, Problem> {
        let (mut pending, mut objects) = (
            documents(self.text.as_ref().map_err(Clone::clone)?)?,
            Vec::new(),
        );
        pending.reverse();
        while let Some(tree) = pending.pop() {
            let is_list = tree
                .get("items")
                .is_some_and(|items| matches!(items.value, Value::List(_)));
            match tree.value {
                Value::List(items) => pending.extend(items.into_iter().rev()),
                Value::Map(entries) if is_list => pending.extend(
                    entries
                        .into_iter()
                        .filter(|(key, _)| key == "items")
                        .map(|(_, items)| items),
                ),
                Value::Map(_) => objects.push(tree),
                _ => {}
            }
        }
        Ok(objects)
    }

    /// Replaces the file with this text, in the same encoding, all at once or not at all.
    pub fn rewrite(&mut self, text: String) -> io::Result<()> {
        let path = self
            .path
            .as_ref()
            .ok_or_else(|| io::Error::other("standard input cannot be rewritten"))?;
        if !self.exact {
            return Err(io::Error::other(
                "it is not valid UTF-8 or UTF-16, so rewriting it would change other bytes",
            ));
        }
        let whole = format!("{}{text}", if self.has_mark { "\u{feff}" } else { "" });
        let bytes = match self.encoding {
            own if own == UTF_16LE => whole.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            own if own == UTF_16BE => whole.encode_utf16().flat_map(u16::to_be_bytes).collect(),
            _ => whole.into_bytes(),
        };
        // Through any link, so that the link stays one.
        let target = fs::canonicalize(path)?;
        let mut draft = tempfile::NamedTempFile::new_in(target.parent().unwrap_or(&target))?;
        draft
            .as_file()
            .set_permissions(target.metadata()?.permissions())?;
        draft.write_all(&bytes)?;
        draft.as_file().sync_all()?;
        draft.persist(target)?;
        self.text = Ok(text);
        Ok(())
    }
}
