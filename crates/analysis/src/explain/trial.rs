//! Makes a change in a copy of the snapshot, so that a fix can be tried before it is offered.

use std::sync::Arc;

use taintgate_model::{
    Host, Snapshot, Str,
    labels::Labels,
    object::{Kind, PodSpec},
    quantity::Quantity,
    taint::Taint,
};
use taintgate_scheduler::QuotaLimit;

/// One change to the subject or to the cluster. Hosts are given by their index.
#[derive(Clone)]
pub(super) enum Change {
    Spec(Arc<dyn Fn(&mut PodSpec)>),
    Untaint(Vec<usize>, Taint),
    Uncordon(usize),
    Label(usize, Labels),
    /// A new, empty node like this host, with this much more of a resource.
    AddNode(usize, Option<(Str, Quantity)>),
    SetQuota(Box<QuotaLimit>),
}

impl Change {
    pub(super) fn spec(edit: impl Fn(&mut PodSpec) + 'static) -> Self {
        Self::Spec(Arc::new(edit))
    }
}

/// Applies the changes for the subject of this namespace, name and kind.
pub(super) fn apply(
    snapshot: &mut Snapshot,
    (namespace, name, kind): (&Str, &Str, Kind),
    changes: &[Change],
) {
    let mut added = None;
    for change in changes {
        match change {
            Change::Spec(edit) if kind == Kind::Pod => {
                let mut pods = snapshot.pods.iter_mut();
                if let Some(pod) =
                    pods.find(|pod| (&pod.state.namespace, &pod.state.name) == (namespace, name))
                {
                    let pod = Arc::make_mut(pod);
                    // A pod of a file's that names its node has yet to be accepted there.
                    let spec = Arc::make_mut(&mut pod.spec);
                    if std::mem::take(&mut pod.state.bound) {
                        spec.placement.node_name = pod.state.node.clone();
                    }
                    edit(spec);
                }
            }
            Change::Spec(edit) => {
                let Some(index) = snapshot.workload_index(namespace, name, kind.name()) else {
                    continue;
                };
                let workload = &mut snapshot.workloads[index];
                edit(Arc::make_mut(&mut workload.spec));
                if let Some(set) = &mut workload.daemon_set {
                    let mut spec = PodSpec {
                        placement: set.placement.clone(),
                        ..PodSpec::default()
                    };
                    edit(&mut spec);
                    set.placement = spec.placement;
                }
                // A new template is rolled out.
                workload.old_pods.append(&mut workload.pods);
            }
            Change::Untaint(hosts, taint) => {
                (hosts.iter()).for_each(|host| {
                    snapshot.hosts[*host]
                        .node
                        .taints
                        .retain(|own| !own.same_slot(taint))
                });
            }
            Change::Uncordon(host) => {
                let node = &mut snapshot.hosts[*host].node;
                node.unschedulable = false;
                node.taints
                    .retain(|taint| taint.key != "node.kubernetes.io/unschedulable");
            }
            Change::Label(host, labels) => {
                let own = &mut snapshot.hosts[*host].node.labels;
                *own = own.iter().chain(labels.iter()).collect();
            }
            Change::AddNode(like, more) => added = Some((*like, more)),
            Change::SetQuota(limit) => {
                if let Some(quota) = snapshot.quotas.get_mut(namespace, &limit.quota) {
                    quota
                        .hard
                        .put(&limit.resource, limit.hard, |_, raised| raised);
                }
            }
        }
    }
    if let Some((like, more)) = added {
        let mut node = snapshot.hosts[like].node.clone();
        let model = std::mem::replace(&mut node.name, "a new node".into());
        node.labels = node
            .labels
            .iter()
            .chain([("kubernetes.io/hostname", node.name.as_str())])
            .collect();
        if let Some((resource, amount)) = more {
            Arc::make_mut(&mut node.allocatable).put(resource, *amount, std::ops::Add::add);
        }
        if let Some(mut csi) = snapshot.csi_nodes.get(&model).cloned() {
            csi.name = node.name.clone();
            snapshot.csi_nodes.insert(node.name.clone(), csi);
        }
        snapshot.hosts.push(Host { node, pool: None });
        snapshot.hosts.sort_by(|a, b| a.node.name.cmp(&b.node.name));
    }
}
