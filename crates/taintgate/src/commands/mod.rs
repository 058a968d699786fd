//! One module for each command that has arguments of its own.

pub(crate) mod log_level;
pub(crate) mod run;

use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::CommandFactory;

use crate::{
    cli::{Cli, Command},
    output,
};

pub(crate) fn dispatch(Cli { command, cluster }: Cli) -> Result<ExitCode> {
    match command {
        Command::Run(args) => block_on(run::execute(args, &cluster))?,
        Command::LogLevel(args) => block_on(log_level::execute(args))?,
        Command::Crd => output::print(&serde_saphyr::to_string(&taintgate_core::gate::crd())?)?,
        Command::Completion { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "taintgate", &mut script);
            output::print(&String::from_utf8_lossy(&script))?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn block_on<T>(command: impl Future<Output = Result<T>>) -> Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build();
    let runtime = runtime.context("cannot start the runtime")?;
    let outcome = runtime.block_on(command);
    // A name lookup that hangs must not hold up the exit.
    runtime.shutdown_background();
    outcome
}
