//! Runs the rules over the input.

use std::collections::BTreeMap;

use serde::Serialize;
use taintgate_analysis::{GatedSnapshot, simulate::simulate_one_pod};
use taintgate_manifest::{Duplicates, FileProblem, Found, Inputs, Loose, Manifest};
use taintgate_model::{
    Builder, Str,
    object::{Kind, Object, ObjectId},
    time::Timestamp,
    unseen::Unseen,
};
use taintgate_scheduler::Admission;

use crate::{
    context::InputContext,
    draft::Draft,
    finding::Finding,
    locate::{has_comment, locate},
    object::ObjectContext,
    records::Records,
    rule::Check,
    rules::RULES,
};

/// What is known besides the files.
pub struct Surroundings {
    /// The cluster's objects, if any, and the default namespace.
    pub builder: Builder,
    /// The cluster's optional features.
    pub admission: Admission,
    /// Whether `builder` holds a whole cluster.
    pub live: bool,
    /// The time.
    pub now: Timestamp,
}

/// What `lint` has to say.
#[derive(Debug, Serialize)]
pub struct Report {
    /// In the order of the files, then of their lines.
    pub findings: Vec<Finding>,
    /// About how the input was read, such as an object that is given twice.
    pub warnings: Vec<String>,
    /// The charts, releases, patches and templates whose pods cannot be seen.
    pub unseen: Vec<Unseen>,
}

/// What a base and its Kustomize patches add up to is not known here, so none of them counts.
fn may_be_patched(kind: Kind) -> bool {
    kind == Kind::TaintGate || Kind::WORKLOADS.contains(&kind)
}

/// Checks the files together. They are read twice; see [`Inputs::rereadable`].
pub fn lint(inputs: &Inputs, surroundings: Surroundings) -> Result<Report, FileProblem> {
    let Surroundings {
        mut builder,
        admission,
        live,
        now,
    } = surroundings;
    let namespace = builder.namespace().clone();
    let (mut kept, mut duplicates) = (Records::default(), Duplicates::new(&namespace));
    let (mut drafts, mut problems, mut warnings) = (Vec::new(), Vec::new(), Vec::new());
    let (mut intact, mut pools) = (true, Vec::new());

    let names: Vec<_> = RULES.iter().map(|rule| rule.name).collect();
    let inspect = |file, manifest: &Manifest| {
        let loose = Loose::of(manifest);
        let object = ObjectContext::new(file, manifest, &loose, admission, &names);
        let mut drafts = run_rules(|check| match check {
            Check::Object(check) => check(&object),
            Check::Input(_) => Vec::new(),
        });
        drafts.retain(|(_, draft)| !object.placeholders.contains(&draft.place.at));
        let records = Records::of(manifest, object);
        if let Some(cause) = records.unseen {
            inputs.leave_out(file, manifest, cause);
        }
        (drafts, records)
    };
    let collect = |file, found: Found<(Vec<_>, Records)>| {
        match found {
            Found::Warning(problem) => warnings.push(inputs.locate(file, problem).to_string()),
            Found::Unreadable(problem) => problems.push((file, problem)),
            Found::Object((found, records)) => {
                drafts.extend(found);
                problems.extend(records.problem.map(|problem| (file, problem)));
                (records.ids.into_iter()).for_each(|(id, at)| duplicates.see(id, file, at));
                kept.pods.extend(records.pods);
                kept.pools.extend(records.pools);
                kept.gates.extend(records.gates);
                for object in records.objects {
                    intact &= object.flaw().is_none();
                    match object {
                        Object::Gate(_) | Object::Workload(_) => kept.objects.push(object),
                        Object::Pools(_) => {
                            pools.push(object.id());
                            builder.add(object);
                        }
                        _ => builder.add(object),
                    }
                }
            }
        }
        Ok(())
    };
    inputs.read(inspect, collect, |_| ())?;

    let gaps = inputs.gaps();
    let hides_nodes = gaps.hides_nodes() && !live || pools.iter().any(|id| gaps.is_patched(id));
    let is_in_doubt = |id: &ObjectId| gaps.is_patched(id) || duplicates.is_repeated(id.clone());
    for object in kept.objects {
        match object.id() {
            id if is_in_doubt(&id) => {
                intact &= ![Kind::TaintGate, Kind::DaemonSet].contains(&id.kind)
            }
            _ => builder.add(object),
        }
    }
    kept.gates.retain(|record| {
        let id = ObjectId {
            kind: Kind::TaintGate,
            namespace: Str::default(),
            name: record.gate.name.clone(),
        };
        record.has_key || !is_in_doubt(&id)
    });
    warnings.extend(duplicates.warnings(inputs, |id| {
        may_be_patched(id.kind)
            .then_some("each is checked alone, and none counts for the rules that span objects")
    }));
    drop(duplicates);

    let snapshot = GatedSnapshot::new(builder.finish(), admission, now);
    if hides_nodes && !snapshot.hosts.is_empty() {
        warnings.push(
            "some node pools or gates may be in templates, patches or Terraform source, so fits-no-pool, near-miss-toleration, startup-taint-not-lifted and mesh-behind-gate are not run; lint the rendered manifests for those".into(),
        );
    }
    let context = InputContext {
        pods: &kept.pods,
        pools: &kept.pools,
        gates: &kept.gates,
        problems: &problems,
        snapshot: &snapshot,
        simulation: &simulate_one_pod(&snapshot),
        namespace: &namespace,
        live,
        hides_nodes,
        intact: intact && !hides_nodes && problems.is_empty() && snapshot.unread.is_empty(),
    };
    drafts.extend(run_rules(|check| match check {
        Check::Object(_) => Vec::new(),
        Check::Input(check) => check(&context),
    }));

    let mut by_file: BTreeMap<usize, Vec<_>> = BTreeMap::new();
    for (rule, draft) in drafts {
        by_file
            .entry(draft.place.file)
            .or_default()
            .push((rule, draft));
    }
    for file in 0..inputs.count() {
        if !by_file.contains_key(&file) && has_comment(inputs, file) {
            by_file.insert(file, Vec::new());
        }
    }
    let findings = by_file
        .into_iter()
        .flat_map(|(file, drafts)| locate(inputs, file, drafts));
    Ok(Report {
        findings: findings.collect(),
        warnings,
        unseen: gaps.unseen(),
    })
}

/// Each draft comes with the index of its rule.
fn run_rules(run: impl Fn(&Check) -> Vec<Draft>) -> Vec<(usize, Draft)> {
    let rules = RULES.iter().enumerate();
    (rules.flat_map(|(index, rule)| {
        run(&rule.check)
            .into_iter()
            .map(move |draft| (index, draft))
    }))
    .collect()
}
