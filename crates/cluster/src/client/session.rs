//! A client and its credential, which is loaded once, and again when it expires or is refused.

use std::sync::Arc;

use http::{
    HeaderValue, Request, Response, StatusCode,
    header::{AUTHORIZATION, USER_AGENT},
};
use kube::{Client, Config, client::Body};
use taintgate_model::time::Timestamp;
use tokio::{sync::Mutex, task::spawn_blocking, time::Instant};
use tower::BoxError;

use super::{
    credentials::Credential,
    kubeconfig,
    options::{ConnectError, ConnectOptions},
    transport,
};

pub(crate) struct Session {
    config: Arc<Config>,
    state: Arc<Mutex<State>>,
}

struct State {
    login: Arc<Login>,
    /// When the last renewal failed, and why. The requests that waited for it do not try their own.
    failure: Option<(Instant, String)>,
}

struct Login {
    client: Client,
    credential: Credential,
}

impl Session {
    /// Runs the credential plugin, if there is one. Nothing is sent yet.
    pub(crate) async fn open(options: &ConnectOptions) -> Result<Self, ConnectError> {
        let mut config = kubeconfig::load(options)?;
        config.disable_compression |= options.disable_compression;
        let agent = HeaderValue::from_static(concat!("taintgate/", env!("CARGO_PKG_VERSION")));
        config.headers.push((USER_AGENT, agent));
        let config = Arc::new(config);
        let for_login = config.clone();
        let login = spawn_blocking(move || Login::new(&for_login, None)).await;
        let login = login.map_err(|error| ConnectError::Unusable(error.to_string()))??;
        let state = Arc::new(Mutex::new(State {
            login,
            failure: None,
        }));
        Ok(Self { config, state })
    }

    pub(crate) fn config(&self) -> &Config {
        &self.config
    }

    /// Sends the request, and once more if a new credential may cure a 401.
    pub(crate) async fn send(&self, request: Request<Vec<u8>>) -> Result<Response<Body>, BoxError> {
        let login = self.login(None).await?;
        let again = login.credential.renewable.then(|| request.clone());
        let response = login.send(request).await?;
        match again.filter(|_| response.status() == StatusCode::UNAUTHORIZED) {
            Some(request) => self.login(Some(&login)).await?.send(request).await,
            None => Ok(response),
        }
    }

    /// The login in force, renewed first if it has expired or is the one that was `refused`.
    async fn login(&self, refused: Option<&Arc<Login>>) -> Result<Arc<Login>, BoxError> {
        let asked = Instant::now();
        let mut state = self.state.clone().lock_owned().await;
        let expired = (state.login.credential.expires).is_some_and(|at| at <= Timestamp::now());
        if !expired && !refused.is_some_and(|refused| Arc::ptr_eq(refused, &state.login)) {
            return Ok(state.login.clone());
        }
        if let Some((_, why)) = state.failure.as_ref().filter(|(at, _)| asked <= *at) {
            return Err(why.clone().into());
        }
        // The lock goes with the plugin, so that a request which gives up does not waste a login.
        let config = self.config.clone();
        let renew = move || {
            let renewed = Login::new(&config, Some(&state.login));
            match &renewed {
                Ok(login) => state.login = login.clone(),
                Err(error) => state.failure = Some((Instant::now(), error.to_string())),
            }
            renewed
        };
        Ok(spawn_blocking(renew).await??)
    }
}

impl Login {
    fn new(config: &Config, previous: Option<&Self>) -> Result<Arc<Self>, ConnectError> {
        let none = Credential::default();
        let before = previous.map_or(&none, |login| &login.credential);
        let credential = Credential::load(&config.auth_info, before)?;
        // A certificate belongs to the connections that were made with it.
        let client = match previous {
            Some(login) if before.certificate == credential.certificate => login.client.clone(),
            _ => transport::client(config, &credential)?,
        };
        Ok(Arc::new(Self { client, credential }))
    }

    async fn send(&self, mut request: Request<Vec<u8>>) -> Result<Response<Body>, BoxError> {
        if let Some(bearer) = &self.credential.bearer {
            request.headers_mut().insert(AUTHORIZATION, bearer.clone());
        }
        Ok(self.client.send(request.map(Body::from)).await?)
    }
}
