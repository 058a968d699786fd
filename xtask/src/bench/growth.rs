//! What must not make the controller slower or larger: more nodes, a relist, and churn.

use anyhow::{Context, Result};
use taintgate_testkit::eventually;

use super::{
    fleet::{Fleet, LATE},
    spread::Spread,
    trial::{Contender, Turn},
    usage::{await_rest, memory},
};

/// Nodes join and leave so many at a time.
const BATCH: usize = 250;

/// Grows the fleet to `nodes` as it goes. There are no other pods yet.
pub(super) fn measure(
    fleet: &mut Fleet,
    ours: &Contender,
    nodes: usize,
    runs: usize,
) -> Result<()> {
    let mut times = Vec::new();
    for size in [nodes / 10, nodes] {
        fleet.grow_to(size)?;
        let runs = (0..runs)
            .map(|_| ours.run(fleet, Turn::Backlog))
            .collect::<Result<Vec<_>>>()?;
        let time = Spread::of(runs.iter().map(|run| run.backlog))
            .context("no run")?
            .median;
        let peak = Spread::of(runs.iter().filter_map(|run| run.memory))
            .context("no run")?
            .median;
        let releases = size - LATE;
        println!(
            "{size} nodes and no other pods: {releases} releases in {time:.2} s, peak {peak:.1} MiB"
        );
        times.push(time);
    }
    println!(
        "Ten times the nodes takes {:.1} times as long",
        times[1] / times[0]
    );

    let process = ours.spawn(fleet).context("not a process")?;
    let peak_after_list = |lists: usize| {
        eventually("both watches are open", || {
            let log = process.log();
            ["watching nodes", "watching pods"]
                .iter()
                .all(|line| log.matches(line).count() >= lists)
        });
        memory(process.id(), "VmHWM")
    };
    let before = peak_after_list(1)?;
    fleet.plane.restart_api_server();
    println!(
        "Peak before and after a relist: {before:.1} and {:.1} MiB",
        peak_after_list(2)?
    );

    for quarter in 1..=4 {
        for first in (quarter * nodes..(quarter + 1) * nodes).step_by(BATCH) {
            fleet.add_nodes(first..first + BATCH)?;
            fleet.remove_nodes(first..first + BATCH)?;
        }
        await_rest(fleet.plane.api_server.id())?;
        let resident = memory(process.id(), "VmRSS")?;
        println!(
            "After {} more names have come and gone: {resident:.1} MiB",
            quarter * nodes
        );
    }
    Ok(())
}
