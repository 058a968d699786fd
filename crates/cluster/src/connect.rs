//! Finds the cluster as kubectl does, and says what to do when it cannot.

use std::{env, path::PathBuf};

use http::{HeaderValue, header::USER_AGENT};
use kube::{
    Client, Config,
    config::{KubeConfigOptions, Kubeconfig, KubeconfigError},
};
use taintgate_core::text::joined;

use crate::{Api, api::describe};

/// Which cluster to talk to.
#[derive(Clone, Debug, Default)]
pub struct Connection {
    /// `--kubeconfig`. Without it: `KUBECONFIG`, `~/.kube/config`, then the pod's own account.
    pub kubeconfig: Option<PathBuf>,
    /// `--context`.
    pub context: Option<String>,
    /// Whether lists may come gzipped, which saves bandwidth and costs both sides CPU.
    pub compress: bool,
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
    /// The context is not set, or does not exist.
    #[error("{problem}; pass --context with one of: {known}")]
    Context {
        /// What is wrong.
        problem: String,
        /// The contexts that there are.
        known: String,
    },
    /// The context's cluster or credentials cannot be used.
    #[error(
        "cannot use the cluster's address or credentials: {0}; check them with `kubectl version`"
    )]
    Credentials(String),
    /// This is a pod without a usable service account.
    #[error("cannot use the pod's service account: {0}; set automountServiceAccountToken: true")]
    InCluster(String),
}

impl Connection {
    /// Makes a client. Nothing is sent yet.
    pub async fn open(&self) -> Result<Api, ConnectError> {
        let mut config = self.config().await?;
        // The built-in retries add up to minutes, and would replay a decision that has gone stale.
        config.default_retry = false;
        config.disable_compression |= !self.compress;
        let agent = concat!("taintgate/", env!("CARGO_PKG_VERSION"));
        config
            .headers
            .push((USER_AGENT, HeaderValue::from_static(agent)));
        // The authority may hold a password, so only the host and port are kept for messages.
        let url = &config.cluster_url;
        let port = url
            .port()
            .map(|port| format!(":{port}"))
            .unwrap_or_default();
        let server = format!("{}{port}", url.host().unwrap_or_default());
        // This runs the credential plugin, if there is one, which may block for ever.
        let client =
            tokio::task::spawn_blocking(|| Client::try_from(config).map_err(|e| describe(&e)));
        let client = client
            .await
            .unwrap_or_else(|e| Err(e.to_string()))
            .map_err(ConnectError::Credentials)?;
        Ok(Api::new(client, server))
    }

    async fn config(&self) -> Result<Config, ConnectError> {
        let paths = self.paths();
        let mut found = None;
        // kubectl passes over the missing files of a search path, but not one that is asked for.
        for path in paths
            .iter()
            .filter(|p| self.kubeconfig.is_some() || p.exists())
        {
            let merged = Kubeconfig::read_from(path)
                .and_then(|next| Kubeconfig::merge(found.unwrap_or_default(), next));
            found = Some(merged.map_err(|error| ConnectError::Unreadable {
                path: path.clone(),
                problem: without_contents(&error),
            })?);
        }
        match found {
            Some(kubeconfig) if kubeconfig.contexts.is_empty() => Err(ConnectError::Unreadable {
                path: paths
                    .into_iter()
                    .find(|path| path.exists())
                    .unwrap_or_default(),
                problem: "it has no contexts".into(),
            }),
            Some(kubeconfig) => self.select_context(kubeconfig).await,
            None if self.context.is_none() && env::var_os("KUBERNETES_SERVICE_HOST").is_some() => {
                Config::incluster().map_err(|error| ConnectError::InCluster(error.to_string()))
            }
            None => Err(ConnectError::NoConfig(joined(
                paths.iter().map(|p| p.display()),
                " or ",
            ))),
        }
    }

    fn paths(&self) -> Vec<PathBuf> {
        match (&self.kubeconfig, env::var_os("KUBECONFIG")) {
            (Some(path), _) => vec![path.clone()],
            (None, Some(list)) if !list.is_empty() => env::split_paths(&list).collect(),
            _ => vec![env::home_dir().unwrap_or_default().join(".kube/config")],
        }
    }

    async fn select_context(&self, kubeconfig: Kubeconfig) -> Result<Config, ConnectError> {
        let known = joined(
            kubeconfig.contexts.iter().map(|context| &context.name),
            ", ",
        );
        let options = KubeConfigOptions {
            context: self.context.clone(),
            ..KubeConfigOptions::default()
        };
        let config = Config::from_custom_kubeconfig(kubeconfig, &options).await;
        config.map_err(|error| {
            let problem = match error {
                KubeconfigError::LoadContext(name) if !name.is_empty() => {
                    format!("the kubeconfig has no context {name:?}")
                }
                KubeconfigError::LoadContext(_) | KubeconfigError::CurrentContextNotSet => {
                    "the kubeconfig has no current context".into()
                }
                other => return ConnectError::Credentials(without_contents(&other)),
            };
            ConnectError::Context { problem, known }
        })
    }
}

/// The parser's own message shows the lines around the fault, tokens and all.
fn without_contents(error: &KubeconfigError) -> String {
    match error {
        KubeconfigError::Parse(error) => match error.location() {
            Some(at) => format!("it is not a valid kubeconfig at line {}", at.line()),
            None => "it is not a valid kubeconfig".into(),
        },
        KubeconfigError::ReadConfig(error, _) => error.to_string(),
        other => other.to_string(),
    }
}
