//! Judges a drain by every version of a case's pods and nodes. It shares no code with the product.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};
use taintgate_testkit::eventually;

use crate::case::{Case, is_ready, text};

/// What has happened since the watch began.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct Seen {
    /// For each app, the fewest Ready pods that it had after losing one.
    pub(crate) fewest_ready: BTreeMap<String, usize>,
    /// The most nodes that were shut at once.
    pub(crate) most_shut: usize,
}

impl Seen {
    /// The apps that lost their last Ready pod.
    pub(crate) fn down(&self) -> BTreeSet<String> {
        (self
            .fewest_ready
            .iter()
            .filter(|(_, ready)| **ready == 0)
            .map(|(app, _)| app.clone()))
        .collect()
    }
}

/// Starts watching. The result is asked for once the drain has ended.
pub(crate) fn watch(case: &Case) -> impl FnOnce() -> Seen {
    let (pods, nodes) = (
        case.api.record(&case.path("pods")),
        case.api.record("/api/v1/nodes"),
    );
    let (first_pods, first_nodes) = (case.pods(), case.nodes());
    move || {
        // Each watch has delivered everything once it delivers a write that came last.
        let mark = json!({"metadata": {"annotations": {"seen": fastrand::u64(..).to_string()}}});
        let sentinel = json!({"metadata": {"generateName": "end-", "annotations": mark["metadata"]["annotations"]}, "spec": {"schedulerName": "none", "containers": [{"name": "c", "image": "c"}]}});
        let quotas = case.path("resourcequotas");
        (case.api.list(&quotas).iter()).for_each(|quota| {
            case.api
                .delete(&format!("{quotas}/{}", text(&quota["metadata"]["name"])))
        });
        let mut name = None;
        eventually("no quota refuses a pod", || {
            name = case
                .api
                .call("POST", &case.path("pods"), &sentinel)
                .ok()
                .map(|pod| text(&pod["metadata"]["name"]));
            name.is_some()
        });
        case.api.patch(
            &format!(
                "/api/v1/nodes/{}",
                text(&first_nodes[0]["metadata"]["name"])
            ),
            &mark,
        );
        let has_mark = |object: &Value| {
            object["metadata"]["annotations"]["seen"] == mark["metadata"]["annotations"]["seen"]
        };
        eventually("the watches have caught up", || {
            pods.lock().iter().any(has_mark) && nodes.lock().iter().any(has_mark)
        });
        case.api
            .delete(&case.path(&format!("pods/{}", name.unwrap())));

        let (mut seen, mut ready) = (Seen::default(), BTreeMap::<String, BTreeSet<String>>::new());
        for pod in first_pods.iter().chain(pods.lock().iter()) {
            let (app, uid) = (
                text(&pod["metadata"]["labels"]["app"]),
                text(&pod["metadata"]["uid"]),
            );
            let own = ready.entry(app.clone()).or_default();
            if is_ready(pod) {
                own.insert(uid);
            } else if own.remove(&uid) {
                let fewest = seen.fewest_ready.entry(app).or_insert(usize::MAX);
                *fewest = own.len().min(*fewest);
            }
        }
        let mut shut = BTreeSet::new();
        for node in nodes
            .lock()
            .iter()
            .filter(|node| node["metadata"]["labels"]["case"] == case.name)
        {
            match node["spec"]["unschedulable"] == true {
                true => shut.insert(text(&node["metadata"]["name"])),
                false => shut.remove(&text(&node["metadata"]["name"])),
            };
            seen.most_shut = seen.most_shut.max(shut.len());
        }
        seen
    }
}
