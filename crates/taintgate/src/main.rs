//! The `taintgate` command.

mod cli;
mod commands;
mod confirm;
mod output;
mod render;
mod signal;
mod source;

use std::process::ExitCode;

fn main() -> ExitCode {
    let exit = commands::dispatch(cli::parse()).unwrap_or_else(|error| {
        output::fail(&error);
        commands::Exit::CouldNotRun
    });
    ExitCode::from(exit as u8)
}
