//! What the user asks of a connection, and why none could be made.

use std::{path::PathBuf, time::Duration};

/// kubectl's global flags, each under its own name. An empty one is as if it were not given.
#[derive(Clone, Default)]
#[expect(missing_docs, reason = "`kubectl options` describes each")]
pub struct ConnectOptions {
    /// Without it: `KUBECONFIG`, `~/.kube/config`, then the pod's own account.
    pub kubeconfig: Option<PathBuf>,
    pub context: Option<String>,
    pub cluster: Option<String>,
    pub user: Option<String>,
    pub server: Option<String>,
    pub tls_server_name: Option<String>,
    pub certificate_authority: Option<String>,
    pub insecure_skip_tls_verify: bool,
    pub token: Option<String>,
    pub client_certificate: Option<String>,
    pub client_key: Option<String>,
    pub username: Option<String>,
    pub password: Option<String>,
    pub as_user: Option<String>,
    pub as_uid: Option<String>,
    pub as_groups: Vec<String>,
    pub request_timeout: Option<Duration>,
    pub disable_compression: bool,
}

/// No client could be made. No variant quotes the kubeconfig, which holds credentials.
#[derive(Debug, thiserror::Error)]
pub enum ConnectError {
    /// There is no kubeconfig, and this is no pod.
    #[error(
        "no kubeconfig at {0}, and not running in a cluster; pass --kubeconfig or set KUBECONFIG"
    )]
    NoConfig(String),
    /// A kubeconfig cannot be read or parsed.
    #[error(
        "cannot read the kubeconfig {path}: {problem}; fix it, or pass another with --kubeconfig"
    )]
    Unreadable {
        /// The file.
        path: PathBuf,
        /// What is wrong with it.
        problem: String,
    },
    /// A context, cluster or user is not set, or does not exist.
    #[error("the kubeconfig has no {missing}; pass --{flag} with one of: {known}")]
    Missing {
        /// What is missing.
        missing: String,
        /// The flag that names one.
        flag: &'static str,
        /// Those that there are.
        known: String,
    },
    /// A setting of the cluster or the user cannot be used. The text says what to do.
    #[error("{0}")]
    Unusable(String),
    /// This is a pod without a usable service account.
    #[error("cannot use the pod's service account: {0}; set automountServiceAccountToken: true")]
    InCluster(String),
}

/// The way round whatever kubectl can do and rustls cannot.
pub(crate) const THROUGH_KUBECTL: &str =
    "if kubectl can connect, run `kubectl proxy` and pass --server=http://127.0.0.1:8001";
