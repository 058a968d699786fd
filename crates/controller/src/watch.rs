//! One watch as the cache sees it.

use std::fmt;

use taintgate_cluster::{Collection, WatchEvent, WatchStore};
use taintgate_gate::{Health, Source};
use taintgate_model::{StoreChange, Watched, object::Kind, time::Timestamp};
use tracing::{error, info};

use crate::logging::{DEFAULT, KRT};

/// Something that is watched.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Watch {
    Nodes,
    Gates,
    Source(Source),
}

impl Watch {
    pub(crate) fn source(&self) -> Option<&Source> {
        match self {
            Self::Source(source) => Some(source),
            Self::Nodes | Self::Gates => None,
        }
    }

    pub(crate) fn collection(&self) -> Collection {
        match self {
            Self::Nodes => Collection::all(Kind::Node),
            Self::Gates => Collection::all(Kind::TaintGate),
            Self::Source(source) => Collection::of(source),
        }
    }
}

impl fmt::Display for Watch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Nodes => f.write_str("nodes"),
            Self::Gates => f.write_str("TaintGates"),
            Self::Source(source) => source.fmt(f),
        }
    }
}

#[derive(Debug, Default)]
pub(crate) struct WatchStatus {
    pub(crate) store: WatchStore,
    /// The store's, in the words that a decision reports.
    pub(crate) health: Health,
    pub(crate) failures: u64,
    /// When it last heard from the server while synced; until then, its first event.
    pub(crate) heard: Option<Timestamp>,
}

impl WatchStatus {
    /// [`WatchStore::advance`], logging what is new.
    pub(crate) fn advance<T: Watched>(
        &mut self,
        watch: &Watch,
        event: WatchEvent<T>,
    ) -> Option<StoreChange<T>> {
        self.failures += u64::from(matches!(event, WatchEvent::Failed(_)));
        let was_absent = self.store.absent;
        let change = self.store.advance(event);
        let health = match &self.store.health {
            None => Health::Syncing,
            Some(Ok(())) if self.store.absent && *watch != Watch::Gates => Health::DRA_NOT_SERVED,
            Some(Ok(())) => Health::Synced,
            Some(Err(error)) => {
                let rights = format!("list and watch on {}", watch.collection().kind.resource());
                Health::Failed(error.with_advice(&rights).into())
            }
        };
        match &health {
            Health::Synced if self.store.absent && !was_absent => {
                info!(target: DEFAULT, "no TaintGate CRD is installed; to use stored gates, run `taintgate crd | kubectl apply -f -`");
            }
            same if *same == self.health => {}
            Health::Synced if !self.store.absent => info!(target: KRT, "watching {watch}"),
            Health::Failed(reason) => {
                error!(target: KRT, "cannot watch {watch}, and will keep trying: {reason}")
            }
            Health::Synced | Health::Syncing => {}
        }
        self.health = health;
        change
    }
}
