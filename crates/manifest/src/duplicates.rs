//! Notices objects that are given more than once.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::{HashSet, fast::RandomState};
use indexmap::{IndexMap, map::Entry};
use taintgate_model::{Str, object::ObjectId, text::some_among};

use crate::{input::Inputs, manifest::Shape, problem::Position};

/// A file's index, and a place in it.
type Place = (usize, Position);

/// Where each object has been seen.
#[derive(Debug)]
pub struct Duplicates {
    default_namespace: Str,
    /// This kind of map keeps each hash, and so grows without reading every name again.
    first: IndexMap<ObjectId, Place, RandomState>,
    /// Every place of each object that has several.
    repeated: BTreeMap<ObjectId, Vec<Place>>,
    bases: HashSet<ObjectId>,
    /// The places of those that are taken for patches.
    patches: BTreeSet<Place>,
}

impl Duplicates {
    /// Objects that name no namespace are in `default_namespace`.
    pub fn new(default_namespace: &str) -> Self {
        Self {
            default_namespace: default_namespace.into(),
            first: IndexMap::default(),
            repeated: BTreeMap::new(),
            bases: HashSet::default(),
            patches: BTreeSet::new(),
        }
    }

    /// Takes note of an object.
    pub fn see(&mut self, id: ObjectId, file: usize, at: Position) {
        // Only a `generateName` ends in a dash, and two objects with the same one are two objects.
        if id.name.is_empty() || id.name.ends_with('-') {
            return;
        }
        match self.first.entry(id.or_in(&self.default_namespace)) {
            Entry::Vacant(entry) => drop(entry.insert((file, at))),
            Entry::Occupied(entry) => {
                let places = self.repeated.entry(entry.key().clone());
                places
                    .or_insert_with(|| vec![*entry.get()])
                    .push((file, at));
            }
        }
    }

    /// [`Self::see`], and whether the object counts. A part of a workload does not replace the whole.
    pub fn admit(&mut self, id: ObjectId, file: usize, at: Position, shape: Shape) -> bool {
        let id = id.or_in(&self.default_namespace);
        let workload = (shape != Shape::Other).then(|| id.clone());
        self.see(id, file, at);
        match workload {
            Some(id) if shape == Shape::Whole => drop(self.bases.insert(id)),
            Some(id) if self.bases.contains(&id) && self.repeated.contains_key(&id) => {
                self.patches.insert((file, at));
                return false;
            }
            _ => {}
        }
        true
    }

    /// Whether the object has been seen more than once.
    pub fn is_repeated(&self, id: ObjectId) -> bool {
        self.repeated
            .contains_key(&id.or_in(&self.default_namespace))
    }

    /// One warning for each such object. `instead` may say what becomes of it, if not that the last counts.
    pub fn warnings(
        &self,
        inputs: &Inputs,
        instead: impl Fn(&ObjectId) -> Option<&'static str>,
    ) -> Vec<String> {
        let warnings = self.repeated.iter().map(|(id, places)| {
            let name =
                |(file, at): &Place| format!("{}:{}:{}", inputs.name(*file), at.line, at.column);
            let times = if places.len() == 2 {
                "twice".into()
            } else {
                format!("{} times", places.len())
            };
            let last = places.iter().rfind(|place| !self.patches.contains(place));
            let mut outcome = format!(
                "only the one at {} counts",
                last.map(name).unwrap_or_default()
            );
            if last != places.last() {
                outcome +=
                    ", since what follows it lacks required fields, as a Kustomize patch does";
            }
            let outcome = instead(id).map_or(outcome, String::from);
            format!(
                "{id} is given {times}, at {}; {outcome}",
                some_among(places.iter().map(name), places.len())
            )
        });
        warnings.collect()
    }
}
