//! Stacks kube's layers on a connector of our own.
//!
//! kube's stock client refuses an X.509 version 1 client certificate, which `openssl x509 -req`
//! makes and the API server accepts.

use std::{io, sync::Arc, time::Duration};

use base64::{Engine, engine::general_purpose::STANDARD};
use http::{HeaderValue, Uri};
use hyper_rustls::{FixedServerNameResolver, HttpsConnectorBuilder, MaybeHttpsStream};
use hyper_util::{
    client::legacy::{
        self,
        connect::{
            HttpConnector,
            proxy::{SocksV5, Tunnel},
        },
    },
    rt::{TokioExecutor, TokioIo, TokioTimer},
};
use kube::{Client, Config, client::ConfigExt, config::AuthInfo};
use percent_encoding::percent_decode_str;
use rustls::{
    ClientConfig, InconsistentKeys,
    pki_types::{CertificateDer, PrivateKeyDer, ServerName, pem::PemObject},
    sign::{CertifiedKey, SingleCertAndKey},
};
use tokio::net::TcpStream;
use tower::{BoxError, ServiceBuilder, ServiceExt, util::BoxCloneSyncService};
use tower_http::decompression::DecompressionLayer;

use super::{
    credentials::{ClientCertificate, Credential},
    options::{ConnectError, THROUGH_KUBECTL},
};

/// client-go's dialer has this for both the connection's deadline and its keep-alive.
const DIAL: Duration = Duration::from_secs(30);
/// The most that a connection holds, and so the limit on an answer's headers. By default, each one
/// that has carried a list keeps 400 KiB.
const BUFFER: usize = 64 << 10;

type Dialer = BoxCloneSyncService<Uri, MaybeHttpsStream<TokioIo<TcpStream>>, BoxError>;

/// A client that presents the credential's certificate. Its token is for the caller to send.
pub(super) fn client(config: &Config, credential: &Credential) -> Result<Client, ConnectError> {
    let unusable = |error: kube::Error| {
        ConnectError::Unusable(format!(
            "cannot use the kubeconfig's cluster or user: {error}; {THROUGH_KUBECTL}"
        ))
    };
    // kube is shown only the credentials that it is to handle, since it would load any others too.
    let mut reduced = config.clone();
    let user = std::mem::take(&mut reduced.auth_info);
    let mut tls = reduced.rustls_client_config().map_err(unusable)?;
    if credential.bearer.is_none() {
        reduced.auth_info = AuthInfo {
            auth_provider: user.auth_provider,
            username: user.username,
            password: user.password,
            ..AuthInfo::default()
        };
    }
    let dialer = dialer(config.proxy_url.as_ref(), &tls);
    if let Some(certificate) = &credential.certificate {
        let key = certified_key(certificate, &tls).map_err(ConnectError::Unusable)?;
        tls.client_auth_cert_resolver = Arc::new(SingleCertAndKey::from(key));
    }
    let mut https = HttpsConnectorBuilder::new()
        .with_tls_config(tls)
        .https_or_http();
    if let Some(name) = &config.tls_server_name {
        let name = ServerName::try_from(name.clone()).map_err(|_| {
            ConnectError::Unusable(format!(
                "the tls-server-name {name:?} is not a host name; correct it"
            ))
        })?;
        https = https.with_server_name_resolver(FixedServerNameResolver::new(name));
    }
    let pool = legacy::Client::builder(TokioExecutor::new())
        .pool_timer(TokioTimer::new())
        .http1_max_buf_size(BUFFER)
        .build(https.enable_http1().wrap_connector(dialer));
    let service = ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .layer(DecompressionLayer::new().gzip(!config.disable_compression))
        .option_layer(reduced.auth_layer().map_err(unusable)?)
        .layer(config.extra_headers_layer().map_err(unusable)?)
        .map_err(BoxError::from)
        .service(pool);
    Ok(Client::new(service, &config.default_namespace))
}

/// Opens a connection to the API server, directly or through the proxy.
fn dialer(proxy: Option<&Uri>, tls: &ClientConfig) -> Dialer {
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    tcp.set_connect_timeout(Some(DIAL));
    tcp.set_keepalive(Some(DIAL));
    let Some(proxy) = proxy else {
        return Dialer::new(
            tcp.map_response(MaybeHttpsStream::Http)
                .map_err(BoxError::from),
        );
    };
    let account = proxy
        .authority()
        .and_then(|host| host.as_str().rsplit_once('@'));
    let account = account.map(|(account, _)| {
        let (user, password) = account.split_once(':').unwrap_or((account, ""));
        [user, password].map(|text| percent_decode_str(text).decode_utf8_lossy().into_owned())
    });
    let through_proxy = |error: BoxError| -> BoxError {
        let cause = std::iter::successors(Some(&*error as &dyn std::error::Error), |e| e.source());
        let cause = cause.last().map(ToString::to_string).unwrap_or_default();
        io::Error::other(format!(
            "the proxy failed ({cause}); check proxy-url, HTTPS_PROXY and NO_PROXY"
        ))
        .into()
    };
    if proxy
        .scheme_str()
        .is_some_and(|scheme| scheme.starts_with("socks5"))
    {
        let mut socks = SocksV5::new(proxy.clone(), tcp);
        if let Some([user, password]) = account {
            socks = socks.with_auth(user, password);
        }
        let socks = socks.map_response(MaybeHttpsStream::Http);
        return Dialer::new(socks.map_err(move |error| through_proxy(error.into())));
    }
    let https = HttpsConnectorBuilder::new().with_tls_config(tls.clone());
    let mut tunnel = Tunnel::new(
        proxy.clone(),
        https.https_or_http().enable_http1().wrap_connector(tcp),
    );
    let basic = account.map(|account| format!("Basic {}", STANDARD.encode(account.join(":"))));
    if let Some(Ok(header)) = basic.map(HeaderValue::try_from) {
        tunnel = tunnel.with_auth(header);
    }
    Dialer::new(tunnel.map_err(move |error| through_proxy(error.into())))
}

fn certified_key(pem: &ClientCertificate, tls: &ClientConfig) -> Result<CertifiedKey, String> {
    let chain: Vec<_> = CertificateDer::pem_slice_iter(&pem.chain)
        .flatten()
        .collect();
    if chain.is_empty() {
        return Err("the client-certificate holds no PEM certificate; correct it".into());
    }
    let key = PrivateKeyDer::from_pem_slice(&pem.key)
        .map_err(|_| "the client-key holds no unencrypted PEM key; correct it")?;
    let key = (tls.crypto_provider().key_provider.load_private_key(key)).map_err(|_| {
        format!("the client-key must be RSA of 2048 to 4096 bits, ECDSA on P-256 or P-384, or Ed25519; {THROUGH_KUBECTL}")
    })?;
    let certified = CertifiedKey::new(chain, key);
    // Any other complaint is about the certificate's form, which is for the server to judge.
    match certified.keys_match() {
        Err(rustls::Error::InconsistentKeys(InconsistentKeys::KeyMismatch)) => Err(
            "the client-key does not belong to the client-certificate; correct one of them".into(),
        ),
        _ => Ok(certified),
    }
}
