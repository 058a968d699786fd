//! `cargo xtask bench`: releases timed by watch, beside a bare client and any peers.
//! docs/performance.md has the method.

mod client;
mod delay;
mod devices;
mod fleet;
mod growth;
mod headroom;
mod live;
mod peer;
pub(crate) mod pool_policies;
mod report;
mod rounds;
mod spread;
mod trial;
mod usage;

use std::{fs, path::PathBuf};

use anyhow::{Context, Result, ensure};
use serde_json::json;
use taintgate_testkit::repository;

use self::{
    fleet::Fleet,
    peer::Objects,
    report::Row,
    trial::{Contender, Kind, Turn},
};
use crate::{
    build::{Build, build},
    cargo,
};

/// The first rounds go on after the backlog, to its events and to single nodes.
const WHOLE_ROUNDS: usize = 2;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// How many nodes, each with an agent; at least 1000. With --live, 2000
    #[arg(long, default_value = "5000", default_value_if("live", "true", "2000"), value_parser = at_least::<1000>)]
    nodes: usize,
    /// How many other pods. With --live, 40000
    #[arg(
        long,
        default_value = "150000",
        default_value_if("live", "true", "40000")
    )]
    pods: usize,
    /// How many rounds; an interval needs 6
    #[arg(long, default_value = "9", value_parser = at_least::<1>)]
    runs: usize,
    /// Another controller, to lift readiness.k8s.io/bench. Its command has only $KUBECONFIG and $HOME.
    /// With --live, a program that exits 0 if the Deployment in the file $WORKLOAD fits
    #[arg(long, value_name = "NAME=COMMAND", value_parser = peer)]
    peer: Vec<(String, String)>,
    /// Objects that peers need: applied in order before each one's turn, and deleted after it
    #[arg(long, value_name = "FILE")]
    apply: Vec<PathBuf>,
    /// Run only the contenders whose names have one of these words
    #[arg(long, value_name = "WORD", value_delimiter = ',')]
    only: Vec<String>,
    /// Add 10 ms to every round trip, the floor's too
    #[arg(long)]
    delay: bool,
    /// Instead, time explain of one workload beside the bare download of the nodes and pods
    #[arg(long, conflicts_with_all = ["growth", "apply", "only", "delay", "devices"])]
    live: bool,
    /// First measure how time and memory grow with nodes, a relist and churn
    #[arg(long)]
    growth: bool,
    /// Instead, measure the memory that a devices requirement adds
    #[arg(long, conflicts_with_all = ["growth", "peer", "apply", "only", "pods"])]
    devices: bool,
    /// Run this build of taintgate, instead of building the image's
    #[arg(long, value_name = "FILE")]
    binary: Option<PathBuf>,
}

fn contender(name: &str, kind: Kind) -> Contender {
    Contender {
        name: name.into(),
        kind,
        delayed: false,
    }
}

fn at_least<const LEAST: usize>(text: &str) -> Result<usize, String> {
    let number = text.parse().ok().filter(|number| *number >= LEAST);
    number.ok_or_else(|| format!("expected a whole number, {LEAST} or more"))
}

/// Those whose names have one of the words, or all if there is no word.
fn select(mut contenders: Vec<Contender>, words: &[String]) -> Result<Vec<Contender>> {
    let names: Vec<&str> = contenders.iter().map(|one| one.name.as_str()).collect();
    for word in words {
        ensure!(
            names.iter().any(|name| name.contains(word)),
            "--only: {word:?} is in none of the names {names:?}"
        );
    }
    contenders.retain(|one| words.is_empty() || words.iter().any(|word| one.name.contains(word)));
    Ok(contenders)
}

fn peer(text: &str) -> Result<(String, String), &'static str> {
    let (name, command) = text.split_once('=').ok_or("expected NAME=COMMAND")?;
    Ok((name.into(), command.into()))
}

