//! One module for each command.

pub(crate) mod audit;
pub(crate) mod drain;
pub(crate) mod dump;
pub(crate) mod explain;
pub(crate) mod import;
pub(crate) mod lint;
pub(crate) mod log_level;
pub(crate) mod release;
pub(crate) mod run;
pub(crate) mod simulate;
pub(crate) mod status;
pub(crate) mod taint;

use clap::ValueEnum;

/// How a command ended. Its number is the exit code.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Exit {
    Fine = 0,
    Findings = 1,
    CouldNotRun = 2,
}

impl Exit {
    fn with_findings(any: bool) -> Self {
        if any { Self::Findings } else { Self::Fine }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub(crate) enum Format {
    Text,
    Json,
}

/// What else counts as a finding.
#[derive(Clone, Copy, Debug, clap::ValueEnum)]
pub(crate) enum Deny {
    /// A workload may get fewer replicas than it wants
    Short,
}
