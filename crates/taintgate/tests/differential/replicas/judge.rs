//! Holds predictions against what was recorded.

use std::{collections::BTreeSet, ops::RangeInclusive};

use serde_json::{Value, json};
use taintgate_analysis::{GatedSnapshot, simulate::simulate};
use taintgate_model::{Builder, object::Kind, time::Timestamp};
use taintgate_scheduler::Admission;
use taintgate_testkit::Sandbox;

use crate::replicas::{
    object::{items, number, text},
    run::Record,
};

impl Record {
    /// The cluster as it was stored, and the workloads that are then applied.
    pub(super) fn as_dumped(&self) -> Vec<&Value> {
        self.dump.iter().chain(&self.case.applied).collect()
    }

    /// How the `workloads` of `simulate -o json` differ from the truth, if they do.
    pub(super) fn disagreement(&self, predicted: &[Value]) -> Option<String> {
        if predicted.len() != self.placed.len() {
            return Some(format!(
                "{} workloads, but {} are predicted",
                self.placed.len(),
                predicted.len()
            ));
        }
        for workload in predicted {
            let (name, replicas) = (text(&workload["name"]), &workload["replicas"]);
            let real = &self.placed[name];
            if !range(workload).contains(&real.len()) {
                return Some(format!(
                    "{name} has pods on {real:?}, but the prediction is {replicas}"
                ));
            }
        }
        let preempts = predicted
            .iter()
            .flat_map(|workload| items(&workload["preempts"]));
        let victims: BTreeSet<String> = (preempts.flat_map(|node| items(&node["victims"])))
            .map(|victim| text(victim).split_once('/').unwrap().1.into())
            .collect();
        (self.case.has_certain_victims && victims != self.victims).then(|| {
            format!(
                "the victims are {:?}, but the prediction is {victims:?}",
                self.victims
            )
        })
    }
}

/// The fewest and the most replicas of a workload in an answer.
pub(super) fn range(workload: &Value) -> RangeInclusive<usize> {
    let replicas = &workload["replicas"];
    let end = |end| number(replicas["range"].get(end).unwrap_or(&replicas["placed"]));
    end(0)..=end(1)
}

/// What the command says of a file of these objects. In a dump, what is absent does not exist.
pub(super) fn by_command(
    sandbox: &Sandbox,
    name: &str,
    objects: &[&Value],
    is_dump: bool,
) -> Vec<Value> {
    let listed: Vec<_> = Kind::all().map(Kind::resource).collect();
    let info =
        json!({"apiVersion": "taintgate.dev/v1alpha1", "kind": "DumpInfo", "listed": listed});
    let objects: Vec<_> = objects
        .iter()
        .copied()
        .chain(is_dump.then_some(&info))
        .collect();
    let list = json!({"apiVersion": "v1", "kind": "List", "items": objects});
    let file = sandbox.write(&format!("{name}.json"), list.to_string());
    let mut command = sandbox.command(env!("CARGO_BIN_EXE_taintgate"));
    let output = command
        .args(["simulate", "-ojson", "-f"])
        .arg(file)
        .output()
        .unwrap();
    let answer: Value = serde_json::from_slice(&output.stdout)
        .unwrap_or_else(|_| panic!("{name}: {}", String::from_utf8_lossy(&output.stderr)));
    items(&answer["workloads"]).to_vec()
}

/// These objects as a cluster would give them, so that what is absent does not exist.
pub(super) fn listed(objects: &[&Value]) -> GatedSnapshot {
    let mut builder = Builder::new("default");
    for object in objects {
        let kind = Kind::of(text(&object["apiVersion"]), text(&object["kind"])).unwrap();
        builder.add(kind.decode(*object).unwrap());
    }
    Kind::all().for_each(|kind| builder.listed(kind));
    GatedSnapshot::new(builder.finish(), Admission::default(), Timestamp::now())
}

/// What the command's library says, in the command's shape.
pub(super) fn by_library(snapshot: &GatedSnapshot) -> Vec<Value> {
    let workloads = simulate(snapshot, None).workloads.into_iter();
    workloads.map(|own| json!({"name": own.workload.name, "replicas": own.replicas, "preempts": own.preempts})).collect()
}
