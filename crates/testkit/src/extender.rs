//! A scheduler extender that sees which nodes pass the real filters.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use axum::{Json, Router, body::Bytes, routing::post};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::net::TcpListener;

use crate::runtime::RUNTIME;

/// For each pod, by name, the nodes that passed. A pod that no node passed is not listed.
pub type FeasibleNodes = Arc<Mutex<BTreeMap<String, BTreeSet<String>>>>;

pub(crate) fn start() -> (String, FeasibleNodes) {
    let feasible = FeasibleNodes::default();
    let record = feasible.clone();
    let filter = async move |body: Bytes| {
        let mut request: Value = serde_json::from_slice(&body).expect("the scheduler sends JSON");
        let nodes: BTreeSet<String> =
            serde_json::from_value(request["NodeNames"].take()).expect("node names");
        let refused: BTreeMap<_, _> = nodes.iter().map(|node| (node, "noted")).collect();
        let answer = json!({"NodeNames": [], "FailedAndUnresolvableNodes": refused});
        record.lock().insert(
            request["Pod"]["metadata"]["name"]
                .as_str()
                .unwrap_or_default()
                .into(),
            nodes,
        );
        Json(answer)
    };
    let listener = RUNTIME
        .block_on(TcpListener::bind("127.0.0.1:0"))
        .expect("listen on loopback");
    let url = format!("http://{}", listener.local_addr().expect("a bound address"));
    RUNTIME
        .spawn(axum::serve(listener, Router::new().route("/filter", post(filter))).into_future());
    (url, feasible)
}
