//! Amounts of resources, as nodes offer and pods request them.

use std::fmt;

use serde::{
    Deserialize, Deserializer,
    de::{MapAccess, Visitor},
};

use crate::{Str, quantity::Quantity};

/// A `ResourceList`. There are seldom more than a handful, so it is a plain list, by name.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Resources(Vec<(Str, Quantity)>);

impl Resources {
    /// The amount of one resource.
    pub fn get(&self, name: &str) -> Option<Quantity> {
        self.iter()
            .find(|(own, _)| *own == name)
            .map(|(_, amount)| amount)
    }

    /// Names and amounts.
    pub fn iter(&self) -> impl Iterator<Item = (&Str, Quantity)> {
        self.0.iter().map(|(name, amount)| (name, *amount))
    }

    /// Whether nothing is listed.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Takes in `amount`, and where the resource is already listed lets `combine` have both.
    pub fn put(
        &mut self,
        name: &Str,
        amount: Quantity,
        combine: fn(Quantity, Quantity) -> Quantity,
    ) {
        match self.0.binary_search_by(|(own, _)| own.cmp(name)) {
            Ok(at) => self.0[at].1 = combine(self.0[at].1, amount),
            Err(at) => self.0.insert(at, (name.clone(), amount)),
        }
    }

    /// [`Self::put`] for each of `other`.
    pub fn merge(&mut self, other: &Self, combine: fn(Quantity, Quantity) -> Quantity) {
        other
            .iter()
            .for_each(|(name, amount)| self.put(name, amount, combine));
    }
}

impl<'de> Deserialize<'de> for Resources {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct List;
        impl<'de> Visitor<'de> for List {
            type Value = Resources;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a map of resource names to quantities")
            }
            fn visit_unit<E>(self) -> Result<Resources, E> {
                Ok(Resources::default())
            }
            fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Resources, A::Error> {
                let mut resources = Resources::default();
                while let Some((name, amount)) = map.next_entry()? {
                    resources.put(&name, amount, |_, last| last);
                }
                resources.0.shrink_to_fit();
                Ok(resources)
            }
        }
        deserializer.deserialize_any(List)
    }
}
