//! One request, with a deadline and an error that can be acted on.

use std::{error::Error, sync::Arc, time::Duration};

use http::{Request, Response, header};
use kube::{
    Client,
    client::{AuthError, Body},
    core::Status,
};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use taintgate_core::text::truncated;

/// The deadline of an ordinary request.
const DEADLINE: Duration = Duration::from_secs(10);
/// However long `Retry-After` asks for, a node is looked at again after this.
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(3600);

const JSON: &str = "application/json";
/// Asks for an answer that is only the object's metadata.
pub(crate) const ONLY_METADATA: &str =
    "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json";

/// A connection to an API server. Clones share it.
#[derive(Clone)]
pub struct Api {
    client: Client,
    server: Arc<str>,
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

/// A request failed.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum ApiError {
    /// The server answered with an error.
    #[error("{message} (HTTP {code})")]
    Status {
        /// The HTTP status.
        code: u16,
        /// The server's explanation.
        message: String,
        /// The wait that it asked for.
        retry_after: Option<Duration>,
    },
    /// The deadline passed.
    #[error("the API server at {0} did not answer in time")]
    Timeout(Arc<str>),
    /// The connection could not be made, or broke.
    #[error("cannot reach the API server at {0}: {1}")]
    Transport(Arc<str>, String),
    /// The answer is not what Kubernetes sends. Its text is withheld, since it may hold secrets.
    #[error("the answer is not the Kubernetes JSON that was expected (byte {0})")]
    Decode(usize),
}

impl ApiError {
    /// An answer without `Retry-After`.
    pub fn status(code: u16, message: impl Into<String>) -> Self {
        Self::Status {
            code,
            message: message.into(),
            retry_after: None,
        }
    }

    /// The HTTP status, if the server answered.
    pub fn code(&self) -> Option<u16> {
        match self {
            Self::Status { code, .. } => Some(*code),
            _ => None,
        }
    }

    /// Whether authentication, authorization or admission said no.
    pub fn is_denial(&self) -> bool {
        matches!(self.code(), Some(400 | 401 | 403 | 422))
    }

    /// Whether a write that failed like this may have been applied all the same.
    pub fn is_inconclusive(&self) -> bool {
        self.code().is_none_or(|code| code >= 500)
    }

    /// The error and what to do about it, for a request that needs the RBAC `rights`.
    pub fn with_advice(&self, rights: &str) -> String {
        match self.code() {
            Some(401) => format!("{self}; renew the credentials in the kubeconfig"),
            Some(403) if self.to_string().contains("system:anonymous") => {
                format!("{self}; give the context's user credentials in the kubeconfig")
            }
            Some(403) => format!("{self}; grant this account {rights}"),
            Some(400 | 422) => {
                format!("{self}; look for an admission policy or webhook that forbids it")
            }
            _ => self.to_string(),
        }
    }

    pub(crate) fn retry_after(&self) -> Option<Duration> {
        match self {
            Self::Status { retry_after, .. } => *retry_after,
            _ => None,
        }
    }

    pub(crate) fn from_status(code: u16, status: Status, header: Option<u64>) -> Self {
        let in_body = status
            .details
            .map(|details| details.retry_after_seconds.into());
        let seconds = header.max(in_body).filter(|seconds| *seconds > 0);
        Self::Status {
            code,
            message: truncated(&status.message, 600).into_owned(),
            retry_after: seconds.map(|s| Duration::from_secs(s).min(LONGEST_RETRY_AFTER)),
        }
    }
}

impl From<serde_json::Error> for ApiError {
    fn from(error: serde_json::Error) -> Self {
        Self::Decode(error.column())
    }
}

impl Api {
    pub(crate) fn new(client: Client, server: String) -> Self {
        let server = server.into();
        Self { client, server }
    }

    /// The context's namespace, or the pod's own.
    pub fn default_namespace(&self) -> &str {
        self.client.default_namespace()
    }

    /// Reads one object.
    pub async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T, ApiError> {
        self.call(Request::get(path).body(Vec::new()), DEADLINE)
            .await
    }

    /// Sends a request whose body is JSON of this media type.
    pub(crate) async fn submit<T: DeserializeOwned>(
        &self,
        request: http::request::Builder,
        media_type: &str,
        body: &impl Serialize,
    ) -> Result<T, ApiError> {
        let request = request.header(header::CONTENT_TYPE, media_type);
        self.call(request.body(serde_json::to_vec(body)?), DEADLINE)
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
        self.submit(request, "application/merge-patch+json", patch)
            .await
    }

    pub(crate) async fn call<T: DeserializeOwned>(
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
        let request = request.map_err(|e| self.broken(&e))?.map(Body::from);
        let response = self
            .client
            .send(request)
            .await
            .map_err(|e| self.broken(&e))?;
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
        // Whatever is not a Status comes from a proxy, which may echo the request's headers.
        let status = (serde_json::from_slice::<Status>(&body).ok())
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
        ApiError::Transport(self.server.clone(), describe(error))
    }
}

/// The root cause, except that a credential plugin's output is never repeated.
pub(crate) fn describe(mut error: &(dyn Error + 'static)) -> String {
    loop {
        match error.downcast_ref() {
            Some(AuthError::AuthExecRun { out, .. }) => {
                return format!("the credential plugin failed ({})", out.status);
            }
            Some(AuthError::AuthExecStart(cause)) => {
                return format!("the credential plugin cannot be started: {cause}");
            }
            Some(AuthError::AuthExecParse(_) | AuthError::AuthExec(_)) => {
                return "the credential plugin printed no credential".into();
            }
            Some(other) => return other.to_string(),
            None => {}
        }
        match error.source() {
            Some(cause) => error = cause,
            None => return error.to_string(),
        }
    }
}
