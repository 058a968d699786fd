//! kube reads and merges the kubeconfigs. This lays the flags over them, and settles what
//! client-go's `DirectClientConfig` settles differently from kube.

use std::{env, fs, path::PathBuf};

use base64::{Engine, engine::general_purpose::STANDARD};
use http::Uri;
use kube::{
    Config,
    config::{AuthInfo, Cluster, Kubeconfig, KubeconfigError},
};
use rustls::pki_types::{CertificateDer, pem::PemObject};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};
use taintgate_model::text::joined;

use super::{
    options::{ConnectError, ConnectOptions},
    proxy,
};

/// The cluster and the user that kubectl would use with these flags.
pub(super) fn load(options: &ConnectOptions) -> Result<Config, ConnectError> {
    let paths = paths(options);
    // kubectl passes over the missing files of a search path, but not one that is asked for.
    let mut files = (paths.iter()).filter(|path| options.kubeconfig.is_some() || path.exists());
    let kubeconfig = files.clone().try_fold(Kubeconfig::default(), merge)?;
    let names_a_cluster = [&options.context, &options.cluster, &options.server]
        .into_iter()
        .any(|flag| given(flag).is_some());
    let in_a_pod = options.kubeconfig.is_none() && env::var_os("KUBERNETES_SERVICE_HOST").is_some();
    match files.next() {
        _ if names_a_cluster || !kubeconfig.contexts.is_empty() => select(&kubeconfig, options),
        _ if in_a_pod => in_cluster(options),
        Some(path) => Err(ConnectError::Unreadable {
            path: path.clone(),
            problem: "it has no contexts".into(),
        }),
        None => Err(ConnectError::NoConfig(joined(
            paths.iter().map(|path| path.display()),
            " or ",
        ))),
    }
}

fn given(text: &Option<String>) -> Option<&str> {
    text.as_deref().filter(|text| !text.is_empty())
}

fn paths(options: &ConnectOptions) -> Vec<PathBuf> {
    match (&options.kubeconfig, env::var_os("KUBECONFIG")) {
        (Some(path), _) => vec![path.clone()],
        (None, Some(list)) if !list.is_empty() => env::split_paths(&list).collect(),
        _ => vec![env::home_dir().unwrap_or_default().join(".kube/config")],
    }
}

fn merge(earlier: Kubeconfig, path: &PathBuf) -> Result<Kubeconfig, ConnectError> {
    let merged = Kubeconfig::read_from(path).and_then(|mut next| {
        next.current_context.take_if(|name| name.is_empty());
        (next.kind, next.api_version) = (None, None);
        earlier.merge(next)
    });
    merged.map_err(|error| ConnectError::Unreadable {
        path: path.clone(),
        // The parser's own message shows the lines around the fault, tokens and all.
        problem: match error {
            KubeconfigError::Parse(error) => match error.location() {
                Some(at) => format!("it is not a valid kubeconfig at line {}", at.line()),
                None => "it is not a valid kubeconfig".into(),
            },
            KubeconfigError::ReadConfig(error, _) => error.to_string(),
            other => other.to_string(),
        },
    })
}

/// The entry that `name` asks for, among the kubeconfig's contexts, clusters or users.
fn find<'a, T: Clone + Default + 'a>(
    flag: &'static str,
    name: Option<&str>,
    mut entries: impl Iterator<Item = (&'a String, &'a Option<T>)> + Clone,
) -> Result<T, ConnectError> {
    let known = joined(entries.clone().map(|(name, _)| name), ", ");
    let found = entries.find(|(own, _)| Some(own.as_str()) == name);
    let missing = || ConnectError::Missing {
        missing: name.map_or(format!("current {flag}"), |name| format!("{flag} {name:?}")),
        flag,
        known,
    };
    let (_, entry) = found.ok_or_else(missing)?;
    Ok(entry.clone().unwrap_or_default())
}

