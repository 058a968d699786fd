//! The controller's status page, on a real control plane with 5,000 nodes.

use std::{path::Path, time::Instant};

use anyhow::Result;
use serde_json::{Value, json};
use taintgate_testkit::{Api, ControlPlane, Controller, User, eventually, kubelet};

use super::{driver::Browser, hostile::HOSTILE};

const GATES: &str = "/apis/taintgate.dev/v1alpha1/taintgates";
const ISTIO: &str = "cni.istio.io/not-ready:NoSchedule";
const GPU: &str = "example.com/gpu-not-ready:NoSchedule";

pub(super) fn test(browser: &Browser, taintgate: &Path, pictures: &Path) -> Result<()> {
    let plane = ControlPlane::start();
    let api = &plane.api;
    plane.install_crd(taintgate);
    api.create_namespace("istio-system");
    let gpu = json!({
        "taint": {"key": "example.com/gpu-not-ready"},
        "nodeSelector": {"matchLabels": {"pool": "gpu"}},
        "requires": [{"resource": {"name": "nvidia.com/gpu"}}],
        "timeout": {"after": "2s"},
    });
    let gate = json!({"apiVersion": "taintgate.dev/v1alpha1", "kind": "TaintGate", "metadata": {"name": "gpu"}, "spec": gpu});
    api.create(GATES, &gate);
    let mut command =
        Controller::command(&plane.sandbox, taintgate, &plane.kubeconfig(User::Admin));
    let mut controller = Controller::spawn(&plane.sandbox, command.arg("--istio")).ready();

    // The page is loaded once. All that follows has to reach it by itself.
    browser.open(&format!("http://{}/", controller.http))?;
    let await_text = |selector: &str, expected: &[&str]| {
        eventually(&format!("{selector} reads {expected:?}"), || {
            browser
                .visible(selector)
                .is_ok_and(|found| found == expected)
        });
    };
    for node in ["gpu-1", "worker-1", "worker-2", "worker-3", "worker-4"] {
        let (pool, _) = node.split_once('-').unwrap_or_default();
        let taints = if pool == "gpu" {
            &[ISTIO, GPU][..]
        } else {
            &[ISTIO]
        };
        api.create(
            "/api/v1/nodes",
            &kubelet::node(node, &json!({"pool": pool}), taints),
        );
        add_agent(api, node);
        api.report_waiting("istio-system", &format!("cni-{node}"), "ImagePullBackOff");
    }
    await_text("#gates tr:has(.good) :nth-child(4)", &["5", "1"]);
    for node in ["gpu-1", "worker-1", "worker-2"] {
        api.report_ready("istio-system", &format!("cni-{node}"));
        eventually("the node opens", || {
            !api.taints(node).contains(&ISTIO.into())
        });
    }
    await_text("#releases tbody th", &["worker-2", "worker-1", "gpu-1"]);
    await_text(".cause th", &["worker-3", "worker-4", "gpu-1"]);
    await_text(".cause .bad", &["timed out"]);
    assert!(browser.visible("#gates tbody td:nth-child(7)")?[0].starts_with("median "));
    assert!(browser.visible(".cause h3")?[0].contains("ImagePullBackOff"));
    browser.screenshot(&pictures.join("status.png"))?;
    browser.type_into("#filter", "NVIDIA gpu-1")?;
    await_text(".cause th, #releases tbody th", &["gpu-1"]);
    println!("status: follows the cluster by itself, and filters");

    // The API server refuses such a name for a node or a gate, but not as a container's state.
    api.report_waiting(
        "istio-system",
        "cni-worker-3",
        &format!("{HOSTILE}\u{202e}"),
    );
    browser.type_into("#filter", "onerror")?;
    await_text(".cause th", &["worker-3"]);
    let heading = &browser.visible(".cause h3")?[0];
    assert!(
        heading.contains(HOSTILE) && !heading.contains('\u{202e}'),
        "{heading}"
    );
    browser.type_into("#filter", HOSTILE)?;
    browser.open(browser.eval("location.href")?.as_str().unwrap_or_default())?;
    let seen = "[filter.value, document.title, document.images.length]";
    assert_eq!(browser.eval(seen)?, json!([HOSTILE, "taintgate", 0]));
    assert_eq!(browser.visible(".cause th")?, ["worker-3"]);
    println!("status: hostile text stays text");

    std::thread::scope(|scope| {
        for first in 0..5 {
            let names = (first..4995).step_by(5).map(|n| format!("many-{n:04}"));
            scope.spawn(|| names.for_each(|name| drop(api.join(&name, &[ISTIO]))));
        }
    });
    browser.type_into("#filter", "")?;
    await_text("#gates tr:has(.good) :nth-child(4)", &["4997", "1"]);
    let start = Instant::now();
    let size = controller.get("/").1.len();
    let took = start.elapsed();
    assert!(size < 20_000, "the page has {size} bytes");
    browser.type_into("#filter", "many-4321")?;
    await_text(".cause th", &["many-4321"]);
    assert_eq!(browser.console()?, json!([]));
    println!(
        "status: with 5,000 nodes it has {size} bytes, and a debug build served it in {took:.0?}"
    );

    controller.process.terminate();
    eventually("the page says that it is out of date", || {
        browser
            .visible("#offline")
            .is_ok_and(|found| found.len() == 1)
    });
    println!("status: says so when the controller is gone");
    Ok(())
}

fn add_agent(api: &Api, node: &str) -> Value {
    let (labels, spec) = (
        json!({"k8s-app": "istio-cni-node"}),
        json!({"nodeName": node}),
    );
    let pod = kubelet::pod(&format!("cni-{node}"), &labels, &spec);
    api.create("/api/v1/namespaces/istio-system/pods", &pod)
}
