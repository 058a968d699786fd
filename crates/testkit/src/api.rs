//! A blocking client that speaks plain JSON, and shares no code with the one under test.

use std::sync::Arc;

use futures::{AsyncBufReadExt, StreamExt};
use http::{Request, header::CONTENT_TYPE};
use http_body_util::BodyExt;
use hyper_util::{client::legacy::Client, rt::TokioExecutor};
use parking_lot::Mutex;
use serde_json::Value;

use crate::runtime::RUNTIME;

/// A client of one API server.
#[derive(Clone)]
pub struct Api(pub(crate) kube::Client);

/// A request that failed: the HTTP status, or 0 for none, and the message.
#[derive(Debug)]
pub struct ApiError(pub u16, pub String);

impl Api {
    /// Sends a request. A `PATCH` is a JSON merge patch.
    pub fn call(&self, method: &str, path: &str, body: &Value) -> Result<Value, ApiError> {
        let media_type = if method == "PATCH" {
            "application/merge-patch+json"
        } else {
            "application/json"
        };
        let body = if body.is_null() {
            Vec::new()
        } else {
            body.to_string().into_bytes()
        };
        let request = Request::builder()
            .method(method)
            .uri(path)
            .header(CONTENT_TYPE, media_type);
        let answer = self
            .0
            .request_text(request.body(body).expect("a well-formed request"));
        match RUNTIME.block_on(answer) {
            Ok(text) => Ok(serde_json::from_str(&text).unwrap_or(Value::String(text))),
            Err(kube::Error::Api(status)) => Err(ApiError(status.code, status.message)),
            Err(other) => Err(ApiError(0, other.to_string())),
        }
    }

    #[track_caller]
    fn must(&self, method: &str, path: &str, body: &Value) -> Value {
        let answer = self.call(method, path, body);
        answer.unwrap_or_else(|error| panic!("{method} {path}: {error:?}"))
    }

    /// Reads an object or a list.
    #[track_caller]
    pub fn get(&self, path: &str) -> Value {
        self.must("GET", path, &Value::Null)
    }

    /// The items of a list.
    #[track_caller]
    pub fn list(&self, path: &str) -> Vec<Value> {
        serde_json::from_value(self.get(path)["items"].take()).unwrap_or_default()
    }

    /// Creates an object in a collection.
    #[track_caller]
    pub fn create(&self, path: &str, object: &Value) -> Value {
        self.must("POST", path, object)
    }

    /// Applies a merge patch.
    #[track_caller]
    pub fn patch(&self, path: &str, patch: &Value) -> Value {
        self.must("PATCH", path, patch)
    }

    /// Deletes an object, with no grace period.
    #[track_caller]
    pub fn delete(&self, path: &str) {
        self.must(
            "DELETE",
            &format!("{path}?gracePeriodSeconds=0"),
            &Value::Null,
        );
    }

    /// Collects every version of the collection's objects from now on, until the server stops.
    pub fn record(&self, path: &str) -> Arc<Mutex<Vec<Value>>> {
        let start = self.get(&format!("{path}?limit=1"))["metadata"]["resourceVersion"].take();
        let start = start.as_str().unwrap_or_default();
        let request = Request::get(format!("{path}?watch=true&resourceVersion={start}"));
        let request = request.body(Vec::new()).expect("a well-formed request");
        let stream = RUNTIME
            .block_on(self.0.request_stream(request))
            .expect("open a watch");
        let history = Arc::new(Mutex::new(Vec::new()));
        let sink = history.clone();
        RUNTIME.spawn(async move {
            let mut lines = std::pin::pin!(stream.lines());
            while let Some(Ok(line)) = lines.next().await {
                let event = serde_json::from_str::<Value>(&line);
                sink.lock()
                    .extend(event.map(|mut event| event["object"].take()));
            }
        });
        history
    }
}

/// Sends a plain HTTP request with no `Content-Type`. Returns the status, or 0, and the body.
pub fn http(method: &str, url: &str, body: &str) -> (u16, String) {
    let request = Request::builder()
        .method(method)
        .uri(url)
        .body(body.to_owned());
    let request = request.expect("a well-formed request");
    RUNTIME.block_on(async {
        let client = Client::builder(TokioExecutor::new()).build_http();
        let Ok(response) = client.request(request).await else {
            return (0, String::new());
        };
        let status = response.status().as_u16();
        let body = response
            .into_body()
            .collect()
            .await
            .map(|body| body.to_bytes());
        (
            status,
            String::from_utf8_lossy(&body.unwrap_or_default()).into_owned(),
        )
    })
}
