//! The `taintgate` command.

mod cli;
mod commands;
mod output;

use std::process::ExitCode;

use clap::Parser;

fn main() -> ExitCode {
    commands::dispatch(cli::Cli::parse()).unwrap_or_else(|error| {
        output::fail(&error);
        ExitCode::from(2)
    })
}
