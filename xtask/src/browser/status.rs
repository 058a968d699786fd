//! The controller's status page, on a real control plane with 5,000 nodes.

use std::{
    path::Path,
    time::{Duration, Instant},
};

use anyhow::Result;
use fantoccini::key::Key;
use serde_json::{Value, json};
use taintgate_testkit::{
    Api, ControlPlane, Controller, User, consistently, eventually, karpenter, kubelet,
};

use super::{driver::Browser, hostile::HOSTILE};

const GATES: &str = "/apis/taintgate.dev/v1alpha1/taintgates";
const ISTIO: &str = "cni.istio.io/not-ready:NoSchedule";
const HELD_BY_GATE: &str = "#gates td:nth-child(5)";
const DESKTOP: (u32, u32) = (1400, 760);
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

    browser.resize(DESKTOP.0, DESKTOP.1)?;
    // The page is loaded once. All that follows has to reach it by itself.
    browser.open(&format!("http://{}/", controller.http))?;
    let await_text = |selector: &str, expected: &[&str]| await_text(browser, selector, expected);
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
    await_text(HELD_BY_GATE, &["5", "1"]);
    await_text("#total", &["5 of 5 nodes held, 1 timed out"]);
    await_text("#gates .good", &["working"]);
    await_text("#gates .bad", &["1 node timed out"]);
    for node in ["gpu-1", "worker-1", "worker-2"] {
        api.report_ready("istio-system", &format!("cni-{node}"));
        eventually("the node opens", || {
            !api.taints(node).contains(&ISTIO.into())
        });
    }
    await_text("#releases tbody th", &["worker-2", "worker-1", "gpu-1"]);
    await_text(".cause th", &["worker-3", "worker-4", "gpu-1"]);
    await_text(".cause .bad", &["timed out"]);
    assert!(browser.visible("#gates tbody td:nth-child(8)")?[0].starts_with("median "));
    assert!(browser.visible(".cause h3")?[0].contains("ImagePullBackOff"));
    browser.screenshot(&pictures.join("status.png"))?;
    browser.type_into("#filter", "NVIDIA gpu-1")?;
    await_text(".cause th, #releases tbody th", &["gpu-1"]);
    for (filter, found) in [
        ("timed out", &["gpu-1"][..]),
        ("cni.istio.io/not-ready", &["worker-3", "worker-4"]),
        ("example.com/gpu-not-ready", &["gpu-1"]),
        ("", &["worker-3", "worker-4", "gpu-1"]),
    ] {
        browser.type_into("#filter", filter)?;
        await_text(".cause th", found);
    }
    println!("status: follows the cluster by itself, and filters by node, cause, state and key");

    replacements_are_shown(browser, api, pictures)?;
    a_refresh_keeps_scroll_and_focus(browser, api, pictures)?;
    a_selection_pauses_updates_and_says_so(browser, api)?;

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
    await_text(HELD_BY_GATE, &["4997", "1"]);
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

    browser.resize(375, 300)?;
    controller.process.terminate();
    eventually("the page says that it is out of date", || {
        browser
            .visible("#offline")
            .is_ok_and(|found| found.len() == 1)
    });
    assert_always_in_sight(browser, "#offline")?;
    println!("status: says so when the controller is gone, however far it is scrolled");
    browser.resize(DESKTOP.0, DESKTOP.1)
}

fn await_text(browser: &Browser, selector: &str, expected: &[&str]) {
    eventually(&format!("{selector} reads {expected:?}"), || {
        browser
            .visible(selector)
            .is_ok_and(|found| found == expected)
    });
}

/// At the top of the page and at its end, nothing covers the element and no edge cuts it off.
fn assert_always_in_sight(browser: &Browser, selector: &str) -> Result<()> {
    let look = format!(
        "[0, 99999].map(y => {{
            scrollTo(0, y);
            const element = document.querySelector('{selector}'), box = element.getBoundingClientRect();
            const front = document.elementFromPoint(box.x + box.width / 2, box.y + box.height / 2);
            return [scrollY > 0, front === element && box.top >= 0 && box.bottom <= innerHeight + 1];
        }})"
    );
    assert_eq!(
        browser.eval(&look)?,
        json!([[false, true], [true, true]]),
        "{selector}"
    );
    Ok(())
}

