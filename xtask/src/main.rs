//! Tasks for those who work on taintgate: `cargo xtask --help`.

mod audit;
mod bench;
mod browser;
mod build;
mod cargo;
mod chaos;
mod demo;
mod dependency;
mod e2e;
mod failover;
mod monitoring;
mod release;

use anyhow::Result;
use clap::Parser;

use crate::build::{Build, build};

#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Show taintgate at work on a real, throwaway control plane
    Demo {
        /// Leave it running until Ctrl-C, and print how to reach it
        #[arg(long)]
        keep: bool,
    },
    /// Test the HTML pages in Chromium, and leave pictures of them in target/browser
    Browser,
    /// Time releases on a real control plane, beside a bare client and any peers
    Bench(bench::Args),
    /// Measure what a dedicated pool's policies cost the API server
    PoolCost,
    /// Test the alerts and the dashboard with promtool, and against a real Prometheus
    Monitoring,
    /// Check the GitHub workflows, and the licences and sources of the dependencies
    Audit,
    /// Run two replicas under random faults, and check all that they wrote
    Chaos(chaos::Options),
    /// Time how long releases stop when the leader is terminated, and when it is killed
    Failover {
        /// How often to send each signal
        #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u32).range(1..))]
        rounds: u32,
    },
    /// Build the container image into target/image, with no container tool
    Image,
    /// Build the archive, its checksum and a krew manifest into target/dist
    Dist {
        /// Where the archive will be served from, for the krew manifest
        #[arg(long, value_name = "URL")]
        base_url: Option<String>,
    },
    /// Run the chart and the image on a real kubelet, in a private network. Needs root
    E2e(e2e::Args),
}

fn main() -> Result<()> {
    match Task::parse() {
        Task::Demo { keep } => demo::run(&build(Build::Debug)?, keep),
        Task::Browser => browser::run(&build(Build::Debug)?),
        Task::Bench(args) => bench::run(&args),
        Task::PoolCost => bench::pool_policies::run(),
        Task::Monitoring => monitoring::run(&build(Build::Debug)?),
        Task::Audit => audit::run(),
        Task::Chaos(options) => match &options.binary {
            Some(binary) => chaos::run(&binary.canonicalize()?, &options),
            None => chaos::run(&build(Build::Debug)?, &options),
        },
        Task::Failover { rounds } => failover::run(&build(Build::Debug)?, rounds),
        Task::Image => release::image::run().map(drop),
        Task::Dist { base_url } => release::dist::run(base_url.as_deref()),
        Task::E2e(args) => e2e::run(&args),
    }
}
