//! Each of the pod's claims needs a volume that the node can reach.

use smol_str::format_smolstr;
use taintgate_model::{
    Str,
    object::{ClaimSpec, Kind, NodeTerm, StorageClass},
    text::{all_of, joined},
};

use crate::{
    failure::FailureReason,
    filter::{Candidate, Filter, FilterResult, POOL_HAS_NO_PLACE, Placer},
    node_set::{NodeSet, complement, without},
    state::claims::{Binding, PodClaim},
};

pub(super) const FILTER: Filter = Filter {
    name: "VolumeBinding",
    refuses_when: "It cannot reach a claim's volume, or no volume can be bound or made for a claim there",
    applied_by: &[Placer::Scheduler],
    reads: &[],
    check,
};

/// A claim whose volume has its place: its name, that place in words, and the hosts there.
type Tied = (Str, String, NodeSet);

fn check<'s>(pod: &Candidate<'s>, result: &mut FilterResult<'s>) {
    let (state, mut claims) = (pod.state, pod.claims());
    claims.sort_by_key(|claim| claim.spec.map(|spec| spec.storage));
    let (mut tied, mut waiting): (Vec<Tied>, _) = (Vec::new(), Vec::new());
    for claim @ PodClaim {
        key: (_, name),
        spec,
        binding,
        ..
    } in &claims
    {
        let binding = state
            .refusal_of(claim)
            .map_or(binding.clone(), Binding::Unusable);
        match binding {
            Binding::Unknown(why) => result.unchecked(why),
            Binding::Unusable(why) => result.reject(state.all_nodes(), move |_| {
                FailureReason::Other(why.clone())
            }),
            Binding::Volume(volume) => {
                let terms = volume.node_affinity.iter();
                tied.extend(
                    terms.map(|terms| (name.clone(), describe(terms), state.reaching(terms))),
                );
            }
            Binding::Provisioned(class, node) => tied.extend(
                near(pod, result, class, node).map(|(place, nodes)| (name.clone(), place, nodes)),
            ),
            Binding::Selected(_, node) => tied.push((
                name.clone(),
                format!("the node {node}"),
                state.labels.node_named(node),
            )),
            Binding::Immediate(class) => {
                outside_topologies(pod, result, class, state.all_nodes());
                let (Ok(keys) | Err(keys)) = state.topology_keys(class, None);
                if keys.iter().any(|key| state.labels.value_count(key) > 1) {
                    let class = &class.metadata.name;
                    result.unchecked(format!("StorageClass {class} provisions a volume before its pod is scheduled, so it is not known which nodes can reach the volume"));
                }
            }
            Binding::Waiting(class) => waiting.extend(spec.map(|spec| (name, spec, class))),
        }
    }
    if !tied.is_empty() {
        result.unchecked_on(state.pools.clone(), POOL_HAS_NO_PLACE);
    }
    reject_elsewhere(pod, result, tied);
    let specs: Vec<&ClaimSpec> = waiting.iter().map(|(_, spec, _)| *spec).collect();
    for ((name, spec, class), served) in waiting.into_iter().zip(state.with_spare_volumes(&specs)) {
        provision(pod, result, (name, spec, class), complement(served));
    }
}

fn describe(terms: &[NodeTerm]) -> String {
    let expressions = |term: &NodeTerm| {
        joined(
            term.match_expressions.iter().chain(&term.match_fields),
            " and ",
        )
    };
    joined(terms.iter().map(expressions), ", or ")
}

fn reject_elsewhere<'s>(pod: &Candidate<'s>, result: &mut FilterResult<'s>, tied: Vec<Tied>) {
    let together = (tied.iter()).fold(pod.state.all_nodes(), |all, (.., nodes)| &all & nodes);
    if tied.len() > 1 && together.is_clear() {
        let each: Vec<_> = tied
            .iter()
            .map(|(name, place, _)| format!("claim {name}, at {place},"))
            .collect();
        let why = format_smolstr!("no node can reach the volumes of {} at once", all_of(&each));
        return result.reject(pod.state.all_nodes(), move |_| {
            FailureReason::VolumeElsewhere(why.clone())
        });
    }
    for (name, place, nodes) in tied {
        result.reject(complement(nodes), move |_| {
            FailureReason::VolumeElsewhere(format_smolstr!(
                "the volume of claim {name} is at {place}"
            ))
        });
    }
}

/// Where a volume that was made for this node can be reached from, unless that is everywhere.
fn near(
    pod: &Candidate<'_>,
    result: &mut FilterResult<'_>,
    class: &StorageClass,
    node: usize,
) -> Option<(String, NodeSet)> {
    let state = pod.state;
    let keys = state.topology_keys(class, Some(node)).unwrap_or_else(|_| {
        result.unchecked(format!(
            "no CSINode says from where the volumes of {} can be reached",
            class.provisioner
        ));
        &[]
    });
    let labels: Vec<_> = keys
        .iter()
        .filter_map(|key| Some((key, state.domain(node, key)?)))
        .collect();
    let nodes = (labels
        .iter()
        .map(|(key, value)| state.labels.with_values(key, [*value])))
    .reduce(|a, b| &a & &b)?;
    Some((
        joined(
            labels.iter().map(|(key, value)| format!("{key}={value}")),
            " and ",
        ),
        nodes,
    ))
}

