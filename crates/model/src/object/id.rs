//! What tells one object from all others.

use std::fmt;

use crate::{Str, object::kind::Kind};

/// An object's kind, namespace and name. Displays as `Deployment shop/web`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ObjectId {
    /// Every pool counts as a NodePool, whatever declares it.
    pub kind: Kind,
    /// Empty if it has none, or names none.
    pub namespace: Str,
    /// Its name.
    pub name: Str,
}

impl ObjectId {
    /// The same, in `namespace` if it needs one and names none.
    pub fn or_in(mut self, namespace: &Str) -> Self {
        if !self.kind.is_namespaced() {
            self.namespace = Str::default();
        } else if self.namespace.is_empty() {
            self.namespace = namespace.clone();
        }
        self
    }
}

impl fmt::Display for ObjectId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = if self.kind == Kind::NodePool {
            "node pool"
        } else {
            self.kind.name()
        };
        let slash = if self.namespace.is_empty() { "" } else { "/" };
        write!(f, "{kind} {}{slash}{}", self.namespace, self.name)
    }
}
