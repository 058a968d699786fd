//! `cargo xtask chaos`.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use taintgate_chaos::{Plan, Promise};
use taintgate_testkit::repository;

const PROMISES: [Promise; 7] = [
    Promise::OpensOnlyWhenPassed,
    Promise::KeepsForeignTaints,
    Promise::KeepsToTheCap,
    Promise::OpensInTheEnd,
    Promise::KeepsToMaxReplaced,
    Promise::SparesOpenedNodes,
    Promise::SparesWorkloads,
];

#[derive(clap::Args)]
pub(crate) struct Options {
    /// Decides the acts and the faults [default: a random one]
    #[arg(long)]
    seed: Option<u64>,
    /// How long the faults go on. Each is played at least once, which takes about 30 s
    #[arg(long, value_name = "SECONDS", default_value_t = 120)]
    duration: u64,
    /// Instead of injecting faults, make the controller break this promise, to see the checker fail
    #[arg(long = "break", value_name = "PROMISE", value_parser = breakable)]
    broken: Option<Promise>,
    /// Run this build of taintgate, such as an earlier release, instead of the checkout's
    #[arg(long, value_name = "FILE")]
    pub(crate) binary: Option<PathBuf>,
}

fn breakable(number: &str) -> Result<Promise, &'static str> {
    let found = PROMISES
        .into_iter()
        .find(|promise| number.parse() == Ok(*promise as u8));
    found.ok_or("expected 1 to 4, or 6 to 8")
}

pub(crate) fn run(taintgate: &Path, options: &Options) -> Result<()> {
    let seed = options.seed.unwrap_or_else(|| fastrand::u64(..1_000_000));
    let plan = Plan {
        seed,
        duration: Duration::from_secs(options.duration),
        hurry: false,
        broken: options.broken,
        evidence: repository().join(format!("target/chaos/{seed}")),
    };
    println!(
        "Seed {seed}: faults for {} s, then a wait for ready nodes to open, then the report.",
        options.duration
    );
    let evidence = plan.evidence.display();
    let report = taintgate_chaos::run(taintgate, &plan)
        .with_context(|| format!("cannot write to {evidence}"))?;
    print!("{report}");
    ensure!(
        report.findings.violations.is_empty(),
        "a promise was broken; the history and the logs are in {evidence}"
    );
    Ok(())
}
