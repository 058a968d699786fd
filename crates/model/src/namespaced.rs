//! Objects by namespace and name.

use std::collections::BTreeMap;

use crate::Str;

/// The objects of one namespaced kind.
#[derive(Clone, Debug)]
pub struct Namespaced<T>(BTreeMap<Str, BTreeMap<Str, T>>);

impl<T> Default for Namespaced<T> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<T> Namespaced<T> {
    /// The object of this name.
    pub fn get(&self, namespace: &str, name: &str) -> Option<&T> {
        self.0.get(namespace)?.get(name)
    }

    /// The same, to be changed.
    pub fn get_mut(&mut self, namespace: &str, name: &str) -> Option<&mut T> {
        self.0.get_mut(namespace)?.get_mut(name)
    }

    /// Those of one namespace, by name.
    pub fn within<'a>(
        &'a self,
        namespace: &str,
    ) -> impl Iterator<Item = &'a T> + Clone + use<'a, T> {
        self.0.get(namespace).into_iter().flat_map(BTreeMap::values)
    }

    /// All of them.
    pub fn iter(&self) -> impl Iterator<Item = &T> {
        self.0.values().flat_map(BTreeMap::values)
    }

    /// Takes one out, if it is there.
    pub fn remove(&mut self, namespace: &str, name: &str) {
        self.0.get_mut(namespace).map(|within| within.remove(name));
    }

    /// Adds one, in place of any that has its name.
    pub fn insert(&mut self, namespace: Str, name: Str, object: T) {
        self.0.entry(namespace).or_default().insert(name, object);
    }
}
