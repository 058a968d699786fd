//! Looks at a pool's nodes, at the pods that run, at the workloads and at the policies.

use std::collections::BTreeMap;

use smol_str::format_smolstr;
use taintgate_model::{
    Host, Str,
    dedicated::{DedicatedPool, Membership, PolicyAction},
    object::{Kind, Placed},
    taint::{Effect, Taint},
    text::{joined, some_among},
    time::whole_second,
    unseen,
};
use taintgate_scheduler::{ClusterState, NewPod, NodeSet, without};

use crate::{
    audit::{
        makers::{Maker, makers},
        pool::{AuditError, Request},
        report::{Audit, Breakage, Finding, Occupant, PoolDefinition, Problem},
        stranded::why_stranded,
    },
    dedicated::{hosts_of, is_yet_to_be_created, reach},
    gated::GatedSnapshot,
};

struct Auditor<'a> {
    snapshot: &'a GatedSnapshot,
    state: ClusterState<'a>,
    pool: &'a DedicatedPool,
    inside: NodeSet,
    /// Those of them whose taint keeps pods off.
    tainted: NodeSet,
}

/// Audits the pool.
pub fn audit(snapshot: &GatedSnapshot, request: Request) -> Result<Audit, AuditError> {
    let (pool, state) = (&request.resolve(snapshot)?, ClusterState::new(snapshot));
    let inside = hosts_of(pool, &state);
    let is_tainted = |host: &usize| {
        taints_of(pool, state.host(*host)).any(|taint| taint.effect.blocks_scheduling())
    };
    let auditor = Auditor {
        snapshot,
        tainted: state.set_of(inside.ones().filter(is_tainted)),
        state,
        pool,
        inside,
    };

    let (makers, (mut findings, occupants)) = (makers(snapshot), auditor.pods());
    findings.extend(makers.iter().filter_map(|maker| auditor.way_through(maker)));
    findings.extend((0..snapshot.hosts.len()).filter_map(|host| auditor.host(host)));
    findings.extend(auditor.unenforced());
    findings.sort();
    Ok(Audit {
        time: whole_second(snapshot.now).to_string(),
        findings,
        would_break: makers
            .iter()
            .filter_map(|maker| auditor.breakage(maker))
            .collect(),
        stranded: (makers.iter())
            .filter_map(|maker| {
                let reason = why_stranded(&auditor.state, pool, &auditor.inside, &maker.workload)?;
                Some(maker.breakage(reason))
            })
            .collect(),
        occupants,
        not_judged: auditor.not_judged(),
        unchecked: auditor.unchecked(&makers),
        pool: PoolDefinition {
            name: pool.name.clone(),
            taint_key: pool.taint_key.clone(),
            node_selector: pool.node_selector.to_string(),
            namespaces: pool.namespaces.clone(),
            exempt_namespaces: pool.exempt.clone(),
            policies: pool.policies,
            nodes: auditor
                .inside
                .ones()
                .map(|host| auditor.state.name(host).clone())
                .collect(),
        },
    })
}

fn taints_of<'a>(pool: &'a DedicatedPool, host: &'a Host) -> impl Iterator<Item = &'a Taint> {
    host.node
        .taints
        .iter()
        .filter(|taint| taint.key == pool.taint_key)
}

