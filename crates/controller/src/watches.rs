//! Keeps one task running for each watch that the cache calls for.

use std::collections::BTreeMap;

use serde::de::DeserializeOwned;
use taintgate_cluster::{Api, WatchEvent};
use taintgate_gate::Source;
use tokio::{sync::mpsc, task::AbortHandle};

use crate::{
    cache::{Cache, Update},
    watch::Watch,
};

/// An update, and the serial number of the task that sent it.
pub(crate) type Message = (u64, Update);

pub(crate) struct Watches {
    api: Api,
    sender: mpsc::Sender<Message>,
    running: BTreeMap<Watch, Task>,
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
        if self.running.keys().eq(cache.watches.keys()) {
            return;
        }
        self.running
            .retain(|watch, _| cache.watches.contains_key(watch));
        for watch in cache.watches.keys() {
            if !self.running.contains_key(watch) {
                self.restart(watch);
            }
        }
    }

    /// Starts the watch's watch from a new list.
    pub(crate) fn restart(&mut self, watch: &Watch) {
        self.serial += 1;
        let task = match watch.clone() {
            Watch::Nodes => self.spawn(watch, Update::Nodes),
            Watch::Gates => self.spawn(watch, Update::Gates),
            Watch::Source(Source::CsiNodes) => self.spawn(watch, Update::CsiNodes),
            Watch::Source(Source::ResourceSlices(driver)) => self.spawn(watch, move |event| {
                Update::ResourceSlices(driver.clone(), event)
            }),
            Watch::Source(Source::Pods(query)) => {
                self.spawn(watch, move |event| Update::Pods(query.clone(), event))
            }
            Watch::Source(Source::DaemonSets(namespace)) => self.spawn(watch, move |event| {
                Update::DaemonSets(namespace.clone(), event)
            }),
        };
        self.running.insert(watch.clone(), task);
    }

    fn spawn<T: DeserializeOwned + Send + 'static>(
        &self,
        watch: &Watch,
        wrap: impl Fn(WatchEvent<T>) -> Update + Send + Sync + 'static,
    ) -> Task {
        let serial = self.serial;
        let wrap = move |event| (serial, wrap(event));
        let watch =
            self.api
                .clone()
                .watch(watch.collection().into_records(), self.sender.clone(), wrap);
        Task(serial, tokio::spawn(watch).abort_handle())
    }
}
