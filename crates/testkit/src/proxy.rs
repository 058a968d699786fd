//! A proxy on loopback between the controller and the real API server, which records every request
//! and makes the chosen ones go wrong.

use std::{path::PathBuf, sync::Arc, time::Instant};

use axum::{
    Router,
    body::{Body, to_bytes},
    extract::{Request, State},
    http::{StatusCode, header},
    response::{IntoResponse, Response},
};
use futures::StreamExt;
use parking_lot::Mutex;
use serde_json::json;
use tokio::{net::TcpListener, sync::watch, task::AbortHandle};

use crate::{ControlPlane, RUNTIME, User};

/// A request that the proxy received.
#[derive(Clone, Debug)]
pub struct Call {
    /// Its method.
    pub method: String,
    /// Its path and query.
    pub uri: String,
    /// When it came.
    pub at: Instant,
}

impl Call {
    /// Whether it writes a node.
    pub fn is_node_write(&self) -> bool {
        self.method != "GET" && self.uri.starts_with("/api/v1/nodes/")
    }

    /// Whether it lists or watches this resource.
    pub fn reads(&self, resource: &str) -> bool {
        self.method == "GET" && self.uri.contains(&format!("/{resource}?"))
    }
}

/// What happens to a request.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    /// It is answered with this status, and never reaches the server.
    Answer(u16),
    /// It is answered with 429, and this many seconds in `Retry-After`.
    Throttle(u64),
    /// It is kept until [`Proxy::heal`], then sent on, whether or not its sender still waits.
    Delay,
    /// It reaches the server, but the answer never comes back.
    LoseAnswer,
    /// It is neither sent on nor answered.
    Swallow,
}

type Rule = Box<dyn FnMut(&Call) -> Option<Fault> + Send>;

struct Inner {
    upstream: kube::Client,
    rule: Mutex<Rule>,
    calls: Mutex<Vec<Call>>,
    healed: watch::Sender<()>,
    cut: watch::Sender<()>,
    frozen: watch::Sender<Option<&'static str>>,
}

/// The proxy. It adds no credentials: each request keeps its own.
pub struct Proxy {
    /// For the controller's account, through the proxy.
    pub kubeconfig: PathBuf,
    inner: Arc<Inner>,
    server: AbortHandle,
}

impl Proxy {
    /// Starts a proxy with no faults.
    pub fn start(plane: &ControlPlane) -> Self {
        let inner = Arc::new(Inner {
            upstream: plane.anonymous_client(),
            rule: Mutex::new(Box::new(|_| None)),
            calls: Mutex::default(),
            healed: watch::Sender::new(()),
            cut: watch::Sender::new(()),
            frozen: watch::Sender::new(None),
        });
        let listener = RUNTIME
            .block_on(TcpListener::bind("127.0.0.1:0"))
            .expect("listen on loopback");
        let url = format!("http://{}", listener.local_addr().expect("a bound address"));
        let router = Router::new().fallback(handle).with_state(inner.clone());
        Self {
            kubeconfig: plane.kubeconfig_via(&url, User::Controller),
            inner,
            server: RUNTIME
                .spawn(axum::serve(listener, router).into_future())
                .abort_handle(),
        }
    }

    /// From now on, asks `rule` about each request.
    pub fn inject(&self, rule: impl FnMut(&Call) -> Option<Fault> + Send + 'static) {
        *self.inner.rule.lock() = Box::new(rule);
    }

    /// From now on, gives every write to a node this fault.
    pub fn fail_node_writes(&self, fault: Fault) {
        self.inject(move |call| call.is_node_write().then_some(fault));
    }

    /// Holds back the events of every watch on this resource, until [`Self::heal`].
    pub fn freeze_watches(&self, resource: &'static str) {
        self.inner.frozen.send_replace(Some(resource));
    }

    /// Ends every watch that is open, dropping what it has not delivered.
    pub fn cut_watches(&self) {
        self.inner.cut.send_replace(());
    }

    /// Removes the faults, and sends on what was delayed.
    pub fn heal(&self) {
        self.inject(|_| None);
        self.inner.frozen.send_replace(None);
        self.inner.healed.send_replace(());
    }

    /// The requests so far for which `wanted` holds.
    pub fn calls(&self, wanted: impl Fn(&Call) -> bool) -> Vec<Call> {
        self.inner
            .calls
            .lock()
            .iter()
            .filter(|call| wanted(call))
            .cloned()
            .collect()
    }

    /// How many writes to nodes have been attempted.
    pub fn node_writes(&self) -> usize {
        self.calls(Call::is_node_write).len()
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.server.abort();
    }
}

async fn handle(State(inner): State<Arc<Inner>>, request: Request) -> Response {
    let (mut parts, body) = request.into_parts();
    let body = to_bytes(body, usize::MAX).await.unwrap_or_default();
    let call = Call {
        method: parts.method.to_string(),
        uri: parts.uri.to_string(),
        at: Instant::now(),
    };
    let (mut healed, mut cut) = (inner.healed.subscribe(), inner.cut.subscribe());
    let fault = (inner.rule.lock())(&call);
    inner.calls.lock().push(call.clone());
    match fault {
        Some(Fault::Answer(code)) => return refusal(code),
        Some(Fault::Throttle(seconds)) => {
            return ([(header::RETRY_AFTER, seconds.to_string())], refusal(429)).into_response();
        }
        Some(Fault::Swallow) => return std::future::pending().await,
        Some(Fault::Delay | Fault::LoseAnswer) | None => {}
    }

    parts.headers.remove(header::HOST);
    let (upstream, request) = (
        inner.upstream.clone(),
        Request::from_parts(parts, body.into()),
    );
    let exchange = tokio::spawn(async move {
        if fault == Some(Fault::Delay) {
            let _ = healed.changed().await;
        }
        upstream.send(request).await
    });
    let Ok(Ok(response)) = exchange.await else {
        return refusal(502);
    };
    if fault == Some(Fault::LoseAnswer) {
        return std::future::pending().await;
    }
    if !call.uri.contains("watch=true") {
        return response.map(Body::new);
    }
    let thawed = move |chunk| {
        let (mut frozen, call) = (inner.frozen.subscribe(), call.clone());
        async move {
            drop(
                frozen
                    .wait_for(|frozen| frozen.is_none_or(|name| !call.reads(name)))
                    .await,
            );
            chunk
        }
    };
    let cut = async move { cut.changed().await };
    response.map(|body| {
        Body::from_stream(
            Body::new(body)
                .into_data_stream()
                .then(thawed)
                .take_until(cut),
        )
    })
}

fn refusal(code: u16) -> Response {
    let status =
        json!({"kind": "Status", "status": "Failure", "code": code, "message": "injected fault"});
    (
        StatusCode::from_u16(code).expect("an HTTP status"),
        axum::Json(status),
    )
        .into_response()
}
