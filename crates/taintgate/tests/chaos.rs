//! A short run of `cargo xtask chaos`, and its checker on controllers that break each promise.

use std::{collections::BTreeSet, path::Path, time::Duration};

use taintgate_chaos::{Plan, Promise, Report};

fn run(seconds: u64, broken: Option<Promise>) -> Report {
    let name = broken.map_or("chaos".into(), |promise| format!("chaos-{promise:?}"));
    let plan = Plan {
        seed: 1,
        duration: Duration::from_secs(seconds),
        hurry: true,
        broken,
        evidence: Path::new(env!("CARGO_TARGET_TMPDIR")).join(name),
    };
    let taintgate = Path::new(env!("CARGO_BIN_EXE_taintgate"));
    let report = taintgate_chaos::run(taintgate, &plan).expect("save the evidence");
    println!("{report}Any evidence is in {}", plan.evidence.display());
    report
}

/// A run ends at the first broken promise, so for all but promise 4 `seconds` is only a deadline.
#[track_caller]
fn assert_caught(promise: Promise, seconds: u64) {
    let violations = run(seconds, Some(promise)).findings.violations;
    let broken: BTreeSet<Promise> = violations.iter().map(|found| found.promise).collect();
    assert_eq!(broken, [promise].into());
}

#[test]
fn all_rules_hold_under_every_fault() {
    let report = run(32, None);
    assert_eq!(report.findings.violations, []);
    assert_eq!(report.faults.len(), 19);
    assert!(report.leader_changes >= 2);
    assert!(report.findings.removed > 0 && report.findings.added > 0);
    assert!(report.findings.deleted > 0);
}

#[test]
fn a_controller_that_takes_every_agent_for_ready_is_caught() {
    assert_caught(Promise::OpensOnlyWhenPassed, 180);
}

#[test]
fn a_controller_that_overlooks_foreign_taints_is_caught() {
    assert_caught(Promise::KeepsForeignTaints, 180);
}

#[test]
fn a_controller_that_ignores_the_cap_is_caught() {
    assert_caught(Promise::KeepsToTheCap, 180);
}

#[test]
fn a_controller_that_takes_no_agent_for_ready_is_caught() {
    assert_caught(Promise::OpensInTheEnd, 0);
}

#[test]
fn a_controller_that_ignores_max_replaced_is_caught() {
    assert_caught(Promise::KeepsToMaxReplaced, 180);
}

#[test]
fn a_controller_that_forgets_which_nodes_have_opened_is_caught() {
    assert_caught(Promise::SparesOpenedNodes, 180);
}

#[test]
fn a_controller_that_overlooks_workloads_is_caught() {
    assert_caught(Promise::SparesWorkloads, 180);
}
