//! Whether a taint evicts an agent that the pods which stay on its node depend on.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use taintgate_model::{Snapshot, Str, object::Pod, text::some_of};

/// Nothing in a pod's spec says that it is such an agent, so they are known by their names and images.
const STORAGE: [&str; 3] = ["csi", "node-driver-registrar", "longhorn"];
const NETWORK: [&str; 12] = [
    "cni",
    "calico",
    "cilium",
    "flannel",
    "aws-node",
    "kindnet",
    "weave",
    "antrea",
    "kube-router",
    "kube-proxy",
    "ovn",
    "ztunnel",
];

fn is_among(pod: &Pod, words: &[&str]) -> bool {
    let images = pod.spec.containers.list.iter().map(|own| &own.image);
    let mut names = pod.controller.iter().map(|own| &own.name).chain(images);
    names.any(|name| words.iter().any(|word| name.contains(word)))
}

/// One sentence for each DaemonSet of which that is so.
pub(super) fn lost_agents(snapshot: &Snapshot, going: &[&Pod]) -> Vec<String> {
    let gone: HashSet<_> = going.iter().map(|pod| std::ptr::from_ref(*pod)).collect();
    let agents = going.iter().filter(|pod| pod.state.daemon_set.is_some());
    let mut staying: HashMap<&Str, Vec<&Pod>> = agents
        .clone()
        .map(|pod| (&pod.state.node, Vec::new()))
        .collect();
    for pod in snapshot
        .pods()
        .filter(|pod| !pod.finished && !gone.contains(&std::ptr::from_ref(*pod)))
    {
        pod.node()
            .and_then(|node| staying.get_mut(node))
            .into_iter()
            .for_each(|list| list.push(pod));
    }
    let mut dependants: BTreeMap<_, BTreeSet<String>> = BTreeMap::new();
    for agent in agents {
        let (role, needs): (_, fn(&Pod) -> bool) = match is_among(agent, &STORAGE) {
            true => ("CSI", |pod| !pod.spec.volumes.is_empty()),
            false if is_among(agent, &NETWORK) => {
                ("CNI or network", |pod| !pod.spec.placement.host_network)
            }
            false => continue,
        };
        let name = agent
            .controller
            .as_ref()
            .map_or(&agent.state.name, |own| &own.name);
        let needing = staying[&agent.state.node]
            .iter()
            .filter(|pod| needs(pod))
            .map(|pod| pod.id());
        dependants
            .entry((role, &agent.state.namespace, name))
            .or_default()
            .extend(needing);
    }
    let needed = dependants.into_iter().filter(|(_, pods)| !pods.is_empty());
    needed
        .map(|((role, namespace, name), pods)| format!("It evicts what looks like the {role} agent {namespace}/{name}, while {} will stay and may need it.", some_of(&Vec::from_iter(pods))))
        .collect()
}
