//! The `taintgate` command.

mod cli;
mod cluster_args;
mod commands;
mod confirm;
mod dispatch;
mod files;
mod istio_args;
mod output;
mod progress;
mod render;
mod signal;
mod source;
mod values;

use std::process::ExitCode;

fn main() -> ExitCode {
    let exit = dispatch::dispatch(cli::parse()).unwrap_or_else(|error| {
        output::fail(&error);
        commands::Exit::CouldNotRun
    });
    ExitCode::from(exit as u8)
}