fn select(kubeconfig: &Kubeconfig, options: &ConnectOptions) -> Result<Config, ConnectError> {
    let (cluster, server) = (given(&options.cluster), given(&options.server));
    let contexts = kubeconfig.contexts.iter().map(|c| (&c.name, &c.context));
    let context = match given(&options.context).or(given(&kubeconfig.current_context)) {
        None if cluster.or(server).is_some() => Default::default(),
        name => find("context", name, contexts)?,
    };
    let clusters = kubeconfig.clusters.iter().map(|c| (&c.name, &c.cluster));
    let cluster = match find("cluster", cluster.or(Some(&context.cluster)), clusters) {
        Err(_) if cluster.is_none() && server.is_some() => Cluster::default(),
        found => found?,
    };
    let users = (kubeconfig.auth_infos.iter()).map(|u| (&u.name, &u.auth_info));
    let user = match given(&options.user) {
        None => find("user", given(&context.user), users).unwrap_or_default(),
        name => find("user", name, users)?,
    };

    let cluster = cluster_with_flags(cluster, options)?;
    let mut user = user_with_flags(user, options)?;
    let url = server_url(cluster.server.as_deref().unwrap_or_default())?;
    // kubectl sends no credentials over plain HTTP. Here a kubeconfig may ask for that outright.
    let asks_for_http =
        server.is_none() && given(&cluster.server).is_some_and(|s| s.contains("://"));
    if url.scheme_str() == Some("http") && !asks_for_http {
        user = AuthInfo {
            impersonate: user.impersonate,
            impersonate_uid: user.impersonate_uid,
            impersonate_groups: user.impersonate_groups,
            impersonate_user_extra: user.impersonate_user_extra,
            ..AuthInfo::default()
        };
    }
    if let Some(plugin) = user.exec.as_mut().filter(|exec| exec.provide_cluster_info) {
        plugin.cluster = Some((&cluster).try_into().map_err(unusable_authority)?);
    }

    // Not `Config::from_custom_kubeconfig`, which fails on a NO_PROXY with a spare comma.
    let mut config = Config::new(url);
    config.default_namespace = given(&context.namespace).unwrap_or("default").into();
    config.proxy_url = proxy::for_server(&config.cluster_url, cluster.proxy_url.as_deref())?;
    config.root_cert = authorities(&cluster)?;
    config.accept_invalid_certs = cluster.insecure_skip_tls_verify == Some(true);
    config.disable_compression = cluster.disable_compression == Some(true);
    config.tls_server_name = cluster.tls_server_name;
    config.auth_info = user;
    Ok(config)
}

fn in_cluster(options: &ConnectOptions) -> Result<Config, ConnectError> {
    let mut config = Config::incluster().map_err(|e| ConnectError::InCluster(e.to_string()))?;
    let cluster = cluster_with_flags(Cluster::default(), options)?;
    if let Some(roots) = authorities(&cluster)? {
        (config.root_cert, config.root_cert_file) = (Some(roots), None);
    }
    config.accept_invalid_certs = options.insecure_skip_tls_verify;
    config.tls_server_name = cluster.tls_server_name;
    config.auth_info = user_with_flags(config.auth_info, options)?;
    Ok(config)
}

/// client-go's `getCluster`.
fn cluster_with_flags(
    mut cluster: Cluster,
    options: &ConnectOptions,
) -> Result<Cluster, ConnectError> {
    if options.insecure_skip_tls_verify || given(&options.certificate_authority).is_some() {
        cluster.insecure_skip_tls_verify = Some(options.insecure_skip_tls_verify);
        (
            cluster.certificate_authority,
            cluster.certificate_authority_data,
        ) = (None, None);
    }
    if given(&options.server).is_some() {
        cluster.tls_server_name = None;
    }
    let flags = json!({
        "server": options.server,
        "tls-server-name": options.tls_server_name,
        "certificate-authority": options.certificate_authority,
    });
    overlay(&cluster, flags)
}

