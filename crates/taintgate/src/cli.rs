//! The command line. docs/cli.md is generated from it.

use std::{env, path::PathBuf, time::Duration};

use clap::{Args, CommandFactory, FromArgMatches, Parser, Subcommand};
use taintgate_cluster::Connection;
use taintgate_core::{gate::Gate, syntax, time::parse_duration, well_known};

use crate::commands::{explain, import, lint, log_level, release, run, simulate, status, taint};

/// Keeps pods off a Kubernetes node until the node is really ready, and says what taints do.
#[derive(Debug, Parser)]
#[command(name = "taintgate", version, max_term_width = 100)]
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
    /// Say why a pod is Pending, a DaemonSet is missing from nodes, or a node is still tainted
    Explain(explain::Args),
    /// Play manifests forward: which gates open, what may run where, and what is evicted
    Simulate(simulate::Args),
    /// kubectl taint, with a preview of what it evicts and without lost updates
    Taint(Box<taint::Args>),
    /// Open held nodes by hand in an emergency, on the record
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

#[derive(Debug, Args)]
#[command(next_help_heading = "Cluster")]
pub(crate) struct ClusterArgs {
    /// The kubeconfig to use [default: $KUBECONFIG, ~/.kube/config, then the pod's own account]
    #[arg(long, global = true, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The kubeconfig context to use
    #[arg(long, global = true, value_name = "NAME")]
    context: Option<String>,
}

impl ClusterArgs {
    pub(crate) fn connection(&self, compress: bool) -> Connection {
        Connection {
            kubeconfig: self.kubeconfig.clone(),
            context: self.context.clone(),
            compress,
        }
    }
}

#[derive(Clone, Debug, Args)]
#[command(next_help_heading = "Istio")]
pub(crate) struct IstioArgs {
    /// Add Istio's gate, built in and named "istio". A stored gate of that name replaces it
    #[arg(
        long,
        env = "PILOT_ENABLE_NODE_UNTAINT_CONTROLLERS",
        hide_env_values = true
    )]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    #[arg(value_name = "BOOL", value_parser = go_bool)]
    istio: Option<bool>,
    /// Where that gate looks for pods labelled k8s-app=istio-cni-node
    #[arg(long, visible_alias = "cniNamespace", default_value = "istio-system")]
    #[arg(value_name = "NAMESPACE", value_parser = namespace)]
    cni_namespace: String,
    /// The key that it lifts
    #[arg(
        long,
        env = "PILOT_NODE_UNTAINT_CONTROLLERS_TAINT_NAME",
        hide_env_values = true
    )]
    #[arg(default_value = well_known::ISTIO_NOT_READY, value_name = "KEY", value_parser = istio_key)]
    istio_taint: String,
}

impl IstioArgs {
    pub(crate) fn gate(&self) -> Option<Gate> {
        (self.istio == Some(true)).then(|| Gate::istio(&self.cni_namespace, &self.istio_taint))
    }
}

/// Go's `strconv.ParseBool`, which reads istiod's variable. Charts render an unset one as empty.
pub(crate) fn go_bool(text: &str) -> Result<bool, &'static str> {
    match text.to_ascii_lowercase().as_str() {
        "1" | "t" | "true" => Ok(true),
        "" | "0" | "f" | "false" => Ok(false),
        _ => Err("must be true or false"),
    }
}

pub(crate) fn duration(text: &str) -> Result<Duration, &'static str> {
    parse_duration(if text == "0" { "0s" } else { text })
        .ok_or("must be a duration such as 90s or 1h30m")
}

pub(crate) fn namespace(text: &str) -> Result<String, &'static str> {
    let rule = "must be the name of a namespace: lower-case letters, digits and '-'";
    syntax::is_namespace(text)
        .then(|| text.to_owned())
        .ok_or(rule)
}

fn istio_key(text: &str) -> Result<String, String> {
    let key = if text.is_empty() {
        well_known::ISTIO_NOT_READY
    } else {
        text
    };
    match Gate::istio("default", key).policy {
        Ok(_) => Ok(key.into()),
        Err(error) => Err(error.problem.into()),
    }
}
