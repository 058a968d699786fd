//! A proxy on loopback between the controller and the real API server, which records every request
//! and makes the chosen ones go wrong.

use std::{
    io,
    path::PathBuf,
    sync::Arc,
    time::{Duration, Instant},
};

use axum::{
    Router,
    body::{Body, Bytes, to_bytes},
    extract::{Request, State},
    http::{Method, StatusCode, header},
    response::{IntoResponse, Response},
};
use futures::{StreamExt, TryStreamExt, stream};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::{
    net::TcpListener,
    sync::{RwLock, watch},
    task::AbortHandle,
};

use crate::{
    control_plane::{ControlPlane, User},
    runtime::RUNTIME,
};

/// A request that the proxy received.
#[derive(Clone, Debug)]
pub struct Call {
    /// Its method.
    pub method: String,
    /// Its path and query.
    pub uri: String,
    /// Its `Accept` header.
    pub accept: String,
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
    /// It is sent on after this long, whether or not its sender still waits.
    Lag(Duration),
    /// Its connection is closed, and it never reaches the server.
    Drop,
    /// It reaches the server, and then its connection is closed.
    DropAnswer,
}

type Rule = Box<dyn FnMut(&Call) -> Option<Fault> + Send>;
type Tap = Box<dyn FnMut(&Call, &mut Value) + Send>;

struct Inner {
    upstream: kube::Client,
    rule: Mutex<Rule>,
    tap: Mutex<Option<Tap>>,
    calls: Mutex<Vec<Call>>,
    healed: watch::Sender<()>,
    /// True if the last cut broke the connections.
    cut: watch::Sender<bool>,
    frozen: watch::Sender<Option<&'static str>>,
    /// False once the proxy is closed. Read-locked while a request is with the server.
    open: RwLock<bool>,
}

/// The proxy. It adds no credentials: each request keeps its own.
pub struct Proxy {
    /// For the controller's account, through the proxy.
    pub kubeconfig: PathBuf,
    /// Its address.
    pub url: String,
    inner: Arc<Inner>,
    server: AbortHandle,
}