impl Auditor<'_> {
    fn names(&self, hosts: &NodeSet) -> String {
        some_among(
            hosts.ones().map(|host| self.state.name(host)),
            hosts.count_ones(..),
        )
    }

    fn pods(&self) -> (Vec<Finding>, Vec<Occupant>) {
        let (mut findings, mut counts) = (Vec::new(), BTreeMap::<_, usize>::new());
        for pod in self.snapshot.pods().filter(|pod| !pod.finished) {
            let Some(host) = pod.node().and_then(|node| self.snapshot.host_index(node)) else {
                continue;
            };
            let (namespace, node) = (&pod.state.namespace, &pod.state.node);
            let (membership, is_inside) =
                (self.pool.membership(namespace), self.inside.contains(host));
            if is_inside {
                *counts.entry((membership, namespace)).or_default() += 1;
            }
            let problem = match (membership, is_inside) {
                (Membership::Outsider, true) => Problem::Intruder,
                (Membership::Member, false) => Problem::Astray,
                _ => continue,
            };
            let origin = match &pod.controller {
                _ if pod.placed == Placed::Static => {
                    "it is a static pod, which that node's kubelet runs from a file".into()
                }
                Some(owner) => format!("{} {} made it", owner.kind, owner.name),
                None => "it has no controller to recreate it".into(),
            };
            let state = if pod.state.terminating {
                "is terminating"
            } else {
                "runs"
            };
            findings.push(Finding {
                problem,
                kind: Kind::Pod.name().into(),
                namespace: Some(namespace.clone()),
                name: pod.state.name.clone(),
                node: Some(node.clone()),
                reason: format!("it {state} on {node}; {origin}"),
            });
        }
        let occupants = counts
            .into_iter()
            .map(|((membership, namespace), pods)| Occupant {
                namespace: namespace.clone(),
                membership,
                pods,
            });
        (findings, occupants.collect())
    }

    /// An outsider's way in, or a member's way out.
    fn way_through(&self, Maker { kind, workload }: &Maker<'_>) -> Option<Finding> {
        let (pool, placement) = (self.pool, &workload.spec.placement);
        let reach = || reach(self.snapshot, &self.state, workload, pool);
        let (problem, hosts, how) = match pool.membership(&workload.namespace) {
            Membership::Exempt => return None,
            Membership::Member => (
                Problem::CanLeave,
                without(reach(), &self.inside),
                "nothing keeps its pods off".into(),
            ),
            Membership::Outsider if !placement.node_name.is_empty() => (
                Problem::CanEnter,
                &reach() & &self.inside,
                "its nodeName goes around the scheduler to".into(),
            ),
            // An untainted node is open to everyone, which is a finding of its own.
            Membership::Outsider => {
                let mut tolerations = placement.tolerations.iter();
                let toleration =
                    tolerations.find(|own| own.key.is_empty() || own.key == pool.taint_key)?;
                let key = if toleration.key.is_empty() {
                    "every key"
                } else {
                    &toleration.key
                };
                (
                    Problem::CanEnter,
                    &reach() & &self.inside,
                    format!("it tolerates {key}, and nothing keeps its pods off"),
                )
            }
        };
        Some(Finding {
            problem,
            kind: kind.clone(),
            namespace: Some(workload.namespace.clone()),
            name: workload.name.clone(),
            node: Some(self.state.name(hosts.minimum()?).clone()),
            reason: format!("{how} {}", self.names(&hosts)),
        })
    }

    fn breakage(&self, maker: &Maker<'_>) -> Option<Breakage> {
        let workload = &maker.workload;
        let policies = self.pool.policies;
        let does_without_nodes = policies.nodes.is_none() && policies.tolerations.is_some();
        let mut breaches = NewPod::of(workload)
            .breaches(self.pool, self.snapshot)
            .into_iter();
        let breach = breaches
            .find(|own| !(own.is_by_node_name() && does_without_nodes))
            .filter(|_| is_yet_to_be_created(workload))
            .filter(|_| !self.let_in().any(|own| *own == workload.namespace))?;
        Some(maker.breakage(breach.to_string()))
    }

    /// The namespaces that the flags call outsiders, and that the pool's policies do not.
    fn let_in(&self) -> impl Iterator<Item = &Str> {
        let installed =
            (self.snapshot.dedicated_pools.iter()).filter(|own| own.name == self.pool.name);
        (installed.flat_map(|own| own.namespaces.iter().chain(&own.exempt)))
            .filter(|namespace| self.pool.membership(namespace) == Membership::Outsider)
    }

    fn host(&self, index: usize) -> Option<Finding> {
        let (
            host,
            DedicatedPool {
                taint_key,
                node_selector,
                ..
            },
        ) = (self.state.host(index), self.pool);
        let (problem, reason) = match (
            self.inside.contains(index),
            taints_of(self.pool, host).next(),
        ) {
            (true, None) => (
                Problem::Untainted,
                format!("it has no taint {taint_key}, so any pod may be scheduled there"),
            ),
            (true, Some(taint)) if !self.tainted.contains(index) => (
                Problem::Untainted,
                format!("its taint {taint} does not stop pods from being scheduled there"),
            ),
            (false, Some(taint)) => (
                Problem::Unlabelled,
                format!("it has the taint {taint}, but does not match {node_selector}"),
            ),
            _ => return None,
        };
        let (kind, name) = host
            .pool
            .as_ref()
            .map_or((Kind::Node, &host.node.name), |pool| {
                (Kind::NodePool, &pool.name)
            });
        Some(Finding {
            problem,
            kind: kind.name().into(),
            namespace: None,
            name: name.clone(),
            node: Some(host.node.name.clone()),
            reason,
        })
    }

    /// Whether all of a cluster's policies are known, so that one that is not here does not exist.
    fn knows_the_policies(&self) -> bool {
        let kinds = [
            Kind::ValidatingAdmissionPolicy,
            Kind::ValidatingAdmissionPolicyBinding,
        ];
        kinds.iter().all(|kind| self.snapshot.listed.contains(kind))
    }

    fn unenforced(&self) -> Option<Finding> {
        let policies = self.pool.policies;
        let lacks_no_execute = |host: &usize| {
            !taints_of(self.pool, self.state.host(*host))
                .any(|taint| taint.effect == Effect::NoExecute)
        };
        let open_by_name = self
            .state
            .set_of(self.inside.ones().filter(lacks_no_execute));
        let reason = match (policies.tolerations, policies.nodes) {
            _ if !self.knows_the_policies() => return None,
            (None, _) => "none of the chart's policies is in force for it; add it to the chart's dedicatedPools. Other policies and webhooks are not read".into(),
            (Some(action @ (PolicyAction::Audit | PolicyAction::Warn)), _) => format!("its action is {action:?}, which refuses no pod; set it to Deny"),
            _ if self.let_in().next().is_some() => format!("its policies let in the pods of {}; take each out of the chart's values, or pass it to --allow or --exempt", joined(self.let_in(), ", ")),
            (_, nodes) if nodes == Some(PolicyAction::Deny) || open_by_name.is_clear() => return None,
            _ => format!("a pod may name {} in nodeName; give the taint the effect NoExecute, or set checkNodeNames", self.names(&open_by_name)),
        };
        Some(Finding {
            problem: Problem::Unenforced,
            kind: "DedicatedPool".into(),
            namespace: None,
            name: self.pool.name.clone(),
            node: None,
            reason,
        })
    }

    /// A folder of manifests shows neither what runs nor what is enforced.
    fn not_judged(&self) -> Vec<Problem> {
        let knows_pods = self.snapshot.listed.contains(&Kind::Pod)
            || self.snapshot.pods().any(|pod| pod.state.bound);
        let all = [
            (Problem::Intruder, knows_pods),
            (Problem::Astray, knows_pods),
            (Problem::Unenforced, self.knows_the_policies()),
        ];
        all.into_iter()
            .filter_map(|(problem, is_judged)| (!is_judged).then_some(problem))
            .collect()
    }

    fn unchecked(&self, makers: &[Maker<'_>]) -> Vec<Str> {
        let (snapshot, selector) = (self.snapshot, &self.pool.node_selector);
        let mut all = snapshot.unchecked();
        all.extend(unseen::notes(&snapshot.unseen).into_iter().map(Str::from));
        all.extend(
            snapshot
                .malformed
                .keys()
                .map(|id| format_smolstr!("{id} cannot be read")),
        );
        all.extend(self.not_judged().into_iter().map(|problem| match problem {
            Problem::Unenforced => "whether a cluster enforces the pool is not known".into(),
            _ => {
                Str::from("the input has no running pod, so who is on the pool today is not known")
            }
        }));
        let bound_to_unknown = snapshot.pods().filter(|pod| {
            !pod.finished
                && pod
                    .node()
                    .is_some_and(|node| snapshot.host_index(node).is_none())
        });
        let lost: Vec<_> = bound_to_unknown.map(|pod| pod.id()).collect();
        if !lost.is_empty() {
            all.push(format_smolstr!(
                "the nodes of {} are not known",
                some_among(&lost, lost.len())
            ));
        }
        if !selector.match_expressions.is_empty() {
            all.push(format_smolstr!("the chart selects a pool only by key=value, so what Deny would refuse is judged by only that part of {selector}"));
        }
        let absent = self.pool.namespaces.iter().filter(|name| {
            snapshot.listed.contains(&Kind::Namespace) && !snapshot.namespaces.contains_key(*name)
        });
        all.extend(
            absent.map(|name| format_smolstr!("the team's namespace {name} does not exist")),
        );
        let classes = makers
            .iter()
            .map(|maker| &maker.workload.spec.runtime_class)
            .filter(|class| !class.is_empty() && !snapshot.runtime_classes.contains_key(*class));
        all.extend(classes.filter_map(|class| snapshot.why_unknown(Kind::RuntimeClass, "", class)));
        all.sort();
        all.dedup();
        all
    }
}
