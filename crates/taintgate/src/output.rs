//! Standard output and standard error.

use std::io::{self, BufWriter, Write};

use anyhow::{Context, Result};
use serde::Serialize;
use taintgate_model::text::printable;

/// Writes a result. False if the reader has seen enough and closed the pipe, which is no error.
pub(crate) fn write(content: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<bool> {
    let mut stdout = BufWriter::new(io::stdout().lock());
    match content(&mut stdout).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(false),
        written => written
            .map(|()| true)
            .context("cannot write to standard output"),
    }
}

/// [`write`], for text.
pub(crate) fn print(text: &str) -> Result<bool> {
    write(|stdout| stdout.write_all(text.as_bytes()))
}

/// [`write`], for JSON, which gets its `version`.
pub(crate) fn json(report: &impl Serialize, pretty: bool) -> Result<bool> {
    #[derive(Serialize)]
    struct Versioned<T> {
        version: u8,
        #[serde(flatten)]
        report: T,
    }
    let document = Versioned { version: 1, report };
    write(|stdout| {
        match pretty {
            true => serde_json::to_writer_pretty(&mut *stdout, &document)?,
            false => serde_json::to_writer(&mut *stdout, &document)?,
        }
        writeln!(stdout)
    })
}

/// Prints text that has been made harmless already, on stderr.
pub(crate) fn note(text: &str) {
    let _ = io::stderr().write_all(text.as_bytes());
}

/// Prints one line on stderr.
pub(crate) fn complain(line: &str) {
    note(&format!("{}\n", printable(line)));
}

/// Prints something to bear in mind about the result.
pub(crate) fn warn(text: &str) {
    complain(&format!("warning: {text}"));
}

/// Prints why the command could not run, as one line.
pub(crate) fn fail(error: &anyhow::Error) {
    complain(&format!("error: {error:#}"));
}