pub(crate) fn run(args: &Args) -> Result<()> {
    // The floor and the watch that does the timing are part of this program.
    if cfg!(debug_assertions) && !args.devices {
        return cargo::rerun_optimised();
    }
    let objects = Objects::new(&args.apply)?;
    let taintgate = match &args.binary {
        Some(file) => file
            .canonicalize()
            .with_context(|| format!("cannot find {}", file.display()))?,
        None => build(Build::Static)?,
    };
    if args.devices {
        return devices::measure(&taintgate, args.nodes, args.runs);
    }
    let populate = |fleet: &mut Fleet| {
        eprintln!("Creating {} nodes and {} other pods", args.nodes, args.pods);
        fleet.grow_to(args.nodes)?;
        fleet.add_pods(args.pods)
    };
    if args.live {
        let mut fleet = Fleet::start(&taintgate)?;
        populate(&mut fleet)?;
        return live::measure(&fleet, &taintgate, args.pods, &args.peer, args.runs);
    }
    let ours = |name, requirement| contender(name, Kind::Taintgate(taintgate.clone(), requirement));
    let istio = ours("taintgate --istio", None);
    let named = json!({"daemonSet": {"namespace": "istio-system", "name": "istio-cni-node"}});
    let mut contenders = vec![
        istio.clone(),
        ours("taintgate, daemonSet", Some(named)),
        ours(
            "taintgate, allDaemonSets",
            Some(json!({"allDaemonSets": {}})),
        ),
    ];
    for (name, command) in &args.peer {
        let kind = Kind::Peer(command.clone(), objects.clone());
        contenders.push(contender(name, kind));
    }
    let mut contenders = select(contenders, &args.only)?;
    contenders
        .iter_mut()
        .for_each(|own| own.delayed = args.delay);

    let mut fleet = Fleet::start(&taintgate)?;
    if args.growth {
        growth::measure(&mut fleet, &istio, args.nodes, args.runs)?;
    }
    populate(&mut fleet)?;

    let floor = best_floor(&fleet, args.delay)?;
    let row = |contender: &Contender| Row {
        contender: contender.clone(),
        runs: Vec::new(),
    };
    let mut rows = Vec::from_iter([&floor].into_iter().chain(&contenders).map(row));
    eprintln!("The figures go to target/performance.md and target/performance.svg as they come");
    // What was measured before a failure is still reported.
    let outcome = (0..args.runs).try_for_each(|number| {
        let turn = if number < WHOLE_ROUNDS {
            Turn::Whole
        } else {
            Turn::Backlog
        };
        let run = |contender: &Contender| {
            let figures = contender.run(&fleet, turn)?;
            eprintln!(
                "Round {}: {}: {:.1} s",
                number + 1,
                contender.name,
                figures.backlog
            );
            Ok(figures)
        };
        let mut pairs = rounds::round(number, &contenders, || run(&floor), run)?;
        pairs.insert(0, pairs[0].of_the_floor());
        (rows.iter_mut().zip(pairs)).for_each(|(row, pair)| row.runs.push(pair));
        save(&rows, args)
    });
    print!("\n{}", report::tables(&rows)?);
    outcome
}

/// After every round, so that an interrupted run leaves its figures.
fn save(rows: &[Row], args: &Args) -> Result<()> {
    let target = repository().join("target");
    fs::create_dir_all(&target)?;
    let Args {
        nodes, pods, runs, ..
    } = args;
    let tables = report::tables(rows)?;
    let text = format!("# --nodes {nodes} --pods {pods} --runs {runs}\n\n{tables}");
    fs::write(target.join("performance.md"), text)?;
    fs::write(target.join("performance.svg"), report::plot(rows)?)?;
    Ok(())
}

fn best_floor(fleet: &Fleet, delayed: bool) -> Result<Contender> {
    let mut tried = Vec::new();
    for at_once in if delayed { [32, 64, 128] } else { [8, 32, 128] } {
        let candidate = Contender {
            delayed,
            ..contender(&format!("floor ({at_once} at once)"), Kind::Floor(at_once))
        };
        let time = candidate.run(fleet, Turn::Backlog)?.backlog;
        eprintln!("Trying {}: {time:.1} s", candidate.name);
        tried.push((time, candidate));
    }
    let best = tried.into_iter().min_by(|a, b| a.0.total_cmp(&b.0));
    Ok(best.context("nothing was tried")?.1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_word_that_selects_no_contender_is_refused() {
        let selected = |words: &[&str]| {
            let all = ["floor", "taintgate"].map(|name| contender(name, Kind::Floor(0)));
            let words: Vec<String> = words.iter().map(|word| word.to_string()).collect();
            let chosen = select(all.into(), &words).map_err(|error| error.to_string())?;
            Ok::<_, String>(Vec::from_iter(chosen.into_iter().map(|one| one.name)))
        };
        assert_eq!(selected(&[]).unwrap(), ["floor", "taintgate"]);
        assert_eq!(selected(&["gate"]).unwrap(), ["taintgate"]);
        assert_eq!(
            selected(&["gate", "flor"]).unwrap_err(),
            r#"--only: "flor" is in none of the names ["floor", "taintgate"]"#
        );
    }
}
