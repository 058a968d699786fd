//! Keeps a snapshot's objects current by watching, so that following a cluster costs it no lists.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use serde::Deserialize;
use serde_json::value::RawValue;
use taintgate_core::{Str, object::Object, snapshot::Builder};
use tokio::{
    sync::mpsc,
    task::{AbortHandle, JoinSet},
    time::{Instant, timeout_at},
};

use crate::{Api, ApiError, Collection, Event, Scope};

/// How long changes are gathered before the next snapshot; less while watches are starting.
const PACE: [Duration; 2] = [Duration::from_secs(1), Duration::from_millis(50)];

type Message = (Collection, Event<Box<RawValue>>);

/// A live copy of what a [`Scope`] covers.
pub struct Mirror {
    api: Api,
    scope: Scope,
    feeds: BTreeMap<Collection, Feed>,
    tasks: JoinSet<()>,
    channel: (mpsc::Sender<Message>, mpsc::Receiver<Message>),
}

struct Feed {
    task: AbortHandle,
    objects: BTreeMap<Key, Object>,
    /// `None` while it is being listed.
    health: Option<Result<(), ApiError>>,
}

#[derive(Default, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(default)]
struct Key {
    namespace: Str,
    name: Str,
}

#[derive(Deserialize)]
struct Keyed {
    metadata: Key,
}

impl Mirror {
    /// Nothing is watched until [`Self::next`] is called.
    pub fn new(api: Api, scope: Scope) -> Self {
        Self {
            api,
            scope,
            feeds: BTreeMap::new(),
            tasks: JoinSet::new(),
            channel: mpsc::channel(256),
        }
    }

    /// Waits about a second, then adds the cluster's objects to a new builder. After an error the
    /// watches keep trying, and it may be called again.
    pub async fn next(&mut self, new_builder: impl Fn() -> Builder) -> Result<Builder, ApiError> {
        let mut pace = PACE[usize::from(self.feeds.is_empty())];
        loop {
            let deadline = Instant::now() + std::mem::replace(&mut pace, PACE[1]);
            while let Ok(Some((collection, event))) =
                timeout_at(deadline, self.channel.1.recv()).await
            {
                self.apply(&collection, event)?;
            }
            if self.feeds.values().any(|feed| feed.health.is_none()) {
                continue;
            }
            let mut builder = new_builder();
            for (collection, feed) in &self.feeds {
                match &feed.health {
                    Some(Err(error)) => {
                        self.scope
                            .note_failure(&mut builder, collection.kind, error.clone())?
                    }
                    _ => feed
                        .objects
                        .values()
                        .for_each(|object| builder.add(object.clone())),
                }
            }
            if !self.watch(self.scope.collections(builder.peek())) {
                return Ok(builder);
            }
        }
    }

    /// Starts and stops watches. True if any started.
    fn watch(&mut self, mut wanted: BTreeSet<Collection>) -> bool {
        for (_, feed) in self
            .feeds
            .extract_if(.., |collection, _| !wanted.remove(collection))
        {
            feed.task.abort();
        }
        while self.tasks.try_join_next().is_some() {}
        for collection in &wanted {
            let tag = collection.clone();
            let watch =
                self.api
                    .clone()
                    .watch(collection.clone(), self.channel.0.clone(), move |event| {
                        (tag.clone(), event)
                    });
            let feed = Feed {
                task: self.tasks.spawn(watch),
                objects: BTreeMap::new(),
                health: None,
            };
            self.feeds.insert(collection.clone(), feed);
        }
        !wanted.is_empty()
    }

    fn apply(
        &mut self,
        collection: &Collection,
        event: Event<Box<RawValue>>,
    ) -> Result<(), ApiError> {
        let Some(feed) = self.feeds.get_mut(collection) else {
            return Ok(());
        };
        let key =
            |raw: &RawValue| serde_json::from_str::<Keyed>(raw.get()).map(|keyed| keyed.metadata);
        match event {
            Event::Applied(raw) => drop(feed.objects.insert(key(&raw)?, collection.decode(&raw)?)),
            Event::Deleted(raw) => drop(feed.objects.remove(&key(&raw)?)),
            Event::Listing => (feed.objects, feed.health) = (BTreeMap::new(), None),
            Event::Interrupted => feed.health = None,
            Event::Absent => (feed.objects, feed.health) = (BTreeMap::new(), Some(Ok(()))),
            Event::Synced => feed.health = Some(Ok(())),
            Event::Resumed => {}
            Event::Failed(error) => feed.health = Some(Err(error)),
        }
        Ok(())
    }
}
