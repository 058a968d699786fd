//! A client that costs next to nothing: it parses no answer, so that the cores are left to the API
//! server and to whatever is being measured.

use std::{path::Path, pin::pin, thread};

use anyhow::{Context, Result};
use futures::{AsyncBufReadExt, StreamExt, TryStreamExt, future, io, stream};
use http::{
    Request,
    header::{ACCEPT, ACCEPT_ENCODING, CONTENT_TYPE},
};
use kube::config::{KubeConfigOptions, Kubeconfig};
use serde_json::Value;
use tokio::{
    runtime::{Builder, Runtime},
    sync::oneshot,
};

/// A method, a path and a body. A `PATCH` is a strategic merge patch.
pub(super) type Call = (&'static str, String, Value);

pub(super) struct Client {
    kube: kube::Client,
    runtime: Runtime,
}

/// Dropping it ends the watch.
pub(super) struct Watch {
    _stop: oneshot::Sender<()>,
}

pub(super) fn runtime() -> Result<Runtime> {
    Ok(Builder::new_current_thread().enable_all().build()?)
}

impl Client {
    pub(super) fn new(kubeconfig: &Path) -> Result<Self> {
        let (runtime, kubeconfig) = (runtime()?, Kubeconfig::read_from(kubeconfig)?);
        let kube = runtime.block_on(async {
            let options = KubeConfigOptions::default();
            let mut config = kube::Config::from_custom_kubeconfig(kubeconfig, &options).await?;
            (config.proxy_url, config.disable_compression) = (None, true);
            anyhow::Ok(kube::Client::try_from(config)?)
        })?;
        Ok(Self { kube, runtime })
    }

    /// Makes the calls, so many at a time, and shows each answer, which is only metadata, to `each`.
    pub(super) fn send(
        &self,
        calls: impl IntoIterator<Item = Call>,
        at_once: usize,
        mut each: impl FnMut(&str),
    ) -> Result<()> {
        let send = async |(method, path, body): Call| {
            let patch = if method == "PATCH" {
                "strategic-merge-patch+"
            } else {
                ""
            };
            let metadata = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1";
            let request = (Request::builder().method(method).uri(&path))
                .header(CONTENT_TYPE, format!("application/{patch}json"))
                .header(ACCEPT, metadata)
                .body(serde_json::to_vec(&body)?)?;
            let answer = self.kube.request_text(request).await;
            answer.with_context(|| format!("{method} {path}"))
        };
        let answers = stream::iter(calls).map(send).buffer_unordered(at_once);
        let all = answers.try_for_each(|answer| {
            each(&answer);
            std::future::ready(Ok(()))
        });
        self.runtime.block_on(all)
    }

    /// Downloads these lists at once, each in one piece and in protobuf, and keeps nothing.
    pub(super) fn download(&self, lists: &[&str], encoding: &str) -> Result<()> {
        let download = async |list: &&str| {
            let request = Request::get(*list)
                .header(ACCEPT, "application/vnd.kubernetes.protobuf")
                .header(ACCEPT_ENCODING, encoding);
            let body = self.kube.request_stream(request.body(Vec::new())?).await?;
            anyhow::Ok(io::copy_buf(body, &mut io::sink()).await?)
        };
        let all = future::try_join_all(lists.iter().map(download));
        self.runtime.block_on(all).map(drop)
    }

    /// Shows `each` every event of the collection after `version`, on a thread of its own.
    pub(super) fn watch(
        self,
        collection: &str,
        version: &str,
        mut each: impl FnMut(&str) + Send + 'static,
    ) -> Result<Watch> {
        let query = format!("{collection}?watch=true&timeoutSeconds=3600&resourceVersion=");
        let mut version = version.to_owned();
        let (stop, mut stopped) = oneshot::channel();
        let (opened, is_open) = std::sync::mpsc::channel();
        let Self { kube, runtime } = self;
        let follow = async move {
            // A busy API server cuts a watch that it has not had the time to serve.
            while !version.is_empty() {
                let request = Request::get(format!("{query}{version}")).body(Vec::new())?;
                let mut lines = pin!(kube.request_stream(request).await?.lines());
                let _ = opened.send(());
                loop {
                    let line = tokio::select! {
                        line = lines.next() => line,
                        _ = &mut stopped => return Ok(()),
                    };
                    let Some(Ok(line)) = line else { break };
                    each(&line);
                    version = field(&line, "resourceVersion").into();
                }
            }
            anyhow::Ok(())
        };
        thread::spawn(move || runtime.block_on(follow));
        is_open
            .recv()
            .with_context(|| format!("cannot watch {collection}"))?;
        Ok(Watch { _stop: stop })
    }
}

/// The first text under this key in some JSON, found without parsing it.
pub(super) fn field<'a>(json: &'a str, key: &str) -> &'a str {
    let rest = json.split_once(&format!("\"{key}\":\""));
    rest.and_then(|(_, rest)| rest.split('"').next())
        .unwrap_or_default()
}
