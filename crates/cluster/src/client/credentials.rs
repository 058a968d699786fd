//! What proves who we are: a token or a certificate, from the kubeconfig, a file or a plugin.
//!
//! kube would run a plugin three times to make one client, and never again after a 401.

use std::{
    fs,
    io::{self, IsTerminal},
    process::{Command, Stdio},
    time::Duration,
};

use http::HeaderValue;
use kube::config::{AuthInfo, ExecConfig, ExecInteractiveMode};
use secrecy::ExposeSecret;
use serde::Deserialize;
use serde_json::json;
use taintgate_model::time::{Timestamp, after};

use super::{kubeconfig::data_or_file, options::ConnectError};

/// As in client-go. The kubelet replaces a pod's token long before it expires.
const TOKEN_FILE_PERIOD: Duration = Duration::from_secs(60);

#[derive(Clone, Default)]
pub(super) struct Credential {
    /// The `Authorization` header.
    pub(super) bearer: Option<HeaderValue>,
    pub(super) certificate: Option<ClientCertificate>,
    pub(super) expires: Option<Timestamp>,
    /// Whether loading it again may give another.
    pub(super) renewable: bool,
}

/// Both in PEM.
#[derive(Clone, PartialEq)]
pub(super) struct ClientCertificate {
    pub(super) chain: Vec<u8>,
    pub(super) key: Vec<u8>,
}

impl Credential {
    /// Blocks for as long as a plugin runs, which may be a whole login.
    pub(super) fn load(user: &AuthInfo, previous: &Self) -> Result<Self, ConnectError> {
        let inline = user.token.as_ref().map(|token| token.expose_secret());
        let inline = inline.map(bearer).transpose()?;
        let bearer = match user
            .token_file
            .as_ref()
            .map(|path| (path, fs::read_to_string(path)))
        {
            None => inline,
            Some((_, Ok(token))) if !token.trim().is_empty() => Some(bearer(&token)?),
            // As in client-go, the last token serves when its file has gone.
            Some((path, unread)) => Some(previous.bearer.clone().or(inline).ok_or_else(|| {
                let problem = unread.map_or_else(|e| e.to_string(), |_| "it is empty".into());
                ConnectError::Unusable(format!(
                    "cannot read the tokenFile {path}: {problem}; correct it, or pass --token"
                ))
            })?),
        };
        let key = user.client_key_data.as_ref().map(|key| key.expose_secret());
        let chain = user.client_certificate_data.as_deref();
        let chain = data_or_file(
            "client-certificate",
            chain,
            user.client_certificate.as_deref(),
        )?;
        let key = || {
            data_or_file("client-key", key, user.client_key.as_deref())?.ok_or_else(|| {
                ConnectError::Unusable("the client-certificate has no client-key; add one to the kubeconfig, or pass --client-key".into())
            })
        };
        let certificate = chain.map(|chain| key().map(|key| ClientCertificate { chain, key }));
        let certificate = certificate.transpose()?;
        let has_other = bearer.is_some() || certificate.is_some() || user.username.is_some();
        match &user.exec {
            Some(plugin) if !has_other => run(plugin).map_err(ConnectError::Unusable),
            _ => Ok(Self {
                expires: (user.token_file.as_ref())
                    .map(|_| after(Timestamp::now(), TOKEN_FILE_PERIOD)),
                renewable: user.token_file.is_some() || user.client_certificate.is_some(),
                bearer,
                certificate,
            }),
        }
    }
}

fn bearer(token: &str) -> Result<HeaderValue, ConnectError> {
    let mut header = HeaderValue::try_from(format!("Bearer {}", token.trim())).map_err(|_| {
        ConnectError::Unusable(
            "the token holds a line break or a control character; correct it".into(),
        )
    })?;
    header.set_sensitive(true);
    Ok(header)
}

#[derive(Deserialize)]
struct ExecCredential {
    status: ExecCredentialStatus,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ExecCredentialStatus {
    token: Option<String>,
    client_certificate_data: Option<String>,
    client_key_data: Option<String>,
    expiration_timestamp: Option<Timestamp>,
}

/// client-go's `refreshCredsLocked`. The plugin's stderr is ours, and its stdout is never repeated.
fn run(plugin: &ExecConfig) -> Result<Credential, String> {
    let program = plugin.command.as_deref().unwrap_or_default();
    let interactive = match (&plugin.interactive_mode, io::stdin().is_terminal()) {
        (Some(ExecInteractiveMode::Always), false) => {
            return Err(format!(
                "the credential plugin {program} needs a terminal; run this on one, or pass --token"
            ));
        }
        (mode, terminal) => terminal && *mode != Some(ExecInteractiveMode::Never),
    };
    let mut spec = json!({"interactive": interactive});
    if let Some(cluster) = &plugin.cluster {
        spec["cluster"] = json!(cluster);
    }
    let request = json!({"apiVersion": plugin.api_version, "kind": "ExecCredential", "spec": spec});
    let variables = plugin.env.iter().flatten();
    let output = Command::new(program)
        .args(plugin.args.iter().flatten())
        .envs(variables.filter_map(|pair| Some((pair.get("name")?, pair.get("value")?))))
        .env("KUBERNETES_EXEC_INFO", request.to_string())
        .stdin(if interactive {
            Stdio::inherit()
        } else {
            Stdio::null()
        })
        .stderr(Stdio::inherit())
        .output()
        .map_err(|error| {
            let hint = plugin
                .install_hint
                .as_deref()
                .unwrap_or("install it, or correct the kubeconfig");
            let hint = hint.split_whitespace().collect::<Vec<_>>().join(" ");
            format!("the credential plugin {program} cannot be started: {error}; {hint}")
        })?;
    if !output.status.success() {
        return Err(format!(
            "the credential plugin failed ({program}, {}); see what it printed above, and log in again",
            output.status
        ));
    }
    let status = serde_saphyr::from_slice::<ExecCredential>(&output.stdout);
    let status = status.map(|printed| printed.status).unwrap_or_default();
    let [token, chain, key] = [
        status.token,
        status.client_certificate_data,
        status.client_key_data,
    ]
    .map(|text| text.filter(|text| !text.is_empty()));
    let certificate = chain.zip(key).map(|(chain, key)| ClientCertificate {
        chain: chain.into(),
        key: key.into(),
    });
    if token.is_none() && certificate.is_none() {
        return Err(format!(
            "the credential plugin {program} printed no credential; run it by hand to see why"
        ));
    }
    Ok(Credential {
        bearer: (token.as_deref().map(bearer).transpose()).map_err(|error| error.to_string())?,
        certificate,
        expires: status.expiration_timestamp,
        renewable: true,
    })
}