/// Refuses those of `nodes` that the class makes no volume for, and returns the others.
fn outside_topologies<'s>(
    pod: &Candidate<'s>,
    result: &mut FilterResult<'s>,
    class: &'s StorageClass,
    nodes: NodeSet,
) -> NodeSet {
    let allowed = pod.state.allowed_by(class);
    result.reject(without(nodes.clone(), &allowed), |_| {
        FailureReason::VolumeElsewhere(format_smolstr!(
            "the node is outside the allowedTopologies of StorageClass {}",
            class.metadata.name
        ))
    });
    &nodes & &allowed
}

/// `checkVolumeProvisions`, on the hosts that have no volume for the claim.
fn provision<'s>(
    pod: &Candidate<'s>,
    result: &mut FilterResult<'s>,
    (name, spec, class): (&Str, &'s ClaimSpec, &'s StorageClass),
    lacking: NodeSet,
) {
    let (state, class_name, name) = (pod.state, &class.metadata.name, name.clone());
    if !class.provisions() {
        // A new node may bring volumes of its own.
        result.unchecked_on(
            &lacking & &state.pools,
            "the volumes of a pool's new node are not known",
        );
        return match state.claims.why_volumes_unknown(class_name) {
            Some(why) => result.unchecked_on(lacking, why),
            None => result.reject(state.without_pools(lacking), move |_| {
                FailureReason::Other(format_smolstr!("no volume of StorageClass {class_name} that the node can reach is left for claim {name}"))
            }),
        };
    }
    let allowed = outside_topologies(pod, result, class, lacking);
    let reports = (state.snapshot.csi_drivers.get(&class.provisioner))
        .is_some_and(|driver| driver.reports_capacity());
    if reports && state.capacities(class).is_none() {
        result.unchecked_on(
            allowed.clone(),
            format!("no CSIStorageCapacity of StorageClass {class_name} is known"),
        );
    }
    for kind in [Kind::CsiDriver, Kind::CsiStorageCapacity] {
        (state.snapshot.unread.get(&kind).into_iter())
            .for_each(|why| result.unchecked_on(allowed.clone(), why.clone()));
    }
    result.reject(
        without(allowed, &state.with_capacity_for(class, spec)),
        move |_| {
            FailureReason::Other(format_smolstr!(
                "StorageClass {class_name} has no room there for the {} of claim {name}",
                spec.storage
            ))
        },
    );
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::testing::{TestCluster, claim, mounting, node, storage_class, volume};

    #[test]
    fn a_claim_needs_a_volume_that_the_node_can_reach() {
        let mut zonal = storage_class("zonal", "disk", true);
        zonal["allowedTopologies"] =
            json!([{"matchLabelExpressions": [{"key": "zone", "values": ["a", "b"]}]}]);
        let cluster = TestCluster::new([
            node("a", json!({"zone": "a"}), &[]),
            node("b", json!({"zone": "b"}), &[]),
            node("c", json!({"zone": "c"}), &[]),
            zonal,
            storage_class("local", "kubernetes.io/no-provisioner", true),
            storage_class("eager", "disk", false),
            storage_class("measured", "lvm", true),
            json!({"kind": "CSIDriver", "metadata": {"name": "lvm"}, "spec": {"storageCapacity": true}}),
            json!({"kind": "CSIStorageCapacity", "metadata": {"name": "b"}, "storageClassName": "measured", "capacity": "4Gi", "nodeTopology": {"matchLabels": {"zone": "b"}}}),
            volume("taken", "", "1Gi", "c"),
            volume("a1", "local", "1Gi", "a"),
            volume("b1", "local", "1Gi", "b"),
            volume("b5", "local", "5Gi", "b"),
            claim("bound", json!({"volumeName": "taken"}), "1Gi"),
            claim("dangling", json!({"volumeName": "gone"}), "1Gi"),
            claim("classless", json!({"storageClassName": ""}), "1Gi"),
            claim("small", json!({"storageClassName": "local"}), "1Gi"),
            claim("small-too", json!({"storageClassName": "local"}), "1Gi"),
            claim("large", json!({"storageClassName": "local"}), "2Gi"),
            claim("zonal", json!({"storageClassName": "zonal"}), "1Gi"),
            claim("eager", json!({"storageClassName": "eager"}), "1Gi"),
            claim("fits", json!({"storageClassName": "measured"}), "4Gi"),
            claim("huge", json!({"storageClassName": "measured"}), "5Gi"),
        ]);
        for (claims, from_files, on_a_cluster) in [
            (&["bound"][..], "c", "c"),
            (&["missing"], "a b c", ""),
            (&["dangling"], "a b c", ""),
            (&["classless"], "", ""),
            (&["small"], "a b", "a b"),
            (&["large"], "b", "b"),
            (&["small", "small-too"], "b", "b"),
            (&["small", "small-too", "large"], "", ""),
            (&["zonal"], "a b", "a b"),
            (&["zonal", "bound"], "", ""),
            (&["eager"], "a b c", "a b c"),
            (&["fits"], "b", "b"),
            (&["huge"], "", ""),
        ] {
            assert_eq!(
                cluster.passing("VolumeBinding", mounting(claims)),
                from_files,
                "{claims:?}"
            );
            assert_eq!(
                cluster.listed().passing("VolumeBinding", mounting(claims)),
                on_a_cluster,
                "{claims:?}"
            );
        }
    }
}
