//! One controller process behind a proxy of its own, which notes what it is told and what it writes.

use std::{collections::HashMap, path::Path, sync::Arc, time::Instant};

use jiff::Timestamp;
use parking_lot::Mutex;
use serde_json::Value;
use taintgate_testkit::{Call, ControlPlane, Controller, Fault, Proxy};

use crate::{
    check::Promise,
    defect,
    history::{Outcome, Process, Revision, SharedHistory, Write},
};

/// Decides the fate of each request, for all replicas.
pub(crate) type FaultRule = Arc<Mutex<Box<dyn FnMut(&Call) -> Option<Fault> + Send>>>;

pub(crate) struct Replica {
    pub(crate) controller: Controller,
    pub(crate) proxy: Proxy,
    /// Its place in the history's `processes`.
    pub(crate) index: usize,
}

impl Replica {
    pub(crate) fn start(
        plane: &ControlPlane,
        taintgate: &Path,
        record: &SharedHistory,
        fault_rule: &FaultRule,
        broken: Option<Promise>,
    ) -> Self {
        let index = {
            let processes = &mut record.lock().processes;
            processes.push(Process::default());
            processes.len() - 1
        };
        let log = Arc::new(Recorder {
            record: record.clone(),
            index,
            unanswered: Mutex::default(),
        });
        let (proxy, requests, fault_rule) = (Proxy::start(plane), log.clone(), fault_rule.clone());
        proxy.inject(move |call| {
            let fault = fault_rule.lock()(call);
            requests.request(call, fault);
            fault
        });
        proxy.tap(move |call, answer| {
            log.answer(call, answer);
            let on_a_node = parameter(call, "fieldSelector")
                .is_some_and(|field| field.starts_with("spec.nodeName"));
            let subject = watch_name(call).or(on_a_node.then_some(defect::PODS_OF_A_NODE));
            if let Some((promise, subject)) = broken.zip(subject) {
                defect::falsify_response(promise, subject, answer);
            }
        });
        let mut command = Controller::command(&plane.sandbox, taintgate, &proxy.kubeconfig);
        command
            .args([
                "--leader-elect",
                "--leader-namespace=taintgate-system",
                "--log-level=untaint:debug",
            ])
            .env("POD_NAME", Self::name(index));
        Self {
            controller: Controller::spawn(&plane.sandbox, &mut command),
            proxy,
            index,
        }
    }

    /// How its identity in the Lease begins.
    pub(crate) fn name(index: usize) -> String {
        format!("replica-{index:04}")
    }
}

struct Recorder {
    record: SharedHistory,
    index: usize,
    /// The place of each write in the process's `writes`.
    unanswered: Mutex<HashMap<(Instant, String), usize>>,
}

impl Recorder {
    fn request(&self, call: &Call, fault: Option<Fault>) {
        let goes_on = matches!(
            fault,
            None | Some(Fault::Lag(_) | Fault::DropAnswer | Fault::LoseAnswer)
        );
        if call.is_node_write() && goes_on {
            let writes = &mut self.record.lock().processes[self.index].writes;
            self.unanswered
                .lock()
                .insert((call.at, call.uri.clone()), writes.len());
            writes.push(Write {
                node: call.uri.split(['/', '?']).nth(4).unwrap_or_default().into(),
                sent: Timestamp::now(),
                outcome: Outcome::Unknown,
            });
        } else if let Some(from) =
            parameter(call, "resourceVersion").and_then(|from| from.parse().ok())
        {
            self.note_delivered(call, from);
        }
    }

    fn answer(&self, call: &Call, answer: &Value) {
        let metadata = &answer.get("object").unwrap_or(answer)["metadata"];
        let revision = metadata["resourceVersion"]
            .as_str()
            .and_then(|text| text.parse().ok());
        let write = self.unanswered.lock().remove(&(call.at, call.uri.clone()));
        match (write, revision) {
            (Some(write), _) => {
                let refused = answer["code"].as_u64().is_some_and(|code| code < 500);
                let failure = if refused {
                    Outcome::Refused
                } else {
                    Outcome::Unknown
                };
                self.record.lock().processes[self.index].writes[write].outcome =
                    revision.map_or(failure, Outcome::Stored);
            }
            (None, Some(revision)) => self.note_delivered(call, revision),
            (None, None) => {}
        }
    }

    /// A list of one node tells the controller's cache nothing.
    fn note_delivered(&self, call: &Call, revision: Revision) {
        if let Some(watch) = watch_name(call).filter(|_| parameter(call, "fieldSelector").is_none())
        {
            let delivered = &mut self.record.lock().processes[self.index].delivered;
            delivered
                .entry(watch.into())
                .or_default()
                .push((Timestamp::now(), revision));
        }
    }
}

/// What the call lists or watches: `nodes`, `taintgates`, or an agent's name for its pods.
fn watch_name(call: &Call) -> Option<&str> {
    match last_segment(call) {
        _ if call.method != "GET" => None,
        "pods" => parameter(call, "labelSelector")?.strip_prefix("app%3D"),
        resource @ ("nodes" | "taintgates") => Some(resource),
        _ => None,
    }
}

fn last_segment(call: &Call) -> &str {
    let path = call.uri.split('?').next().unwrap_or_default();
    path.rsplit('/').next().unwrap_or_default()
}

fn parameter<'a>(call: &'a Call, name: &str) -> Option<&'a str> {
    (call.uri.split(['?', '&'])).find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='))
}
