//! Lists a collection in pages, then follows it, for ever.

use std::{io, time::Duration};

use futures::TryStreamExt;
use http_body_util::BodyExt;
use kube::{
    client::Body,
    core::{Request, Status},
};
use serde::{
    Deserialize,
    de::{DeserializeOwned, IgnoredAny},
};
use taintgate_model::Str;
use tokio::{
    io::AsyncBufReadExt,
    sync::mpsc,
    time::{Instant, sleep},
};
use tokio_util::io::StreamReader;

use crate::{
    Api, ApiError, Backoff, Collection,
    api::Versioned,
    collection::Served,
    page::{PAGE, Page},
};

/// The server ends each watch after this. One that outlasts it by `GRACE` is a dead connection.
const WATCH_SECONDS: u32 = 30;
const GRACE: Duration = Duration::from_secs(5);
/// A page that misses its deadline gets twice as long next time, up to the server's own limit.
const PAGE_DEADLINES: [Duration; 2] = [Duration::from_secs(10), Duration::from_secs(80)];
/// A watch that has been turned away for longer than this is reported as a failure.
const PATIENCE: Duration = Duration::from_secs(10);

/// What a watch reports.
#[derive(Debug)]
pub enum WatchEvent<T> {
    /// A list begins. What it does not mention before `Synced` no longer exists.
    Listing,
    /// The object was listed, added or changed.
    Applied(T),
    /// The object was deleted, or no longer matches.
    Deleted(T),
    /// Everything up to now has been reported, and the watch is open.
    Synced,
    /// One watch has ended and the next is open: a sign of life where nothing changes.
    Resumed,
    /// The cluster has no such resource, so the collection is empty.
    Absent,
    /// Changes are being missed for a routine reason, until the next `Synced`.
    Interrupted,
    /// Changes are being missed for a fault, until the next `Synced`.
    Failed(ApiError),
}

impl<T> WatchEvent<T> {
    /// The same event, with its object converted.
    pub(crate) fn try_map<U, E>(
        self,
        convert: impl FnOnce(T) -> Result<U, E>,
    ) -> Result<WatchEvent<U>, E> {
        Ok(match self {
            Self::Applied(object) => WatchEvent::Applied(convert(object)?),
            Self::Deleted(object) => WatchEvent::Deleted(convert(object)?),
            Self::Listing => WatchEvent::Listing,
            Self::Synced => WatchEvent::Synced,
            Self::Resumed => WatchEvent::Resumed,
            Self::Absent => WatchEvent::Absent,
            Self::Interrupted => WatchEvent::Interrupted,
            Self::Failed(error) => WatchEvent::Failed(error),
        })
    }
}

#[derive(Deserialize)]
struct Line<T> {
    #[serde(rename = "type")]
    kind: Str,
    object: T,
}

impl Api {
    /// Sends each [`WatchEvent`] of the collection, wrapped by `wrap`, until the receiver is dropped.
    pub async fn watch<T: DeserializeOwned, M>(
        self,
        collection: Collection,
        sender: mpsc::Sender<M>,
        wrap: impl Fn(WatchEvent<T>) -> M,
    ) {
        let emit = |event| {
            let (message, sender) = (wrap(event), &sender);
            async move { drop(sender.send(message).await) }
        };
        let mut watcher = Watcher {
            api: self,
            collection,
            backoff: Backoff::default(),
            page_deadline: PAGE_DEADLINES[0],
        };
        while !sender.is_closed() {
            let Err(error) = watcher.list_and_follow(&emit).await;
            let wait = watcher.backoff.after(&error);
            let event = match error.code() {
                Some(410) => WatchEvent::Interrupted,
                _ => match watcher.api.served(&watcher.collection, &error).await {
                    Served::No => WatchEvent::Absent,
                    Served::As(collection) => {
                        watcher.collection = collection;
                        WatchEvent::Interrupted
                    }
                    Served::Unknown => WatchEvent::Failed(error),
                },
            };
            emit(event).await;
            sleep(wait).await;
        }
    }
}

struct Watcher {
    api: Api,
    collection: Collection,
    backoff: Backoff,
    page_deadline: Duration,
}

impl Watcher {
    async fn list_and_follow<T: DeserializeOwned, F: Future<Output = ()>>(
        &mut self,
        emit: &impl Fn(WatchEvent<T>) -> F,
    ) -> Result<std::convert::Infallible, ApiError> {
        let mut version = self.list(emit).await?;
        let mut turned_away: Option<Instant> = None;
        loop {
            let Err(error) = self
                .keep_following(&mut version, &mut turned_away, emit)
                .await;
            // The server still knows where the watch was, and a list would only add to its load.
            if error.code() != Some(429) && !error.invites_a_retry() {
                return Err(error);
            }
            let wait = self.backoff.after(&error);
            let since = *turned_away.get_or_insert_with(Instant::now);
            let lasting = since.elapsed() + wait > PATIENCE;
            emit(if lasting {
                WatchEvent::Failed(error)
            } else {
                WatchEvent::Interrupted
            })
            .await;
            sleep(wait).await;
        }
    }

