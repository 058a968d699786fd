//! A sorted map of strings in two allocations, since labels are most of what is kept of a node.

use std::{collections::BTreeMap, fmt};

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::Str;

/// The labels of an object.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Labels {
    text: Box<str>,
    /// For each label, where in `text` its key starts, its value starts and its value ends.
    /// No object comes near 4 GiB.
    bounds: Box<[[u32; 3]]>,
}

impl Labels {
    /// The value of `key`.
    pub fn get(&self, key: &str) -> Option<&str> {
        let found = self.bounds.binary_search_by(|b| self.pair(b).0.cmp(key));
        Some(self.pair(&self.bounds[found.ok()?]).1)
    }

    /// Keys and values, by key.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.bounds.iter().map(|bounds| self.pair(bounds))
    }

    /// Whether there are no labels.
    pub fn is_empty(&self) -> bool {
        self.bounds.is_empty()
    }

    fn pair(&self, bounds: &[u32; 3]) -> (&str, &str) {
        let [key, value, end] = bounds.map(|at| at as usize);
        (&self.text[key..value], &self.text[value..end])
    }
}

impl<K: AsRef<str> + Ord, V: AsRef<str>> FromIterator<(K, V)> for Labels {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(pairs: I) -> Self {
        let sorted: BTreeMap<K, V> = pairs.into_iter().collect();
        let length = |(key, value): (&K, &V)| key.as_ref().len() + value.as_ref().len();
        let mut text = String::with_capacity(sorted.iter().map(length).sum());
        let bounds = (sorted.iter())
            .map(|(key, value)| {
                let start = text.len();
                text.extend([key.as_ref(), value.as_ref()]);
                [start, start + key.as_ref().len(), text.len()].map(|at| at as u32)
            })
            .collect();
        let text = text.into();
        Self { text, bounds }
    }
}

impl<'de> Deserialize<'de> for Labels {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        // Go reads null as an empty map, and as an empty string.
        let map = Option::<BTreeMap<Str, Option<Str>>>::deserialize(deserializer)?;
        let pairs = map.into_iter().flatten();
        Ok(pairs.map(|(k, v)| (k, v.unwrap_or_default())).collect())
    }
}

impl Serialize for Labels {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.iter())
    }
}

impl fmt::Debug for Labels {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.iter()).finish()
    }
}
