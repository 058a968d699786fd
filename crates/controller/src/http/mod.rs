//! The two HTTP servers: probes, metrics and the pages on one, log levels on the other.

pub(crate) mod controlz;
pub(crate) mod krtz;
mod page;

use std::{
    io,
    net::{Ipv4Addr, Ipv6Addr, SocketAddr},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use axum::{
    Router,
    extract::{ConnectInfo, Request, State},
    http::{StatusCode, header},
    middleware::{Next, from_fn},
    response::{IntoResponse, Response},
    routing::get,
};
use socket2::SockRef;
use taintgate_model::time::Timestamp;
use tokio::net::{TcpListener, TcpSocket};

use crate::{metrics, reconciler::Shared};

/// Like Go programs, istiod among them, takes `:8080` for every interface of either family.
pub(crate) async fn bind(address: &str) -> io::Result<TcpListener> {
    let Some(Ok(port)) = address.strip_prefix(':').map(str::parse::<u16>) else {
        return TcpListener::bind(address).await;
    };
    let both_families = TcpSocket::new_v6().and_then(|socket| {
        SockRef::from(&socket).set_only_v6(false)?;
        socket.set_reuseaddr(true)?;
        socket.bind((Ipv6Addr::UNSPECIFIED, port).into())?;
        socket.listen(128)
    });
    match both_families {
        Ok(listener) => Ok(listener),
        Err(_) => TcpListener::bind((Ipv4Addr::UNSPECIFIED, port)).await,
    }
}

pub(crate) async fn serve(listener: TcpListener, router: Router) {
    let service = router.into_make_service_with_connect_info::<SocketAddr>();
    // axum retries a failed accept by itself, and never returns.
    let _ = axum::serve(listener, service).await;
}

pub(crate) fn router(shared: Shared, ready: Arc<AtomicBool>) -> Router {
    let readiness = async move || match ready.load(Ordering::Relaxed) {
        true => (StatusCode::OK, "ok\n"),
        false => (
            StatusCode::SERVICE_UNAVAILABLE,
            "not synced yet; see the log\n",
        ),
    };
    Router::new()
        .route("/", get(page::serve))
        .route("/debug/krtz", get(krtz::page))
        .route_layer(from_fn(loopback_only))
        .route("/healthz", get(async || "ok\n"))
        .route("/readyz", get(readiness))
        .route("/metrics", get(scrape))
        .with_state(shared)
}

/// These pages name nodes and pods, and have no authentication.
async fn loopback_only(
    ConnectInfo(caller): ConnectInfo<SocketAddr>,
    request: Request,
    next: Next,
) -> Response {
    if is_loopback(caller) {
        return next.run(request).await;
    }
    let advice = "this page is for loopback callers; use kubectl port-forward\n";
    (StatusCode::FORBIDDEN, advice).into_response()
}

fn is_loopback(caller: SocketAddr) -> bool {
    // A listener on `[::]` sees IPv4 callers as mapped addresses.
    caller.ip().to_canonical().is_loopback()
}

async fn scrape(State(shared): State<Shared>) -> Response {
    let media_type = "application/openmetrics-text; version=1.0.0; charset=utf-8";
    match metrics::render(&shared.lock(), Timestamp::now()) {
        Ok(text) => ([(header::CONTENT_TYPE, media_type)], text).into_response(),
        Err(_) => StatusCode::INTERNAL_SERVER_ERROR.into_response(),
    }
}

#[cfg(test)]
mod tests {
    use axum::body::Body;
    use parking_lot::Mutex;
    use tower::ServiceExt;

    use super::*;
    use crate::{reconciler::Reconciler, report::Reporter};

    #[tokio::test]
    async fn only_probes_and_metrics_answer_other_machines() {
        let reporter = Reporter::new(tokio::sync::mpsc::channel(1).0);
        let shared = Arc::new(Mutex::new(Reconciler::new(None, false, true, reporter)));
        let router = router(shared, Arc::new(true.into()));
        for (caller, path, status) in [
            ("127.0.0.1:1", "/debug/krtz", 200),
            ("[::ffff:127.0.0.1]:1", "/debug/krtz", 200),
            ("192.0.2.1:1", "/debug/krtz", 403),
            ("192.0.2.1:1", "/", 403),
            ("192.0.2.1:1", "/readyz", 200),
            ("192.0.2.1:1", "/metrics", 200),
        ] {
            let request = Request::get(path)
                .header("X-Forwarded-For", "127.0.0.1")
                .extension(ConnectInfo(caller.parse::<SocketAddr>().unwrap()));
            let response = router
                .clone()
                .oneshot(request.body(Body::empty()).unwrap())
                .await;
            assert_eq!(response.unwrap().status(), status, "{caller} {path}");
        }
    }
}
