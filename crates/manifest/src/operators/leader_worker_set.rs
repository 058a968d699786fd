//! LeaderWorkerSet: groups of one leader and its workers.

use taintgate_model::{object::Kind, selector::Expression};

use crate::operators::{
    resource::{CustomResource, SpecAt},
    role::{Role, Roles},
};

const NAME: &str = "leaderworkerset.sigs.k8s.io/name";
const INDEX: &str = "leaderworkerset.sigs.k8s.io/worker-index";

pub(crate) fn groups(object: &CustomResource<'_>) -> Roles {
    let find = |name| object.specs.iter().find(|spec| spec.path.contains(name));
    let Some(worker_spec) = find(".workerTemplate") else {
        return Ok(Vec::new());
    };
    let (root, group) = (object.root, worker_spec.up(2));
    let (groups, size) = (
        root.count("spec.replicas")?.unwrap_or(1),
        group.count("size")?.unwrap_or(1),
    );
    let role = |name, kind, spec: &SpecAt<'_>| {
        let built_in = group.map_of([
            ("template", Some(spec.up(1))),
            ("volumeClaimTemplates", group.get("volumeClaimTemplates")),
        ]);
        Role::from_spec(object, kind, &built_in, &spec.path).map(|mut role| {
            role.name(name);
            role.identify(&[(NAME, object.name())]);
            if object
                .annotation("leaderworkerset.sigs.k8s.io/exclusive-topology")
                .is_some()
            {
                (role.operated.unchecked)
                    .push("exclusive-topology gives each group a domain of its own");
            }
            role
        })
    };

    let mut leader = role(
        "leader",
        Kind::StatefulSet,
        find(".leaderTemplate").unwrap_or(worker_spec),
    )?;
    leader.identify(&[(INDEX, "0")]);
    leader.replicas(groups);
    leader.operated.stateful_set = Some(object.name().into());
    (leader.workload.ordinals.iter_mut()).for_each(|own| own.ordered = false);
    if size < 2 {
        return Ok(vec![leader]);
    }
    let mut workers = role("worker", Kind::ReplicaSet, worker_spec)?;
    (workers.operated.selector.match_expressions).push(Expression::new(INDEX, "NotIn", &["0"]));
    workers.replicas(groups.saturating_mul(size - 1));
    if group.at_path("volumeClaimTemplates[]").is_some() {
        (workers.operated.unchecked)
            .push("a worker that has its claims already goes back to their volumes");
    }
    Ok(vec![leader, workers])
}