impl Proxy {
    /// Starts a proxy with no faults.
    pub fn start(plane: &ControlPlane) -> Self {
        let inner = Arc::new(Inner {
            upstream: plane.anonymous_client(),
            rule: Mutex::new(Box::new(|_| None)),
            tap: Mutex::default(),
            calls: Mutex::default(),
            healed: watch::Sender::new(()),
            cut: watch::Sender::new(false),
            frozen: watch::Sender::new(None),
            open: RwLock::new(true),
        });
        let listener = RUNTIME
            .block_on(TcpListener::bind("127.0.0.1:0"))
            .expect("listen on loopback");
        let url = format!("http://{}", listener.local_addr().expect("a bound address"));
        let router = Router::new().fallback(handle).with_state(inner.clone());
        Self {
            kubeconfig: plane.kubeconfig_via(&url, User::Controller),
            url,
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

    /// From now on, lets `tap` read and change each answer of the server's, and each event of a
    /// watch, just before it is passed on.
    pub fn tap(&self, tap: impl FnMut(&Call, &mut Value) + Send + 'static) {
        *self.inner.tap.lock() = Some(Box::new(tap));
    }

    /// From now on, gives every write to a node this fault.
    pub fn fail_node_writes(&self, fault: Fault) {
        self.inject(move |call| call.is_node_write().then_some(fault));
    }

    /// Holds back the events of every watch on this resource, until [`Self::heal`].
    pub fn freeze_watches(&self, resource: &'static str) {
        self.inner.frozen.send_replace(Some(resource));
    }

    /// Lets frozen watches go on.
    pub fn thaw_watches(&self) {
        self.inner.frozen.send_replace(None);
    }

    /// Ends every watch that is open, dropping what it has not delivered.
    pub fn cut_watches(&self) {
        self.inner.cut.send_replace(false);
    }

    /// The same, but their connections break instead of ending in good order.
    pub fn break_watches(&self) {
        self.inner.cut.send_replace(true);
    }

    /// Removes the faults, and sends on what was delayed.
    pub fn heal(&self) {
        self.inject(|_| None);
        self.thaw_watches();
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

    /// Sends nothing more on, not even what was delayed, and waits for the server to answer what it
    /// has been sent. False if it is slow to, so that a write may yet land.
    #[must_use]
    pub fn close(&self) -> bool {
        let close = async { *self.inner.open.write().await = false };
        let in_time = async { tokio::time::timeout(Duration::from_secs(5), close).await };
        RUNTIME.block_on(in_time).is_ok()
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
    let accept = parts.headers.get(header::ACCEPT);
    let call = Call {
        accept: String::from_utf8_lossy(accept.map_or(&[], |own| own.as_bytes())).into(),
        method: parts.method.to_string(),
        uri: parts.uri.to_string(),
        at: Instant::now(),
    };
    let (mut healed, cut) = (inner.healed.subscribe(), inner.cut.subscribe());
    let fault = (inner.rule.lock())(&call);
    inner.calls.lock().push(call.clone());
    match fault {
        Some(Fault::Answer(code)) => return failure_status(code),
        Some(Fault::Throttle(seconds)) => {
            return (
                [(header::RETRY_AFTER, seconds.to_string())],
                failure_status(429),
            )
                .into_response();
        }
        Some(Fault::Swallow) => return std::future::pending().await,
        Some(Fault::Drop) => return hang_up(),
        Some(Fault::Delay | Fault::Lag(_) | Fault::LoseAnswer | Fault::DropAnswer) | None => {}
    }

    parts.headers.remove(header::HOST);
    let tapped = inner.tap.lock().is_some();
    if tapped {
        parts.headers.remove(header::ACCEPT_ENCODING);
        // A tap reads JSON, which is what a read gets if it asks for nothing else.
        if parts.method == Method::GET {
            parts.headers.remove(header::ACCEPT);
        }
    }
    let (proxy, request) = (inner.clone(), Request::from_parts(parts, body.into()));
    let exchange = tokio::spawn(async move {
        match fault {
            Some(Fault::Delay) => drop(healed.changed().await),
            Some(Fault::Lag(lag)) => tokio::time::sleep(lag).await,
            _ => {}
        }
        let open = proxy.open.read().await;
        match *open {
            true => proxy.upstream.send(request).await.ok(),
            false => None,
        }
    });
    let Ok(Some(response)) = exchange.await else {
        return failure_status(502);
    };
    let mut response = response.map(Body::new);
    let is_watch = call.uri.contains("watch=true") && response.status().is_success();
    if tapped && !is_watch {
        let (mut parts, body) = response.into_parts();
        let Ok(body) = to_bytes(body, usize::MAX).await else {
            return hang_up();
        };
        parts.headers.remove(header::CONTENT_LENGTH);
        parts.headers.remove(header::TRANSFER_ENCODING);
        response = Response::from_parts(parts, inner.through_tap(&call, &body).into());
    }
    match fault {
        Some(Fault::LoseAnswer) => std::future::pending().await,
        Some(Fault::DropAnswer) => hang_up(),
        _ if is_watch => response.map(|events| relay(inner, call, events, cut)),
        _ => response,
    }
}

/// Passes on a watch's events, whole, while it is neither frozen nor cut.
fn relay(inner: Arc<Inner>, call: Call, events: Body, mut cut: watch::Receiver<bool>) -> Body {
    let (watch, proxy, how) = (call.clone(), inner.clone(), cut.clone());
    let thawed = move |chunk| {
        let (mut frozen, call) = (proxy.frozen.subscribe(), watch.clone());
        async move {
            let flows = |frozen: &Option<&str>| frozen.is_none_or(|name| !call.reads(name));
            drop(frozen.wait_for(flows).await);
            chunk
        }
    };
    let mut pending = Vec::new();
    let whole_lines = move |chunk: Bytes| {
        pending.extend(chunk);
        let mut lines = Vec::new();
        while let Some(end) = pending.iter().position(|byte| *byte == b'\n') {
            let line: Vec<u8> = pending.drain(..=end).collect();
            lines.extend(inner.through_tap(&call, &line));
        }
        Bytes::from(lines)
    };
    let end = async move {
        let broken = how.has_changed().unwrap_or_default() && *how.borrow();
        broken.then(|| Err(axum::Error::new("injected fault")))
    };
    Body::from_stream(
        (events.into_data_stream().then(thawed).map_ok(whole_lines))
            .take_until(async move { cut.changed().await })
            .chain(stream::once(end).filter_map(std::future::ready)),
    )
}

impl Inner {
    fn through_tap(&self, call: &Call, text: &[u8]) -> Vec<u8> {
        let tapped = self.tap.lock().as_mut().and_then(|tap| {
            let mut document = serde_json::from_slice(text).ok()?;
            tap(call, &mut document);
            Some(format!("{document}\n").into_bytes())
        });
        tapped.unwrap_or_else(|| text.to_vec())
    }
}

/// A body that fails at once makes the server close the connection, with nothing sent.
fn hang_up() -> Response {
    let failure = io::Error::from(io::ErrorKind::ConnectionAborted);
    Body::from_stream(stream::iter([Err::<Bytes, _>(failure)])).into_response()
}

fn failure_status(code: u16) -> Response {
    let status =
        json!({"kind": "Status", "status": "Failure", "code": code, "message": "injected fault"});
    (
        StatusCode::from_u16(code).expect("an HTTP status"),
        axum::Json(status),
    )
        .into_response()
}
