//! What a watch does to a collection of objects, wherever that is kept.

use std::collections::{BTreeMap, HashSet};

use crate::{
    Str,
    object::{
        agent::Agent, csi_node::CsiNode, daemon_set::DaemonSet, node::Node, slice_count::NodeSlice,
        taint_gate::TaintGate,
    },
};

/// An object that a watch can report.
pub trait Watched {
    /// What tells it from the others of its collection.
    fn key(&self) -> &Str;
}

/// One change to a collection.
#[derive(Debug)]
pub enum StoreChange<T> {
    /// The object was listed, added or changed.
    Put(T),
    /// The object was deleted.
    Remove(T),
    /// A list reports no deletions, so at its end only these keys stay.
    Retain(HashSet<Str>),
}

/// The keys whose objects a change may have altered.
#[derive(Debug, PartialEq)]
pub enum Touched {
    /// None.
    Nothing,
    /// This one.
    One(Str),
    /// Any.
    All,
}

impl<T: Watched> StoreChange<T> {
    /// Applies the change to objects that are kept by their keys.
    pub fn apply<Kept: From<T>>(self, objects: &mut BTreeMap<Str, Kept>) -> Touched {
        match self {
            Self::Put(object) => {
                let key = object.key().clone();
                objects.insert(key.clone(), object.into());
                Touched::One(key)
            }
            Self::Remove(object) => {
                objects.remove(object.key());
                Touched::One(object.key().clone())
            }
            Self::Retain(listed) => {
                objects.retain(|key, _| listed.contains(key));
                Touched::All
            }
        }
    }
}

impl<T: Watched> Watched for Box<T> {
    fn key(&self) -> &Str {
        T::key(self)
    }
}

impl Watched for Node {
    fn key(&self) -> &Str {
        &self.name
    }
}

impl Watched for Agent {
    fn key(&self) -> &Str {
        &self.uid
    }
}

impl Watched for DaemonSet {
    fn key(&self) -> &Str {
        &self.id
    }
}

impl Watched for CsiNode {
    fn key(&self) -> &Str {
        &self.name
    }
}

impl Watched for NodeSlice {
    fn key(&self) -> &Str {
        &self.count.key
    }
}

impl Watched for TaintGate {
    fn key(&self) -> &Str {
        &self.name
    }
}
