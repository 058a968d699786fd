//! Keeps one task running for each feed that the cache calls for.

use std::collections::BTreeMap;

use serde::de::DeserializeOwned;
use taintgate_cluster::{Api, Event};
use taintgate_core::decision::Source;
use tokio::{sync::mpsc, task::AbortHandle};

use crate::{
    cache::{Cache, Update},
    feed::Feed,
};

/// An update, and the serial number of the task that sent it.
pub(crate) type Message = (u64, Update);

pub(crate) struct Watches {
    api: Api,
    sender: mpsc::Sender<Message>,
    running: BTreeMap<Feed, Task>,
    serial: u64,
}

struct Task(u64, AbortHandle);

impl Drop for Task {
    fn drop(&mut self) {
        self.1.abort();
    }
}

impl Watches {
    pub(crate) fn new(api: Api, sender: mpsc::Sender<Message>) -> Self {
        Self {
            api,
            sender,
            running: BTreeMap::new(),
            serial: 0,
        }
    }

    /// Whether the task is still running. What a stopped one left in the channel is void.
    pub(crate) fn is_current(&self, serial: u64) -> bool {
        self.running.values().any(|task| task.0 == serial)
    }

    /// Starts and stops watches to match the cache.
    pub(crate) fn follow(&mut self, cache: &Cache) {
        if self.running.keys().eq(cache.feeds.keys()) {
            return;
        }
        self.running
            .retain(|feed, _| cache.feeds.contains_key(feed));
        for feed in cache.feeds.keys() {
            if !self.running.contains_key(feed) {
                self.restart(feed);
            }
        }
    }

    /// Starts the feed's watch from a new list.
    pub(crate) fn restart(&mut self, feed: &Feed) {
        self.serial += 1;
        let task = match feed.clone() {
            Feed::Nodes => self.spawn(feed, Update::Nodes),
            Feed::Gates => self.spawn(feed, Update::Gates),
            Feed::Source(Source::CsiNodes) => self.spawn(feed, Update::CsiNodes),
            Feed::Source(Source::Pods(query)) => {
                self.spawn(feed, move |event| Update::Pods(query.clone(), event))
            }
            Feed::Source(Source::DaemonSets(namespace)) => self.spawn(feed, move |event| {
                Update::DaemonSets(namespace.clone(), event)
            }),
        };
        self.running.insert(feed.clone(), task);
    }

    fn spawn<T: DeserializeOwned + Send + 'static>(
        &self,
        feed: &Feed,
        wrap: impl Fn(Event<T>) -> Update + Send + Sync + 'static,
    ) -> Task {
        let serial = self.serial;
        let wrap = move |event| (serial, wrap(event));
        let watch = self
            .api
            .clone()
            .watch(feed.collection(), self.sender.clone(), wrap);
        Task(serial, tokio::spawn(watch).abort_handle())
    }
}
