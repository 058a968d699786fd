//! `cargo xtask pool-cost`: what a dedicated pool's policies cost the API server, by the pool's size.

use anyhow::Result;
use serde_json::json;
use taintgate_testkit::{ControlPlane, eventually, helm, kubelet};

use super::usage::{await_rest, cpu};

const SIZES: [usize; 3] = [10, 100, 500];
const CREATIONS: u32 = 200;
const POLICY: &str =
    "/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicies/taintgate-pool-pay-nodes";

/// Prints the table of docs/dedicated-pools.md.
pub(crate) fn run() -> Result<()> {
    let plane = ControlPlane::start();
    let (api, server) = (&plane.api, plane.api_server.id());
    let create = |spec| {
        api.call(
            "POST",
            "/api/v1/namespaces/default/pods?dryRun=All",
            &kubelet::pod("p", &json!({}), &spec),
        )
    };
    let cost = || -> Result<String> {
        await_rest(server)?;
        let before = cpu(server)?;
        (0..CREATIONS).for_each(|_| assert!(create(json!({})).is_ok()));
        Ok(format!(
            "{:.1} ms",
            (cpu(server)? - before) * 1000. / f64::from(CREATIONS)
        ))
    };
    let apply = |check_node_names: bool| {
        let pool = json!({"name": "pay", "taintKey": "pay", "nodeSelector": {"pool": "pay"}, "namespaces": ["pay"], "action": "Deny", "checkNodeNames": check_node_names});
        plane.apply(
            &plane
                .sandbox
                .write("pool.yaml", helm::pool_policies(&json!([pool]))),
        );
    };
    let await_policies = |by_toleration: bool, by_name: bool| {
        eventually("the policies are in force", || {
            create(json!({"tolerations": [{"key": "pay"}]})).is_err() == by_toleration
                && create(json!({"nodeName": "n0"})).is_err() == by_name
        });
    };

    println!(
        "| Nodes in the pool | No policies | `checkNodeNames: false` | The default | The default, with `nodes` doing nothing |\n|---|---|---|---|---|"
    );
    let mut joined = 0;
    for size in SIZES {
        for n in std::mem::replace(&mut joined, size)..size {
            api.create(
                "/api/v1/nodes",
                &kubelet::node(&format!("n{n}"), &json!({"pool": "pay"}), &[]),
            );
        }
        await_policies(false, false);
        let bare = cost()?;
        apply(false);
        await_policies(true, false);
        let unchecked = cost()?;
        apply(true);
        await_policies(true, true);
        let checked = cost()?;
        api.patch(
            POLICY,
            &json!({"spec": {"matchConditions": [{"name": "never", "expression": "false"}]}}),
        );
        await_policies(true, false);
        println!(
            "| {size} | {bare} | {unchecked} | {checked} | {} |",
            cost()?
        );
        plane.kubectl(&["delete", "-f", "pool.yaml"]);
    }
    Ok(())
}