fn replacements_are_shown(browser: &Browser, api: &Api, pictures: &Path) -> Result<()> {
    let timeout = json!({"action": "Replace", "maxReplaced": 1});
    api.patch(
        &format!("{GATES}/gpu"),
        &json!({"spec": {"timeout": timeout}}),
    );
    api.create("/api/v1/nodes", &karpenter::node("gpu-2", "gpu", &[GPU]));
    api.finish_termination("gpu-2");
    await_text(
        browser,
        "#replacements tbody :is(th, td:nth-child(5))",
        &["gpu-2", "deleted, and counts towards maxReplaced"],
    );
    await_text(browser, "#gates .bad", &["at timeout.maxReplaced"]);
    let first = &browser.visible("main p")?[0];
    assert!(
        first.starts_with("Gate gpu has stopped replacing nodes of NodePool gpu"),
        "{first}"
    );
    assert!(browser.visible(".cause .bad")?[0].contains("not replaced: it lacks the finalizer"));
    browser.screenshot(&pictures.join("status-replaced.png"))?;
    println!("status: shows replacements, and a tripped latch first");
    Ok(())
}

fn a_refresh_keeps_scroll_and_focus(browser: &Browser, api: &Api, pictures: &Path) -> Result<()> {
    browser.resize(375, 400)?;
    let fits = "document.documentElement.scrollWidth <= document.documentElement.clientWidth";
    assert_eq!(browser.eval(fits)?, true);
    // From the filter, past the two links, to the table of gates.
    browser.eval("filter.focus()")?;
    (0..3).try_for_each(|_| browser.press(Key::Tab))?;
    browser.press(Key::Right)?;
    eventually("the arrow key scrolls the table", || {
        browser
            .eval("document.activeElement.scrollLeft >= 40")
            .is_ok_and(|moved| moved == true)
    });
    browser.eval("scrollTo(0, 200)")?;
    let place =
        "[document.activeElement.ariaLabel, document.activeElement.scrollLeft >= 40, scrollY]";
    assert_eq!(browser.eval(place)?, json!(["Gates", true, 200]));
    api.join("late", &[]);
    await_text(browser, "#total", &["3 of 6 nodes held, 1 timed out"]);
    assert_eq!(browser.eval(place)?, json!(["Gates", true, 200]));

    browser.eval("document.querySelector('#summary a').focus()")?;
    api.delete("/api/v1/nodes/late");
    await_text(browser, "#total", &["3 of 5 nodes held, 1 timed out"]);
    assert_eq!(browser.eval("document.activeElement.innerText")?, "metrics");
    browser.resize(375, 900)?;
    browser.screenshot(&pictures.join("status-phone.png"))?;
    println!("status: fits a phone, works by keys, and keeps scroll and focus through a refresh");
    Ok(())
}

fn a_selection_pauses_updates_and_says_so(browser: &Browser, api: &Api) -> Result<()> {
    browser.resize(375, 300)?;
    browser.eval("getSelection().selectAllChildren(document.querySelector('.cause th'))")?;
    eventually("the page says that it is paused", || {
        browser
            .visible("#paused")
            .is_ok_and(|found| found.len() == 1)
    });
    assert_always_in_sight(browser, "#paused")?;
    let before = browser.visible("main")?;
    api.join("late", &[]);
    consistently(Duration::from_millis(2500), "the page stands still", || {
        browser.visible("main").is_ok_and(|now| now == before)
    });
    assert_eq!(browser.eval("getSelection().toString()")?, "worker-3");
    browser.press(Key::Escape)?;
    await_text(
        browser,
        "#total, #paused",
        &["3 of 6 nodes held, 1 timed out"],
    );
    api.delete("/api/v1/nodes/late");
    println!("status: pauses while text is selected, and says so");
    browser.resize(DESKTOP.0, DESKTOP.1)
}

fn add_agent(api: &Api, node: &str) -> Value {
    let (labels, spec) = (
        json!({"k8s-app": "istio-cni-node"}),
        json!({"nodeName": node}),
    );
    let pod = kubelet::pod(&format!("cni-{node}"), &labels, &spec);
    api.create("/api/v1/namespaces/istio-system/pods", &pod)
}
