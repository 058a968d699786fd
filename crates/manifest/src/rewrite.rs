//! Changes a file's text, and nothing about how it was saved.

use std::{
    fs,
    io::{self, Write},
    path::Path,
};

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};

/// Replaces the file with what `change` makes of its text, all at once or not at all.
pub fn rewrite(path: &Path, change: impl FnOnce(&str) -> String) -> io::Result<()> {
    // Through any link, so that the link stays one.
    let target = fs::canonicalize(path)?;
    let old = fs::read(&target)?;
    let (encoding, mark) = Encoding::for_bom(&old).unwrap_or((UTF_8, 0));
    let text = (encoding.decode_without_bom_handling_and_without_replacement(&old[mark..]))
        .ok_or_else(|| {
            io::Error::other(
                "it is not valid UTF-8 or UTF-16, so rewriting it would change other bytes",
            )
        })?;
    let text = change(&text);
    let bytes = match encoding {
        own if own == UTF_16LE => text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        own if own == UTF_16BE => text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        _ => text.into_bytes(),
    };
    let mut draft = tempfile::NamedTempFile::new_in(target.parent().unwrap_or(&target))?;
    draft
        .as_file()
        .set_permissions(target.metadata()?.permissions())?;
    draft.write_all(&old[..mark])?;
    draft.write_all(&bytes)?;
    draft.as_file().sync_all()?;
    draft.persist(target)?;
    Ok(())
}
