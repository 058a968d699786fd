//! The command line. docs/cli.md is generated from it.

use std::{env, path::PathBuf};

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use crate::{
    cluster_args::ClusterArgs,
    commands::{
        audit, drain, explain, import, lint, log_level, release, run, simulate, status, taint,
    },
};

/// Keeps pods off a Kubernetes node until the node is really ready, and says what taints do.
#[derive(Parser)]
#[command(name = "taintgate", version, max_term_width = 100)]
// As in kubectl, the last of a repeated flag counts, so that a shell alias can be overridden.
#[command(args_override_self = true)]
pub(crate) struct Cli {
    #[command(subcommand)]
    pub(crate) command: Command,
    #[command(flatten)]
    pub(crate) cluster: ClusterArgs,
}

/// Reads the arguments, or exits. `taint` keeps kubectl's exit code for bad ones too.
pub(crate) fn parse() -> Cli {
    let program = env::args_os().next().map(PathBuf::from).unwrap_or_default();
    let mut command = Cli::command();
    if program
        .file_stem()
        .is_some_and(|name| name == "kubectl-taintgate")
    {
        command = command.bin_name("kubectl taintgate");
    }
    let parsed = command.try_get_matches();
    parsed
        .and_then(|matches| Cli::from_arg_matches(&matches))
        .unwrap_or_else(|error| {
            let lenient = Cli::command().ignore_errors(true).try_get_matches();
            if error.use_stderr()
                && lenient.is_ok_and(|matches| matches.subcommand_name() == Some("taint"))
            {
                let _ = error.print();
                std::process::exit(1);
            }
            error.exit()
        })
}

#[derive(Debug, Subcommand)]
pub(crate) enum Command {
    /// Run the controller
    Run(run::Args),
    /// Print the CustomResourceDefinition of TaintGate
    Crd,
    /// Show the gates, and the held nodes by cause
    Status(status::Args),
    /// Say why pods are Pending, a workload is short of replicas, or a node is still tainted
    Explain(explain::Args),
    /// Play manifests forward: which gates open, what may run where, and what is evicted
    Simulate(simulate::Args),
    /// Show every way into and out of a dedicated pool, and what Deny would break
    Audit(Box<audit::Args>),
    /// Print the cluster objects that predictions need, for use with -f. Environment values, arguments and other tools' annotations are left out
    Dump,
    /// Empty nodes for maintenance: say how it will end first, and keep every workload serving
    Drain(Box<drain::Args>),
    /// kubectl taint, with a preview of what it evicts and without lost updates
    Taint(Box<taint::Args>),
    /// Open held nodes by hand in an emergency, and record who did it and why in an event
    Release(release::Args),
    /// Find taint and toleration mistakes in manifests and node pools
    Lint(lint::Args),
    /// Turn another tool's configuration into TaintGates
    Import(import::Args),
    /// Read or change a running controller's log levels
    LogLevel(log_level::Args),
    /// Print a shell's completion script
    Completion {
        /// The shell
        shell: clap_complete::Shell,
    },
}
