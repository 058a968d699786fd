//! kubectl's global flags.

use std::{path::PathBuf, time::Duration};

use taintgate_cluster::ConnectOptions;

use crate::values::{duration, go_bool, namespace};

#[derive(clap::Args)]
#[command(next_help_heading = "Cluster, as in kubectl")]
pub(crate) struct ClusterArgs {
    /// The kubeconfig to use [default: $KUBECONFIG, ~/.kube/config, then the pod's own account]
    #[arg(long, global = true, value_name = "FILE")]
    kubeconfig: Option<String>,
    /// The kubeconfig context to use
    #[arg(long, global = true, value_name = "NAME")]
    context: Option<String>,
    /// The namespace to look in, and that of objects in files that name none
    #[arg(short, long, global = true, value_parser = namespace_or_none)]
    namespace: Option<String>,
    /// The kubeconfig cluster to use
    #[arg(long, global = true, value_name = "NAME")]
    cluster: Option<String>,
    /// The kubeconfig user to use
    #[arg(long, global = true, value_name = "NAME")]
    user: Option<String>,
    /// The API server's address
    #[arg(short, long, global = true, value_name = "URL")]
    server: Option<String>,
    /// The CA certificates with which to verify the API server's certificate
    #[arg(long, global = true, value_name = "FILE")]
    certificate_authority: Option<String>,
    /// The name that the API server's certificate must have
    #[arg(long, global = true, value_name = "NAME")]
    tls_server_name: Option<String>,
    /// Do not check the API server's certificate
    #[arg(long, global = true, num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    #[arg(value_name = "BOOL", value_parser = go_bool)]
    insecure_skip_tls_verify: Option<bool>,
    /// A bearer token
    #[arg(long, global = true)]
    token: Option<String>,
    /// A client certificate
    #[arg(long, global = true, value_name = "FILE")]
    client_certificate: Option<String>,
    /// The private key of the client certificate
    #[arg(long, global = true, value_name = "FILE")]
    client_key: Option<String>,
    /// The user name for basic authentication
    #[arg(long, global = true, value_name = "NAME")]
    username: Option<String>,
    /// The password for basic authentication
    #[arg(long, global = true)]
    password: Option<String>,
    /// A user to impersonate
    #[arg(long = "as", global = true, value_name = "USER")]
    as_user: Option<String>,
    /// A group to impersonate. May be given more than once
    #[arg(long, global = true, value_name = "GROUP")]
    as_group: Vec<String>,
    /// A UID to impersonate
    #[arg(long, global = true, value_name = "UID")]
    as_uid: Option<String>,
    /// How long to wait for each request, such as 5s [default: as long as the API server may take]
    #[arg(long, global = true, value_name = "DURATION", value_parser = seconds_or_duration)]
    request_timeout: Option<Duration>,
    /// Do not ask for compressed answers
    #[arg(long, global = true, num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    #[arg(value_name = "BOOL", value_parser = go_bool)]
    disable_compression: Option<bool>,
    /// Accepted as by kubectl. Nothing is cached
    #[arg(long, global = true, hide = true)]
    cache_dir: Option<String>,
}

impl ClusterArgs {
    /// `-n`, unless it is empty.
    pub(crate) fn namespace(&self) -> Option<&str> {
        self.namespace.as_deref().filter(|name| !name.is_empty())
    }

    pub(crate) fn options(&self) -> ConnectOptions {
        let kubeconfig = self.kubeconfig.as_ref().filter(|path| !path.is_empty());
        ConnectOptions {
            kubeconfig: kubeconfig.map(PathBuf::from),
            context: self.context.clone(),
            cluster: self.cluster.clone(),
            user: self.user.clone(),
            server: self.server.clone(),
            tls_server_name: self.tls_server_name.clone(),
            certificate_authority: self.certificate_authority.clone(),
            insecure_skip_tls_verify: self.insecure_skip_tls_verify == Some(true),
            token: self.token.clone(),
            client_certificate: self.client_certificate.clone(),
            client_key: self.client_key.clone(),
            username: self.username.clone(),
            password: self.password.clone(),
            as_user: self.as_user.clone(),
            as_uid: self.as_uid.clone(),
            as_groups: self.as_group.clone(),
            request_timeout: self.request_timeout,
            disable_compression: self.disable_compression == Some(true),
        }
    }
}

fn namespace_or_none(text: &str) -> Result<String, &'static str> {
    if text.is_empty() {
        Ok(String::new())
    } else {
        namespace(text)
    }
}

/// client-go's `ParseTimeout`.
fn seconds_or_duration(text: &str) -> Result<Duration, &'static str> {
    (text
        .parse::<u32>()
        .map(|seconds| Duration::from_secs(seconds.into())))
    .or_else(|_| duration(text))
}