/// client-go's `getAuthInfo`.
fn user_with_flags(mut user: AuthInfo, options: &ConnectOptions) -> Result<AuthInfo, ConnectError> {
    if given(&options.token).is_some() {
        user.token_file = None;
    }
    if given(&options.client_certificate).is_some() {
        user.client_certificate_data = None;
    }
    if given(&options.client_key).is_some() {
        user.client_key_data = None;
    }
    let flags = json!({
        "token": options.token,
        "client-certificate": options.client_certificate,
        "client-key": options.client_key,
        "username": options.username,
        "password": options.password,
        "as": options.as_user,
        "as-uid": options.as_uid,
        "as-groups": options.as_groups,
    });
    let user = overlay(&user, flags)?;
    let describes_someone = user.impersonate_uid.is_some() || user.impersonate_groups.is_some();
    match user.impersonate {
        None if describes_someone => Err(ConnectError::Unusable(
            "--as-group and --as-uid need a user to impersonate; pass --as too".into(),
        )),
        _ => Ok(user),
    }
}

/// Lays the flags over an entry, and reads both as Go does: what is empty is not there, and base64
/// may be wrapped over lines.
fn overlay<T: Serialize + DeserializeOwned>(entry: &T, flags: Value) -> Result<T, ConnectError> {
    let is_empty = |name: &str, value: &Value| match value {
        // kube has resolved an empty path to the kubeconfig's folder.
        Value::String(path) if FILES.contains(&name) && path.ends_with(['/', '\\']) => true,
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        other => other.is_null(),
    };
    let layers = [json!(entry), flags];
    let fields = layers.iter().filter_map(Value::as_object).flatten();
    let fields = fields
        .filter(|(name, value)| !is_empty(name, value))
        .map(|(name, value)| match value.as_str() {
            Some(data) if name.ends_with("-data") => {
                (name, data.split_whitespace().collect::<String>().into())
            }
            _ => (name, value.clone()),
        });
    serde_json::from_value(fields.collect::<Value>()).map_err(|_| {
        ConnectError::Unusable(
            "the kubeconfig's cluster or user is not valid; check it with `kubectl config view`"
                .into(),
        )
    })
}

const FILES: [&str; 4] = [
    "certificate-authority",
    "client-certificate",
    "client-key",
    "tokenFile",
];

/// As in kubectl, a server with no scheme is spoken to in plain HTTP.
fn server_url(server: &str) -> Result<Uri, ConnectError> {
    let scheme = if server.contains("://") {
        ""
    } else {
        "http://"
    };
    let url = format!("{scheme}{server}").parse::<Uri>().ok();
    url.filter(|url| matches!(url.scheme_str(), Some("http" | "https")))
        .filter(|url| url.host().is_some_and(|host| !host.is_empty()))
        .ok_or_else(|| {
            ConnectError::Unusable("the cluster's server is missing, or is not a URL; write it as https://HOST:PORT, in the kubeconfig or with --server".into())
        })
}

fn authorities(cluster: &Cluster) -> Result<Option<Vec<Vec<u8>>>, ConnectError> {
    let (data, file) = (
        &cluster.certificate_authority_data,
        &cluster.certificate_authority,
    );
    let Some(pem) = data_or_file("certificate-authority", data.as_deref(), file.as_deref())? else {
        return Ok(None);
    };
    let certificates = CertificateDer::pem_slice_iter(&pem).flatten();
    match certificates.map(|der| der.to_vec()).collect::<Vec<_>>() {
        none if none.is_empty() => Err(unusable_authority("it holds no PEM certificate")),
        certificates => Ok(Some(certificates)),
    }
}

fn unusable_authority(problem: impl std::fmt::Display) -> ConnectError {
    ConnectError::Unusable(format!(
        "cannot use the certificate-authority: {problem}; correct it in the kubeconfig, or pass --certificate-authority"
    ))
}

/// The contents of the setting `NAME-data`, or else of the file that `NAME` names.
pub(super) fn data_or_file(
    name: &str,
    data: Option<&str>,
    file: Option<&str>,
) -> Result<Option<Vec<u8>>, ConnectError> {
    let contents = match (data, file) {
        (Some(data), _) => (STANDARD.decode(data))
            .map_err(|_| format!("{name}-data is not base64; correct it in the kubeconfig")),
        (None, Some(file)) => fs::read(file)
            .map_err(|error| format!("cannot read the {name} {file}: {error}; correct that path")),
        (None, None) => return Ok(None),
    };
    contents.map(Some).map_err(ConnectError::Unusable)
}
