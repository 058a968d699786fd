//! One watch as the cache sees it: its health, and the sweep that ends a list.

use std::{collections::HashSet, fmt, mem};

use taintgate_cluster::{Collection, Event};
use taintgate_core::{
    Str,
    decision::{Health, Source},
    object::Kind,
    time::Timestamp,
};
use tracing::{error, info};

use crate::logging::{DEFAULT, KRT};

/// Something that is watched.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Feed {
    Nodes,
    Gates,
    Source(Source),
}

impl Feed {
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

impl fmt::Display for Feed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Nodes => f.write_str("nodes"),
            Self::Gates => f.write_str("TaintGates"),
            Self::Source(source) => source.fmt(f),
        }
    }
}

#[derive(Debug, Default)]
pub(crate) struct FeedState {
    pub(crate) health: Health,
    pub(crate) has_synced: bool,
    /// Whether the cluster lacks the resource.
    pub(crate) absent: bool,
    pub(crate) failures: u64,
    /// When it last heard from the server while synced; until then, its first event.
    pub(crate) heard: Option<Timestamp>,
    /// The keys that a list under way has mentioned.
    listed: Option<HashSet<Str>>,
}

/// What an event does to the objects.
pub(crate) enum Step<T> {
    Put(T),
    Remove(T),
    /// A list reports no deletions, so at its end only these keys stay.
    Keep(HashSet<Str>),
}

impl FeedState {
    pub(crate) fn advance<T>(
        &mut self,
        feed: &Feed,
        event: Event<T>,
        key: fn(&T) -> &Str,
    ) -> Option<Step<T>> {
        match event {
            Event::Applied(object) => {
                if let Some(listed) = &mut self.listed {
                    listed.insert(key(&object).clone());
                }
                return Some(Step::Put(object));
            }
            Event::Deleted(object) => return Some(Step::Remove(object)),
            Event::Synced => {
                self.absent = false;
                if mem::replace(&mut self.health, Health::Synced) != Health::Synced {
                    info!(target: KRT, "watching {feed}");
                }
                self.has_synced = true;
                return self.listed.take().map(Step::Keep);
            }
            Event::Absent => {
                if !mem::replace(&mut self.absent, true) {
                    info!(target: DEFAULT, "no TaintGate CRD is installed; to use stored gates, run `taintgate crd | kubectl apply -f -`");
                }
                (self.health, self.has_synced, self.listed) = (Health::Synced, true, None);
                return Some(Step::Keep(HashSet::new()));
            }
            Event::Listing => {
                self.listed = Some(HashSet::new());
                // A failure stands until the watch is open again, so that it does not flicker.
                if self.health == Health::Synced {
                    self.health = Health::Syncing;
                }
            }
            Event::Resumed => {}
            Event::Interrupted => self.health = Health::Syncing,
            Event::Failed(error) => {
                self.failures += 1;
                let rights = format!("list and watch on {}", feed.collection().kind.resource());
                let reason = Str::from(error.with_advice(&rights));
                if self.health != Health::Failed(reason.clone()) {
                    error!(target: KRT, "cannot watch {feed}, and will keep trying: {reason}");
                    self.health = Health::Failed(reason);
                }
            }
        }
        None
    }
}
