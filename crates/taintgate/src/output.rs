//! Standard output and standard error.

use std::io::{self, Write};

use anyhow::{Context, Result};
use taintgate_core::text::printable;

/// Prints a result. A reader that has seen enough and closed the pipe is no error.
pub(crate) fn print(text: &str) -> Result<()> {
    let mut stdout = io::stdout().lock();
    match stdout
        .write_all(text.as_bytes())
        .and_then(|()| stdout.flush())
    {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => written.context("cannot write to standard output"),
    }
}

/// Prints why the command could not run, as one line.
pub(crate) fn fail(error: &anyhow::Error) {
    let _ = writeln!(io::stderr(), "error: {}", printable(&format!("{error:#}")));
}
