//! Keeps a snapshot's objects current by watching, so that following a cluster costs it no lists.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use serde_json::value::RawValue;
use taintgate_model::{Builder, Str, Watched, object::Object};
use tokio::{
    sync::mpsc,
    task::{AbortHandle, JoinSet},
    time::{Instant, timeout_at},
};

use crate::{Api, ApiError, Collection, Scope, WatchEvent, WatchStore};

/// How long changes are gathered before the next snapshot; less while watches are starting.
const PACE: [Duration; 2] = [Duration::from_secs(1), Duration::from_millis(50)];

type Message = (Collection, WatchEvent<Box<RawValue>>);

/// A live copy of what a [`Scope`] covers.
pub struct Mirror {
    api: Api,
    scope: Scope,
    watches: BTreeMap<Collection, Watch>,
    hurry: Option<Duration>,
    tasks: JoinSet<()>,
    channel: (mpsc::Sender<Message>, mpsc::Receiver<Message>),
}

struct Watch {
    task: AbortHandle,
    store: WatchStore,
    objects: BTreeMap<Str, Keyed>,
}

struct Keyed(Str, Object);

impl Watched for Keyed {
    fn key(&self) -> &Str {
        &self.0
    }
}

impl Mirror {
    /// Nothing is watched until [`Self::next`] is called.
    pub fn new(api: Api, scope: Scope) -> Self {
        Self {
            api,
            scope,
            watches: BTreeMap::new(),
            hurry: None,
            tasks: JoinSet::new(),
            channel: mpsc::channel(256),
        }
    }

    /// Makes [`Self::next`] return this soon after a change, and not only once a second.
    pub fn hurry(&mut self, pace: Duration) {
        self.hurry = Some(pace);
    }

    /// Waits about a second, then adds the cluster's objects to a new builder. After an error the
    /// watches keep trying, and it may be called again.
    pub async fn next(&mut self, new_builder: impl Fn() -> Builder) -> Result<Builder, ApiError> {
        let mut pace = PACE[usize::from(self.watches.is_empty())];
        loop {
            let mut deadline = Instant::now() + std::mem::replace(&mut pace, PACE[1]);
            while let Ok(Some((collection, event))) =
                timeout_at(deadline, self.channel.1.recv()).await
            {
                self.apply(&collection, event)?;
                deadline = self
                    .hurry
                    .map_or(deadline, |pace| deadline.min(Instant::now() + pace));
            }
            if self
                .watches
                .values()
                .any(|watch| watch.store.health.is_none())
            {
                continue;
            }
            let mut builder = new_builder();
            for (collection, watch) in &self.watches {
                match &watch.store.health {
                    Some(Err(error)) => {
                        self.scope
                            .note_failure(&mut builder, collection.kind, error.clone())?
                    }
                    _ => {
                        (watch.objects.values())
                            .for_each(|Keyed(_, object)| builder.add(object.clone()));
                        if watch.store.absent {
                            builder.unserved(collection.kind);
                        }
                        if collection.is_whole() {
                            builder.listed(collection.kind);
                        }
                    }
                }
            }
            if !self.watch(self.scope.collections(builder.peek())) {
                return Ok(builder);
            }
        }
    }

    /// Starts and stops watches. True if any started.
    fn watch(&mut self, mut wanted: BTreeSet<Collection>) -> bool {
        for (_, watch) in self
            .watches
            .extract_if(.., |collection, _| !wanted.remove(collection))
        {
            watch.task.abort();
        }
        while self.tasks.try_join_next().is_some() {}
        for collection in &wanted {
            let tag = collection.clone();
            let task =
                self.api
                    .clone()
                    .watch(collection.clone(), self.channel.0.clone(), move |event| {
                        (tag.clone(), event)
                    });
            let watch = Watch {
                task: self.tasks.spawn(task),
                objects: BTreeMap::new(),
                store: WatchStore::default(),
            };
            self.watches.insert(collection.clone(), watch);
        }
        !wanted.is_empty()
    }

    fn apply(
        &mut self,
        collection: &Collection,
        event: WatchEvent<Box<RawValue>>,
    ) -> Result<(), ApiError> {
        let Some(watch) = self.watches.get_mut(collection) else {
            return Ok(());
        };
        let event = event.try_map(|raw: Box<RawValue>| {
            (collection.decode(&raw)).map(|object| Keyed(object.id().to_string().into(), object))
        })?;
        if let Some(change) = watch.store.advance(event) {
            change.apply(&mut watch.objects);
        }
        Ok(())
    }
}
