//! Asks the API server, with `dryRun`, for the writes that a drain would make.

use std::collections::HashSet;

use anyhow::Result;
use futures::{StreamExt, stream};
use taintgate_analysis::drain::{Blocker, DrainPlan};
use taintgate_cluster::{Api, ApiError};
use taintgate_model::{Snapshot, object::Pod};

/// How many nodes and how many controllers' pods are tried.
const MOST_NODES: usize = 16;
const MOST_PODS: usize = 500;
const CONCURRENCY: usize = 16;

/// Adds to the plan each refusal that waiting would not cure. A 429 or a conflict is none.
pub(super) async fn ask_the_server(
    api: &Api,
    snapshot: &Snapshot,
    plan: &mut DrainPlan,
) -> Result<()> {
    let mut refusals: Vec<(Blocker, ApiError, &str)> = Vec::new();
    let nodes = plan
        .batches
        .iter()
        .flatten()
        .filter_map(|name| snapshot.host_index(name))
        .take(MOST_NODES);
    for node in nodes.map(|host| &snapshot.hosts[host].node) {
        let written = api
            .write_drain(
                node,
                &node.taints,
                true,
                node.drain.as_deref().map(String::from),
                true,
            )
            .await;
        let blocker = Blocker {
            kind: "Node".into(),
            namespace: "".into(),
            name: node.name.clone(),
            reason: "it cannot be cordoned".into(),
        };
        refusals.extend(
            written
                .err()
                .map(|error| (blocker, error, "patch on nodes")),
        );
    }

    // Pods of one controller get one answer.
    let moving = plan
        .moves
        .iter()
        .filter(|own| !own.preempted)
        .map(|own| (&own.namespace, &own.name, own.surge));
    let others =
        (plan.stranded.iter().chain(&plan.removed)).map(|own| (&own.namespace, &own.name, false));
    let (mut seen, targets) = (
        HashSet::new(),
        plan.batches.iter().flatten().collect::<HashSet<_>>(),
    );
    let mut pods: Vec<(&Pod, bool)> = (moving
        .chain(others)
        .filter_map(|(namespace, name, surge)| Some((snapshot.pod(namespace, name)?, surge))))
    .filter(|(pod, _)| {
        targets.contains(&pod.state.node)
            && (pod.controller.as_ref())
                .is_none_or(|owner| seen.insert((&pod.state.namespace, owner)))
    })
    .collect();
    if pods.len() > MOST_PODS {
        plan.unchecked.push(format!(
            "the API server was asked about the pods of only {MOST_PODS} of {} workloads",
            pods.len()
        ));
        pods.truncate(MOST_PODS);
    }
    let asked = stream::iter(pods).map(async |(pod, surge)| {
        let evicted = api.evict(pod, None, true).await.err().map(|error| {
            (
                Blocker::of_pod(pod, "it cannot be evicted"),
                error,
                "create on pods/eviction",
            )
        });
        let surged = if surge {
            api.write_surge(pod, None, None, true).await.err()
        } else {
            None
        };
        evicted.into_iter().chain(surged.map(|error| {
            (
                Blocker::of_pod(pod, "it cannot be surged"),
                error,
                "patch on pods",
            )
        }))
    });
    refusals.extend(
        asked
            .buffered(CONCURRENCY)
            .collect::<Vec<_>>()
            .await
            .into_iter()
            .flatten(),
    );

    for (blocker, error, rights) in refusals {
        match error.code() {
            None => return Err(error.into()),
            Some(404 | 409 | 429) => {}
            // The plan has named the budgets already.
            Some(500)
                if error
                    .to_string()
                    .contains("more than one PodDisruptionBudget")
                    && !plan.blockers.is_empty() => {}
            Some(_) => plan.block(Blocker {
                reason: format!("{}: {}", blocker.reason, error.with_advice(rights)),
                ..blocker
            }),
        }
    }
    Ok(())
}
