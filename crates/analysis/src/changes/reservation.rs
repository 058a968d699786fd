//! What a change does to the dedicated pools themselves.

use taintgate_model::{
    Host, Snapshot,
    dedicated::{DedicatedPool, Membership, PolicyAction},
    text::some_of,
};

use crate::changes::report::WeakenedPool;

pub(super) fn weakened_pools(old: &Snapshot, new: &Snapshot) -> Vec<WeakenedPool> {
    let mut all = Vec::new();
    for before in &old.dedicated_pools {
        let mut note = |worse, reason| {
            let name = before.name.clone();
            all.push(WeakenedPool {
                name,
                worse,
                reason,
            });
        };
        let Some(after) = (new.dedicated_pools.iter()).find(|own| own.name == before.name) else {
            note(false, "its policies are removed".into());
            continue;
        };
        let (was, is) = (before.policies, after.policies);
        for (name, was, is) in [
            ("tolerations", was.tolerations, is.tolerations),
            ("nodes", was.nodes, is.nodes),
            ("members", was.members, is.members),
        ] {
            if was == Some(PolicyAction::Deny) && is < was {
                note(false, format!("its policy {name} no longer denies"));
            }
        }
        if was.inject && !is.inject {
            note(
                false,
                "the team's pods are no longer given its selector and toleration".into(),
            );
        }
        let admitted = (after.namespaces.iter().chain(&after.exempt))
            .filter(|own| before.membership(own) == Membership::Outsider);
        let admitted = Vec::from_iter(admitted);
        if !admitted.is_empty() {
            note(
                false,
                format!("it now lets in the pods of {}", some_of(&admitted)),
            );
        }
        let was_open = |host: &Host| {
            let twin = old.host_index(&host.node.name);
            twin.is_some_and(|twin| lacks_the_taint(before, &old.hosts[twin]))
        };
        let opened =
            (new.hosts.iter()).filter(|host| lacks_the_taint(after, host) && !was_open(host));
        let opened = Vec::from_iter(opened.map(|host| &host.node.name));
        if !opened.is_empty() {
            let refuses = is.nodes == Some(PolicyAction::Deny);
            let outcome = match refuses {
                true => {
                    "the scheduler can choose it for other teams' pods, which stay Pending because the policy refuses the binding"
                }
                false => "any pod may be scheduled there",
            };
            let (key, nodes) = (&after.taint_key, some_of(&opened));
            note(
                refuses,
                format!("the taint {key} is missing from {nodes}, so {outcome}"),
            );
        }
    }
    all
}

fn lacks_the_taint(pool: &DedicatedPool, Host { node, .. }: &Host) -> bool {
    let mut taints = node.taints.iter();
    pool.node_selector.matches(&node.labels)
        && !taints.any(|own| own.key == pool.taint_key && own.effect.blocks_scheduling())
}
