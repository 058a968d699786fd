//! Why a request failed, in a form that can be acted on.

use std::{
    error::Error,
    io::{
        self,
        ErrorKind::{BrokenPipe, ConnectionAborted, ConnectionReset, UnexpectedEof},
    },
    iter::successors,
    sync::Arc,
    time::Duration,
};

use kube::core::Status;
use taintgate_model::{Str, text::truncated};

use crate::client::THROUGH_KUBECTL;

/// However long `Retry-After` asks for, a node is looked at again after this.
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(3600);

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
        /// The type of its first cause, such as `NamespaceTerminating`.
        cause: Option<Str>,
    },
    /// The deadline passed.
    #[error("the API server at {0} did not answer in time")]
    Timeout(Arc<str>),
    /// No connection could be made, or no credential could be had.
    #[error("cannot reach the API server at {0}: {1}")]
    Unreachable(Arc<str>, String),
    /// The connection was reset, or ended too early.
    #[error("the connection to the API server at {0} was cut: {1}")]
    ConnectionCut(Arc<str>, String),
    /// The sender hung up, because the request was no longer wanted.
    #[error("the request was withdrawn before it was answered")]
    Cancelled,
    /// The answer is not what Kubernetes sends. Its text is withheld, since it may hold secrets.
    #[error("the answer is not the Kubernetes JSON that was expected (byte {0})")]
    Decode(usize),
    /// The same, of an answer in protobuf.
    #[error("the answer is not the Kubernetes protobuf that was expected")]
    DecodeProtobuf,
}

impl ApiError {
    /// An answer without `Retry-After`.
    pub fn status(code: u16, message: impl Into<String>) -> Self {
        Self::Status {
            code,
            message: message.into(),
            retry_after: None,
            cause: None,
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

    /// Whether the request was refused because its namespace is being deleted.
    pub fn is_namespace_terminating(&self) -> bool {
        matches!(self, Self::Status { code: 403, cause: Some(cause), .. } if cause == "NamespaceTerminating")
    }

    /// Whether client-go would try a read again: its `checkWait` and `isErrRetryableFunc`.
    pub(crate) fn invites_a_retry(&self) -> bool {
        matches!(self, Self::ConnectionCut(..))
            || matches!(self.code(), Some(429 | 500..)) && self.retry_after().is_some()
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
        let details = status.details.as_ref();
        let in_body = details.map(|details| details.retry_after_seconds.into());
        let seconds = header.max(in_body).filter(|seconds| *seconds > 0);
        Self::Status {
            code,
            message: truncated(&status.message, 600).into_owned(),
            retry_after: seconds.map(|s| Duration::from_secs(s).min(LONGEST_RETRY_AFTER)),
            cause: details.and_then(|details| Some(details.causes.first()?.reason.as_str().into())),
        }
    }

    /// A failure below HTTP, by its root cause.
    pub(crate) fn from_transport(server: Arc<str>, error: &(dyn Error + 'static)) -> Self {
        // An `io::Error` hides what it wraps from `source`.
        let causes = successors(Some(error), |&error| {
            match error.downcast_ref::<io::Error>() {
                Some(error) => error.get_ref().map(|inner| inner as _),
                None => error.source(),
            }
        });
        let cut = causes.clone().any(is_a_cut);
        let root = causes.last().unwrap_or(error);
        match root.downcast_ref() {
            Some(rustls::Error::InvalidCertificate(_)) => Self::Unreachable(
                server,
                format!(
                    "{root}; check certificate-authority and tls-server-name, or, {THROUGH_KUBECTL}"
                ),
            ),
            _ if cut => Self::ConnectionCut(server, root.to_string()),
            _ => Self::Unreachable(server, root.to_string()),
        }
    }
}

impl From<serde_json::Error> for ApiError {
    fn from(error: serde_json::Error) -> Self {
        Self::Decode(error.column())
    }
}

fn is_a_cut(error: &(dyn Error + 'static)) -> bool {
    let kind = error.downcast_ref().map(io::Error::kind);
    matches!(
        kind,
        Some(ConnectionReset | ConnectionAborted | BrokenPipe | UnexpectedEof)
    ) || (error.downcast_ref::<hyper::Error>())
        .is_some_and(|error| error.is_incomplete_message() || error.is_canceled())
}
