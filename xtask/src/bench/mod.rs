//! `cargo xtask bench`: releases timed by watch, beside a bare client and any peers.
//! docs/performance.md has the method.

mod client;
mod delay;
mod devices;
mod fleet;
mod growth;
mod headroom;
mod peer;
pub(crate) mod pool_policies;
mod report;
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
    trial::{Contender, Kind},
};
use crate::{
    build::{Build, build},
    cargo,
};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// How many nodes, each with an agent; at least 1000
    #[arg(long, default_value = "5000", value_parser = at_least::<1000>)]
    nodes: usize,
    /// How many other pods
    #[arg(long, default_value = "150000")]
    pods: usize,
    /// How often each contender runs
    #[arg(long, default_value = "3", value_parser = at_least::<1>)]
    runs: usize,
    /// Another controller, to lift readiness.k8s.io/bench. Its command has only $KUBECONFIG and $HOME
    #[arg(long, value_name = "NAME=COMMAND", value_parser = peer)]
    peer: Vec<(String, String)>,
    /// Objects that peers need: applied in order before each one's turn, and deleted after it
    #[arg(long, value_name = "FILE")]
    apply: Vec<PathBuf>,
    /// Run only the contenders whose names have one of these words
    #[arg(long, value_name = "WORD", value_delimiter = ',')]
    only: Vec<String>,
    /// First measure how time and memory grow with nodes, a relist and churn
    #[arg(long)]
    growth: bool,
    /// Instead, measure the memory that a devices requirement adds
    #[arg(long, conflicts_with_all = ["growth", "peer", "apply", "only", "pods"])]
    devices: bool,
    /// With --devices: run this build of taintgate, instead of building the image's
    #[arg(long, value_name = "FILE", requires = "devices")]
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
    if args.devices {
        // Nothing is timed, so this program need not be optimised.
        let taintgate = match &args.binary {
            Some(file) => file
                .canonicalize()
                .with_context(|| format!("cannot find {}", file.display()))?,
            None => build(Build::Static)?,
        };
        return devices::measure(&taintgate, args.nodes, args.runs);
    }
    if cfg!(debug_assertions) {
        // The floor and the watch that does the timing are part of this program.
        return cargo::rerun_optimised();
    }
    let objects = Objects::new(&args.apply)?;
    // The binary of the image.
    let taintgate = build(Build::Static)?;
    let ours = |name, requirement| contender(name, Kind::Taintgate(taintgate.clone(), requirement));
    let delayed = |contender: &Contender| Contender {
        name: format!("{}, +{:?}", contender.name, delay::ROUND_TRIP),
        delayed: true,
        ..contender.clone()
    };
    let (floor, istio) = (
        contender("floor", Kind::Floor(0)),
        ours("taintgate --istio", None),
    );
    let named = json!({"daemonSet": {"namespace": "istio-system", "name": "istio-cni-node"}});
    let mut contenders = vec![
        floor.clone(),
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
    contenders.extend([delayed(&floor), delayed(&istio)]);
    let contenders = select(contenders, &args.only)?;

    let mut fleet = Fleet::start(&taintgate)?;
    if args.growth {
        growth::measure(&mut fleet, &istio, args.nodes, args.runs)?;
    }
    eprintln!("Creating {} nodes and {} other pods", args.nodes, args.pods);
    fleet.grow_to(args.nodes)?;
    fleet.add_pods(args.pods)?;

    let mut rows = Vec::new();
    for mut contender in contenders {
        if matches!(contender.kind, Kind::Floor(_)) {
            contender = at_its_best(&contender, &fleet)?;
        }
        rows.push(Row {
            contender,
            runs: Vec::new(),
        });
    }
    // What was measured before a failure is still reported.
    let outcome = take_turns(&mut rows, &fleet, args);
    print!("\n{}", report::tables(&rows)?);
    outcome
}

/// After every turn, so that an interrupted run leaves its figures.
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

/// In turns, so that a slow spell of the machine's falls on all alike.
fn take_turns(rows: &mut [Row], fleet: &Fleet, args: &Args) -> Result<()> {
    eprintln!("The figures go to target/performance.md and target/performance.svg as they come");
    for round in 1..=args.runs {
        for index in 0..rows.len() {
            let row = &mut rows[index];
            let (figures, name) = (row.contender.run(fleet)?, &row.contender.name);
            eprintln!("Run {round}: {name}: {:.1} s", figures.backlog);
            row.runs.push(figures);
            save(rows, args)?;
        }
    }
    Ok(())
}

fn at_its_best(floor: &Contender, fleet: &Fleet) -> Result<Contender> {
    let mut tried = Vec::new();
    for at_once in if floor.delayed {
        [32, 64, 128]
    } else {
        [8, 32, 128]
    } {
        let candidate = Contender {
            name: format!("{} ({at_once} at once)", floor.name),
            kind: Kind::Floor(at_once),
            ..floor.clone()
        };
        let time = candidate.run(fleet)?.backlog;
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