    /// Opens one watch after another from `version`, until one fails. Once it has caught up, it
    /// clears `turned_away`.
    async fn keep_following<T: DeserializeOwned, F: Future<Output = ()>>(
        &mut self,
        version: &mut String,
        turned_away: &mut Option<Instant>,
        emit: &impl Fn(WatchEvent<T>) -> F,
    ) -> Result<std::convert::Infallible, ApiError> {
        if turned_away.is_some() {
            // Nothing may be decided until what was missed is in. The end of a short watch shows that.
            let missed = self.open(version, 1).await?;
            self.follow(missed, version, emit).await?;
        }
        // An account may be allowed to list but not to watch, so the list alone proves nothing.
        let mut body = self.open(version, WATCH_SECONDS).await?;
        *turned_away = None;
        emit(WatchEvent::Synced).await;
        loop {
            let opened = Instant::now();
            let outcome = self.follow(body, version, emit).await;
            if opened.elapsed() >= Duration::from_secs(1) {
                self.backoff = Backoff::default();
                // A connection that was only cut has missed nothing if it can resume at once.
                outcome.or_else(|e| {
                    matches!(e, ApiError::ConnectionCut(..))
                        .then_some(())
                        .ok_or(e)
                })?;
            } else {
                outcome?;
                sleep(Duration::from_millis(250)).await;
            }
            body = self.open(version, WATCH_SECONDS).await?;
            emit(WatchEvent::Resumed).await;
        }
    }

    async fn list<T: DeserializeOwned, F: Future<Output = ()>>(
        &mut self,
        emit: &impl Fn(WatchEvent<T>) -> F,
    ) -> Result<String, ApiError> {
        let mut params = self.collection.list_params(PAGE);
        loop {
            let deadline = self.api.deadline(self.page_deadline);
            let read = || self.api.page::<T>(&self.collection, &params, deadline);
            // A longer wait is reported first.
            let worth_retrying = |error: &ApiError| {
                error.invites_a_retry() && error.retry_after().is_none_or(|wait| wait <= PATIENCE)
            };
            let page = self.backoff.retry(worth_retrying, read).await;
            if matches!(page, Err(ApiError::Timeout(_))) {
                self.page_deadline = PAGE_DEADLINES[1].min(self.page_deadline * 2);
            }
            let Page { metadata, items } = page?;
            if params.continue_token.is_none() {
                emit(WatchEvent::Listing).await;
            }
            for item in items.unwrap_or_default() {
                emit(WatchEvent::Applied(item)).await;
            }
            if metadata.next.is_empty() {
                return Ok(metadata.resource_version);
            }
            params.continue_token = Some(metadata.next);
        }
    }

    async fn open(&self, version: &str, seconds: u32) -> Result<Body, ApiError> {
        let params = self.collection.watch_params(seconds);
        let request = Request::new(self.collection.path()).watch(&params, version);
        let mut request = request.map_err(|error| self.api.broken(&error))?;
        // The decompression layer stops after the first event of a gzipped watch.
        let identity = http::HeaderValue::from_static("identity");
        request
            .headers_mut()
            .insert(http::header::ACCEPT_ENCODING, identity);
        let response = self.api.within(
            self.api.deadline(PAGE_DEADLINES[0]),
            self.api.send(Ok(request)),
        );
        Ok(response.await?.into_body())
    }

    /// Reads one watch to its end, and leaves in `version` where the next should start.
    async fn follow<T: DeserializeOwned, F: Future<Output = ()>>(
        &self,
        body: Body,
        version: &mut String,
        emit: &impl Fn(WatchEvent<T>) -> F,
    ) -> Result<(), ApiError> {
        let mut reader = StreamReader::new(body.into_data_stream().map_err(io::Error::other));
        let (mut line, mut last) = (Vec::new(), Vec::new());
        let stream = async {
            loop {
                line.clear();
                let read = reader.read_until(b'\n', &mut line).await;
                read.map_err(|error| self.api.broken(&error))?;
                if line.last() != Some(&b'\n') {
                    return Ok(());
                }
                if let Some(event) = decode(&line)? {
                    emit(event).await;
                }
                std::mem::swap(&mut line, &mut last);
            }
        };
        let deadline = Duration::from_secs(WATCH_SECONDS.into()) + GRACE;
        let outcome = self.api.within(deadline, stream).await;
        // Only the last event's version matters, so the records need not carry theirs.
        if !last.is_empty() {
            let last: Line<Versioned> = serde_json::from_slice(&last)?;
            *version = last.object.metadata.resource_version;
        }
        outcome
    }
}

/// `None` for a bookmark.
fn decode<T: DeserializeOwned>(line: &[u8]) -> Result<Option<WatchEvent<T>>, ApiError> {
    let decoded = match serde_json::from_slice::<Line<T>>(line) {
        Ok(Line { kind, object }) => match kind.as_str() {
            "ADDED" | "MODIFIED" => return Ok(Some(WatchEvent::Applied(object))),
            "DELETED" => return Ok(Some(WatchEvent::Deleted(object))),
            _ => Ok(None),
        },
        Err(error) => Err(error.into()),
    };
    match serde_json::from_slice::<Line<IgnoredAny>>(line)?
        .kind
        .as_str()
    {
        "BOOKMARK" => Ok(None),
        "ERROR" => {
            let status = serde_json::from_slice::<Line<Status>>(line)?.object;
            Err(ApiError::from_status(status.code, status, None))
        }
        _ => decoded,
    }
}
