//! One request, with a deadline and an error that can be acted on.

use std::{error::Error, sync::Arc, time::Duration};

use http::{Request, Response, header};
use kube::{client::Body, core::Status};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::{
    backoff::Backoff,
    client::{ConnectError, ConnectOptions, Session},
    error::ApiError,
    protobuf,
};

/// The API server gives a read 60 s.
const READ_DEADLINE: Duration = Duration::from_secs(65);
/// It gives a write 34 s, webhooks and all: `requestTimeoutUpperBound`. With a shorter deadline, no
/// write would get past a webhook that hangs and fails open.
const WRITE_DEADLINE: Duration = Duration::from_secs(38);

pub(crate) const JSON: &str = "application/json";
pub(crate) const MERGE_PATCH: &str = "application/merge-patch+json";
/// Asks for an answer that is only the object's metadata.
pub(crate) const ONLY_METADATA: &str =
    "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json";

/// A connection to an API server. Clones share it.
#[derive(Clone)]
pub struct Api {
    session: Arc<Session>,
    server: Arc<str>,
    request_timeout: Option<Duration>,
}

/// An answer of which only the version matters.
#[derive(Deserialize)]
pub(crate) struct Versioned {
    pub(crate) metadata: Version,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Version {
    pub(crate) resource_version: String,
    /// In a list's metadata: where the next page starts.
    #[serde(rename = "continue")]
    pub(crate) next: String,
}

impl Api {
    /// Finds the cluster as kubectl does, and runs its credential plugin. Nothing is sent yet.
    pub async fn connect(options: &ConnectOptions) -> Result<Self, ConnectError> {
        let session = Session::open(options).await?;
        // The authority may hold a password, so only the host and port are kept for messages.
        let url = &session.config().cluster_url;
        let port = url.port().map(|port| format!(":{port}"));
        let server = format!(
            "{}{}",
            url.host().unwrap_or_default(),
            port.unwrap_or_default()
        );
        Ok(Self {
            session: Arc::new(session),
            server: server.into(),
            request_timeout: options.request_timeout.filter(|limit| !limit.is_zero()),
        })
    }

    /// The API server's host and port.
    pub fn server(&self) -> &str {
        &self.server
    }

    /// The context's namespace, or the pod's own.
    pub fn default_namespace(&self) -> &str {
        &self.session.config().default_namespace
    }

    /// `--request-timeout`, or else `usual`.
    pub(crate) fn deadline(&self, usual: Duration) -> Duration {
        self.request_timeout.unwrap_or(usual)
    }

    pub(crate) fn read_deadline(&self) -> Duration {
        self.deadline(READ_DEADLINE)
    }

    /// Reads one object, and tries again where client-go would.
    pub async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T, ApiError> {
        let read = || self.call(Request::get(path).body(Vec::new()), self.read_deadline());
        Backoff::default()
            .retry(ApiError::invites_a_retry, read)
            .await
    }

    /// Sends, once, a request whose body is JSON of this media type.
    pub(crate) async fn submit<T: DeserializeOwned>(
        &self,
        request: http::request::Builder,
        media_type: &str,
        body: &impl Serialize,
    ) -> Result<T, ApiError> {
        let request = request.header(header::CONTENT_TYPE, media_type);
        self.call(
            request.body(serde_json::to_vec(body)?),
            self.deadline(WRITE_DEADLINE),
        )
        .await
    }

    /// Creates an object in a collection.
    pub async fn create<T: DeserializeOwned>(
        &self,
        path: &str,
        object: &impl Serialize,
    ) -> Result<T, ApiError> {
        self.submit(Request::post(path), JSON, object).await
    }

    /// Replaces an object. Its `resourceVersion` guards the write.
    pub async fn replace<T: DeserializeOwned>(
        &self,
        path: &str,
        object: &impl Serialize,
    ) -> Result<T, ApiError> {
        self.submit(Request::put(path), JSON, object).await
    }

    /// Applies a JSON merge patch. The answer is only the object's metadata.
    pub async fn patch<T: DeserializeOwned>(
        &self,
        path: &str,
        patch: &impl Serialize,
    ) -> Result<T, ApiError> {
        let request = Request::patch(path).header(header::ACCEPT, ONLY_METADATA);
        self.submit(request, MERGE_PATCH, patch).await
    }

    async fn call<T: DeserializeOwned>(
        &self,
        request: http::Result<Request<Vec<u8>>>,
        deadline: Duration,
    ) -> Result<T, ApiError> {
        let exchange = async {
            let body = self.send(request).await?.into_body().collect_bytes().await;
            Ok(serde_json::from_slice(&body.map_err(|e| self.broken(&e))?)?)
        };
        self.within(deadline, exchange).await
    }

    /// Returns once the headers of a successful answer are in.
    pub(crate) async fn send(
        &self,
        request: http::Result<Request<Vec<u8>>>,
    ) -> Result<Response<Body>, ApiError> {
        let request = request.map_err(|e| self.broken(&e))?;
        let response = self.session.send(request).await;
        let response = response.map_err(|e| self.broken(&*e))?;
        let code = response.status();
        if code.is_success() {
            return Ok(response);
        }
        let retry_after = (response.headers().get(header::RETRY_AFTER))
            .and_then(|value| value.to_str().ok()?.parse().ok());
        let body = response
            .into_body()
            .collect_bytes()
            .await
            .unwrap_or_default();
        if body.starts_with(b"Client sent an HTTP request to an HTTPS server") {
            let advice = "it speaks HTTPS; write the cluster's server with https:// before it";
            return Err(ApiError::Unreachable(self.server.clone(), advice.into()));
        }
        // Whatever is not a Status comes from a proxy, which may echo the request's headers.
        let status = protobuf::status(&body)
            .or_else(|| serde_json::from_slice(&body).ok())
            .filter(|status| !status.message.is_empty())
            .unwrap_or_else(|| Status::failure(code.canonical_reason().unwrap_or("Error"), ""));
        Err(ApiError::from_status(code.as_u16(), status, retry_after))
    }

    pub(crate) async fn within<T>(
        &self,
        deadline: Duration,
        step: impl Future<Output = Result<T, ApiError>>,
    ) -> Result<T, ApiError> {
        let outcome = tokio::time::timeout(deadline, step).await;
        outcome.unwrap_or_else(|_| Err(ApiError::Timeout(self.server.clone())))
    }

    pub(crate) fn broken(&self, error: &(dyn Error + 'static)) -> ApiError {
        ApiError::from_transport(self.server.clone(), error)
    }
}
