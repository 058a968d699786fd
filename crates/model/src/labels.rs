//! A sorted map of strings, whose keys are apart so that like objects can share them.

use std::{collections::BTreeMap, fmt, sync::Arc};

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::{Str, de::or_default, interner::Interner};

/// The labels of an object.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Labels {
    keys: Arc<[Str]>,
    values: Box<[Str]>,
}

/// One copy of each set of label keys, and of each long value.
#[derive(Clone, Debug, Default)]
pub struct LabelInterner {
    keys: Interner<[Str]>,
    /// Other texts may be shared here too: a node's name is also the value of one of its labels.
    pub texts: Interner<str>,
}

impl LabelInterner {
    /// Replaces the parts of the labels that came before.
    pub fn share(&mut self, labels: &mut Labels) {
        self.keys.share(&mut labels.keys);
        for value in &mut labels.values {
            self.texts.share_text(value);
        }
    }
}

impl Labels {
    /// The value of `key`.
    pub fn get(&self, key: &str) -> Option<&str> {
        let found = self.keys.binary_search_by(|own| own.as_str().cmp(key));
        Some(&self.values[found.ok()?])
    }

    /// Keys and values, by key.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        let pairs = self.keys.iter().zip(&self.values);
        pairs.map(|(key, value)| (key.as_str(), value.as_str()))
    }

    /// Whether there are no labels.
    pub fn is_empty(&self) -> bool {
        self.keys.is_empty()
    }

    /// Go reads null as an empty string.
    fn of(map: BTreeMap<Str, Option<Str>>) -> Self {
        let mut values = Vec::with_capacity(map.len());
        let keys = map.into_iter().map(|(key, value)| {
            values.push(value.unwrap_or_default());
            key
        });
        Self {
            keys: keys.collect(),
            values: values.into(),
        }
    }
}

impl<K: AsRef<str>, V: AsRef<str>> FromIterator<(K, V)> for Labels {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(pairs: I) -> Self {
        let owned = |(key, value)| (Str::new(key), Some(Str::new(value)));
        Self::of(pairs.into_iter().map(owned).collect())
    }
}

impl<'de> Deserialize<'de> for Labels {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        or_default(deserializer).map(Self::of)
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn labels_are_sorted_and_the_later_of_two_values_counts() {
        let labels = Labels::from_iter([("b", "1"), ("a", "2"), ("b", "3")]);
        assert_eq!(Vec::from_iter(labels.iter()), [("a", "2"), ("b", "3")]);
        assert_eq!((labels.get("b"), labels.get("c")), (Some("3"), None));
    }

    #[test]
    fn like_objects_share_their_keys_and_keep_their_values() {
        let mut interner = LabelInterner::default();
        let [one, two] = ["one", "two"].map(|name| {
            let mut labels = Labels::from_iter([("name", name), ("os", "linux")]);
            interner.share(&mut labels);
            labels
        });
        assert!(Arc::ptr_eq(&one.keys, &two.keys));
        assert_eq!(
            (one.get("name"), two.get("name")),
            (Some("one"), Some("two"))
        );
    }
}
