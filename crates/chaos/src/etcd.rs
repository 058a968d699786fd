//! Records the history from etcd itself, which misses nothing while the API server is down.

use std::{
    io::{BufRead, BufReader, Write},
    net::TcpStream,
    thread,
};

use base64::{Engine, engine::general_purpose::STANDARD};
use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use taintgate_testkit::{etcd, eventually};

use crate::history::{History, Revision, SharedHistory, Timeline, Timelines, Version};

/// The flag that makes the API server store what this module can read.
pub(crate) const STORE_JSON: &str = "--storage-media-type=application/json";

/// A client of etcd's JSON gateway, in which keys and values are base64, and numbers are strings.
pub(crate) struct Etcd {
    url: String,
    record: SharedHistory,
}

impl Etcd {
    /// Records every write from the first, until etcd stops.
    pub(crate) fn record(url: &str, record: &SharedHistory) -> Self {
        // The key of one zero byte, at both ends of a range, means every key.
        let watch =
            json!({"create_request": {"key": "AA==", "range_end": "AA==", "start_revision": 1}})
                .to_string();
        let mut stream = TcpStream::connect(url.trim_start_matches("http://")).expect("reach etcd");
        // An answer to HTTP/1.0 is not chunked, so it can be read line by line.
        let head = format!("POST /v3/watch HTTP/1.0\r\nContent-Length: {}", watch.len());
        write!(stream, "{head}\r\n\r\n{watch}").expect("ask etcd for a watch");
        let sink = record.clone();
        thread::spawn(move || {
            for line in BufReader::new(stream).lines().map_while(Result::ok) {
                let message: Value = serde_json::from_str(&line).unwrap_or_default();
                let mut history = sink.lock();
                for event in message["result"]["events"].as_array().into_iter().flatten() {
                    store(&mut history, event);
                }
            }
        });
        Self {
            url: url.into(),
            record: record.clone(),
        }
    }

    /// Waits until the history has everything that was stored before now. Returns its revision.
    pub(crate) fn catch_up(&self) -> Revision {
        let now = number(&self.call("range", &json!({"key": "AA=="}))["header"]["revision"]);
        eventually("the history is complete", || {
            self.record.lock().revision >= now
        });
        now
    }

    /// Makes etcd forget every earlier revision.
    pub(crate) fn compact(&self) {
        // One that has been compacted to before is refused, so make a new one.
        self.call("put", &json!({"key": STANDARD.encode("chaos")}));
        self.call("compaction", &json!({"revision": self.catch_up()}));
    }

    fn call(&self, method: &str, body: &Value) -> Value {
        etcd::call(&self.url, method, body)
    }
}

fn number(field: &Value) -> Revision {
    let number = field.as_str().and_then(|text| text.parse().ok());
    number.expect("a revision")
}

fn bytes(field: &Value) -> Vec<u8> {
    let encoded = field.as_str().unwrap_or_default();
    STANDARD.decode(encoded).expect("base64")
}

fn store(history: &mut History, event: &Value) {
    let revision = number(&event["kv"]["mod_revision"]);
    // An empty store is at revision 1.
    assert!(
        revision <= history.revision.max(1) + 1,
        "a gap in the history"
    );
    let key = String::from_utf8_lossy(&bytes(&event["kv"]["key"])).into_owned();
    match key.split('/').skip(2).collect::<Vec<_>>()[..] {
        ["minions", name] => push(named(&mut history.nodes, name), event),
        ["pods", _, name] => push(named(&mut history.pods, name), event),
        ["daemonsets", _, name] => push(named(&mut history.daemon_sets, name), event),
        ["taintgate.dev", "taintgates", name] => push(named(&mut history.gates, name), event),
        ["leases", _, "taintgate"] => push(&mut history.lease, event),
        _ => {}
    }
    history.revision = revision;
}

fn named<'a, T: Default>(timelines: &'a mut Timelines<T>, name: &str) -> &'a mut Timeline<T> {
    timelines.entry(name.into()).or_default()
}

fn push<T: DeserializeOwned>(timeline: &mut Timeline<T>, event: &Value) {
    let decode = || serde_json::from_slice(&bytes(&event["kv"]["value"])).expect("a known object");
    timeline.0.push(Version {
        revision: number(&event["kv"]["mod_revision"]),
        at: Timestamp::now(),
        object: (event["type"] != "DELETE").then(decode),
    });
}
