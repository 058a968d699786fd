//! Asking before a change that cannot be undone.

use std::io::{self, IsTerminal, Write};

use anyhow::{Result, ensure};

/// Returns if the user has said yes, with `--yes` or on the terminal.
pub(crate) fn confirm(yes: bool, question: &str) -> Result<()> {
    if yes {
        return Ok(());
    }
    let interactive = io::stdin().is_terminal() && io::stderr().is_terminal();
    ensure!(
        interactive,
        "nothing was changed, since there is no terminal to ask on; pass --yes to go ahead"
    );
    write!(io::stderr(), "{question} [y/N] ")?;
    let mut answer = String::new();
    io::stdin().read_line(&mut answer)?;
    ensure!(
        ["y", "yes"].contains(&answer.trim().to_lowercase().as_str()),
        "nothing was changed"
    );
    Ok(())
}
