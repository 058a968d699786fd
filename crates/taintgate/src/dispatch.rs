//! Runs the command that was asked for.

use anyhow::{Context, Result};
use clap::CommandFactory;
use taintgate_gate::crd;

use crate::{
    cli::{Cli, Command},
    commands::{
        Exit, audit, drain, dump, explain, import, lint, log_level, release, run, simulate, status,
        taint,
    },
    output,
};

pub(crate) fn dispatch(Cli { command, cluster }: Cli) -> Result<Exit> {
    match command {
        Command::Run(args) => block_on(run::execute(args, &cluster)).map(|()| Exit::Fine),
        Command::Status(args) => block_on(status::execute(args, &cluster)),
        Command::Explain(args) => block_on(explain::execute(args, &cluster)),
        Command::Simulate(args) => block_on(simulate::execute(args, &cluster)),
        Command::Audit(args) => block_on(audit::execute(*args, &cluster)),
        Command::Dump => block_on(dump::execute(&cluster)),
        Command::Drain(args) => block_on(drain::execute(*args, &cluster)),
        Command::Taint(args) => block_on(async { Ok(taint::execute(*args, &cluster).await) }),
        Command::Release(args) => block_on(release::execute(args, &cluster)),
        Command::Lint(args) => block_on(lint::execute(args, &cluster)),
        Command::Import(args) => import::execute(&args),
        Command::LogLevel(args) => block_on(log_level::execute(args)).map(|()| Exit::Fine),
        Command::Crd => output::print(&serde_saphyr::to_string(&crd())?).map(|_| Exit::Fine),
        Command::Completion { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "taintgate", &mut script);
            output::write(|stdout| stdout.write_all(&script)).map(|_| Exit::Fine)
        }
    }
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
