//! Turns a watch's events into changes to its objects, wherever those are kept.

use std::collections::HashSet;

use taintgate_model::{StoreChange, Str, Watched};

use crate::{error::ApiError, watch::WatchEvent};

/// What one watch has reported, apart from the objects themselves.
#[derive(Debug, Default)]
pub struct WatchStore {
    /// `None` while changes are being missed for a routine reason, as during a list.
    pub health: Option<Result<(), ApiError>>,
    /// Whether it has ever been complete.
    pub has_synced: bool,
    /// Whether the cluster lacks the resource.
    pub absent: bool,
    /// The keys that a list under way has mentioned.
    listed: Option<HashSet<Str>>,
}

impl WatchStore {
    /// Takes in an event, and returns what it does to the objects.
    pub fn advance<T: Watched>(&mut self, event: WatchEvent<T>) -> Option<StoreChange<T>> {
        match event {
            WatchEvent::Applied(object) => {
                if let Some(listed) = &mut self.listed {
                    listed.insert(object.key().clone());
                }
                return Some(StoreChange::Put(object));
            }
            WatchEvent::Deleted(object) => return Some(StoreChange::Remove(object)),
            WatchEvent::Synced | WatchEvent::Absent => {
                self.absent = matches!(event, WatchEvent::Absent);
                (self.health, self.has_synced) = (Some(Ok(())), true);
                let listed = self.listed.take();
                return if self.absent {
                    Some(HashSet::new())
                } else {
                    listed
                }
                .map(StoreChange::Retain);
            }
            WatchEvent::Listing => {
                self.listed = Some(HashSet::new());
                // A failure stands until the watch is open again, so that it does not flicker.
                self.health.take_if(|health| health.is_ok());
            }
            WatchEvent::Resumed => {}
            WatchEvent::Interrupted => self.health = None,
            WatchEvent::Failed(error) => self.health = Some(Err(error)),
        }
        None
    }
}
