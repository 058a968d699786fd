//! `explain` of one workload on a live cluster, beside the bare download of its nodes and pods.

use std::{
    fs::File,
    path::Path,
    process::{Command, Stdio},
    time::Instant,
};

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use taintgate_testkit::{binary, lifelike};

use super::{
    fleet::Fleet,
    rounds::{Pair, Ratio, round},
    spread::Spread,
    usage::cpu,
};

#[derive(Clone)]
struct Cost {
    seconds: f64,
    server_cpu: f64,
    /// The peak, in MiB. The floor has none of its own.
    memory: Option<f64>,
}

/// A name, and a command for `sh`.
type Contender = (String, String);

/// Prints the table of docs/performance.md.
pub(super) fn measure(
    fleet: &Fleet,
    taintgate: &Path,
    pods: usize,
    peers: &[Contender],
    rounds: usize,
) -> Result<()> {
    fleet.send(fleet.reset()?.into_values())?;
    fleet.report_pods_running(pods)?;
    // None of its pods exists yet, so each has to be placed.
    let mut workload = lifelike::deployment(pods.div_ceil(lifelike::REPLICAS) | 1);
    workload["metadata"]["resourceVersion"] = Value::Null;
    let (api, sandbox) = (&fleet.plane.api, &fleet.plane.sandbox);
    api.create("/apis/apps/v1/namespaces/apps/deployments", &workload);
    let file = sandbox.write("workload.json", workload.to_string());

    let name = workload["metadata"]["name"].as_str().unwrap_or_default();
    let explain = format!("\"$TAINTGATE\" explain deployment/{name} -n apps");
    let mut usual = vec![
        ("`taintgate explain`".into(), explain.clone()),
        (
            "`kubectl get pods -A`".into(),
            "\"$KUBECTL\" get pods -A".into(),
        ),
    ];
    usual.extend_from_slice(peers);
    let uncompressed = vec![(
        "`taintgate explain --disable-compression`".into(),
        format!("{explain} --disable-compression"),
    )];
    let run = |(name, line): &Contender| {
        // A child's peak memory starts at its parent's, so a small program has to start it.
        let mut command = sandbox.command("/usr/bin/time");
        (command.args([
            "--format=\\n%M",
            "/bin/sh",
            "-c",
            &format!("exec env {line}"),
        ]))
        .env("KUBECONFIG", fleet.kubeconfig(false))
        .env("KUBECTL", binary("kubectl"))
        .env("TAINTGATE", taintgate)
        .env("WORKLOAD", &file);
        let log = sandbox.path().join("turn.log");
        timed(fleet, || peak_memory(name, &mut command, &log).map(Some))
    };

    println!(
        "| | Time, s | × floor | API server's CPU, s | × floor | Peak memory, MiB |\n|---|---|---|---|---|---|"
    );
    for (encoding, contenders) in [("gzip", usual), ("identity", uncompressed)] {
        let download = || {
            fleet
                .client
                .download(&["/api/v1/nodes", "/api/v1/pods"], encoding)
        };
        let floor = || timed(fleet, || download().map(|()| None));
        let all = (0..rounds).map(|number| round(number, &contenders, floor, run));
        let all = all.collect::<Result<Vec<_>>>()?;
        let floors = Vec::from_iter(all.iter().map(|round| round[0].of_the_floor()));
        print_row(&format!("floor ({encoding})"), &Vec::from_iter(&floors));
        for (index, (name, _)) in contenders.iter().enumerate() {
            print_row(name, &Vec::from_iter(all.iter().map(|round| &round[index])));
        }
    }
    Ok(())
}

fn timed(fleet: &Fleet, work: impl FnOnce() -> Result<Option<f64>>) -> Result<Cost> {
    let server = fleet.plane.api_server.id();
    fleet.stir()?;
    fleet.rest()?;
    let (before, start) = (cpu(server)?, Instant::now());
    let memory = work()?;
    Ok(Cost {
        seconds: start.elapsed().as_secs_f64(),
        server_cpu: cpu(server)? - before,
        memory,
    })
}

/// Runs the command, which is GNU time around a program that must find that the workload fits.
fn peak_memory(name: &str, command: &mut Command, log: &Path) -> Result<f64> {
    command.stdout(Stdio::null()).stderr(File::create(log)?);
    let status = command
        .status()
        .context("cannot run GNU time; install it")?;
    let said = std::fs::read_to_string(log)?;
    ensure!(status.success(), "{name} ended with {status}:\n{said}");
    let kib: f64 = said.lines().last().unwrap_or_default().parse()?;
    Ok(kib / 1024.)
}

fn print_row(name: &str, pairs: &[&Pair<Cost>]) {
    let median = |measure: fn(&Cost) -> Option<f64>, digits: usize| {
        let spread = Spread::of(pairs.iter().filter_map(|pair| measure(&pair.own)))?;
        Some(format!("{:.digits$}", spread.median))
    };
    let ratio = |measure: fn(&Cost) -> f64| {
        let measured = pairs.iter().filter(|pair| pair.own.memory.is_some());
        let ratio = Ratio::of(measured.map(|pair| measure(&pair.own) / measure(&pair.floor)));
        ratio.map(|ratio| ratio.to_string())
    };
    let cells = [
        median(|cost| Some(cost.seconds), 2),
        ratio(|cost| cost.seconds),
        median(|cost| Some(cost.server_cpu), 2),
        ratio(|cost| cost.server_cpu),
        median(|cost| cost.memory, 0),
    ];
    println!(
        "| {name} | {} |",
        cells.map(Option::unwrap_or_default).join(" | ")
    );
}
