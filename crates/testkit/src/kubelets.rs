//! Plays every node's kubelet by itself, for tests in which pods come and go too fast to script.

use std::{
    collections::{HashMap, VecDeque},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

use serde_json::{Value, json};

use crate::{api::Api, kubelet::now};

/// Reports each bound pod Ready after a while, and finishes each deletion at once. It stops when dropped.
///
/// A pod on a node whose name ends in `-broken` never becomes Ready.
pub struct Kubelets {
    stop: Arc<AtomicBool>,
    thread: Option<JoinHandle<()>>,
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

impl Kubelets {
    /// For the pods that are bound from now on. Each takes `start_up` to become Ready.
    pub fn start(api: &Api, start_up: Duration) -> Self {
        let (api, stop) = (api.clone(), Arc::new(AtomicBool::new(false)));
        let (events, stopped) = (api.record("/api/v1/pods"), stop.clone());
        let thread = thread::spawn(move || {
            let (mut seen, mut starting) = (HashMap::new(), VecDeque::new());
            while !stopped.load(Relaxed) {
                let pods = std::mem::take(&mut *events.lock());
                for pod in pods
                    .iter()
                    .filter(|pod| pod["spec"]["nodeName"].is_string())
                {
                    let (metadata, is_going) = (
                        &pod["metadata"],
                        pod["metadata"]["deletionTimestamp"].is_string(),
                    );
                    let path = format!(
                        "/api/v1/namespaces/{}/pods/{}",
                        text(&metadata["namespace"]),
                        text(&metadata["name"])
                    );
                    match seen.insert(metadata["uid"].to_string(), is_going) {
                        Some(true) => {}
                        // A StatefulSet's next pod has the same name.
                        _ if is_going => drop(api.call("DELETE", &path, &json!({"gracePeriodSeconds": 0, "preconditions": {"uid": metadata["uid"]}}))),
                        None if !text(&pod["spec"]["nodeName"]).ends_with("-broken") => starting.push_back((Instant::now() + start_up, path, metadata["uid"].clone())),
                        _ => {}
                    }
                }
                while let Some((_, path, uid)) =
                    starting.pop_front_if(|(due, ..)| *due <= Instant::now())
                {
                    let conditions = ["PodScheduled", "Ready"].map(
                        |kind| json!({"type": kind, "status": "True", "lastTransitionTime": now()}),
                    );
                    let address = format!("10.1.{}.{}", fastrand::u8(..), fastrand::u8(1..255));
                    let status = json!({"phase": "Running", "startTime": now(), "conditions": conditions, "podIP": address, "podIPs": [{"ip": address}]});
                    let _ = api.call(
                        "PATCH",
                        &format!("{path}/status"),
                        &json!({"metadata": {"uid": uid}, "status": status}),
                    );
                }
                thread::sleep(Duration::from_millis(10));
            }
        });
        Self {
            stop,
            thread: Some(thread),
        }
    }
}

impl Drop for Kubelets {
    fn drop(&mut self) {
        self.stop.store(true, Relaxed);
        let _ = self.thread.take().map(JoinHandle::join);
    }
}
