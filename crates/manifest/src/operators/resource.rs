//! A custom resource, and the pod specs in it.

use serde::Deserialize;
use taintgate_model::object::CustomKind;

use crate::{
    problem::Problem,
    tree::{Tree, Value},
};

pub(crate) struct CustomResource<'t> {
    pub(crate) kind: &'static CustomKind,
    pub(crate) root: &'t Tree,
    /// In the order of its row's paths.
    pub(crate) specs: Vec<SpecAt<'t>>,
}

impl CustomResource<'_> {
    pub(super) fn name(&self) -> &str {
        let name = self.root.text("metadata.name");
        name.or(self.root.text("metadata.generateName"))
            .unwrap_or_default()
    }

    pub(super) fn annotation(&self, key: &str) -> Option<&str> {
        self.root
            .at_path("metadata.annotations")?
            .get(key)?
            .scalar()
    }

    /// Whether it comes from an API server.
    pub(super) fn is_stored(&self) -> bool {
        self.root.text("metadata.resourceVersion").is_some()
    }
}

/// A pod spec, and the way to it.
#[derive(Clone)]
pub(crate) struct SpecAt<'t> {
    /// Such as `spec.workerGroupSpecs[1].template.spec`.
    pub(super) path: String,
    pub(crate) tree: &'t Tree,
    /// From the root down.
    parents: Vec<&'t Tree>,
}

impl<'t> SpecAt<'t> {
    /// Those at a path, as [`Tree::select`] takes it.
    pub(crate) fn all(root: &'t Tree, path: &str) -> Vec<Self> {
        let start = Self {
            path: String::new(),
            tree: root,
            parents: Vec::new(),
        };
        path.split('.').fold(vec![start], |found, step| {
            found.iter().flat_map(|own| own.step(step)).collect()
        })
    }

    fn step(&self, step: &str) -> Vec<Self> {
        let below = |name: &str, tree| Self {
            path: format!(
                "{}{}{name}",
                self.path,
                if self.parents.is_empty() { "" } else { "." }
            ),
            tree,
            parents: [&self.parents[..], &[self.tree]].concat(),
        };
        match step.strip_suffix("[]") {
            Some(name) => (self.tree.select(step).into_iter().enumerate())
                .map(|(index, tree)| below(&format!("{name}[{index}]"), tree))
                .collect(),
            None => (self
                .tree
                .entries()
                .filter(|(name, _)| step == "*" || step == *name))
            .map(|(name, tree)| below(name, tree))
            .collect(),
        }
    }

    /// The map so many steps above: 1 for its pod template.
    pub(super) fn up(&self, steps: usize) -> &'t Tree {
        let above = self.parents.iter().rev().nth(steps - 1);
        above.copied().unwrap_or(self.tree)
    }
}

impl Tree {
    /// The first value at a path, unless it is null.
    pub(super) fn at_path(&self, path: &str) -> Option<&Tree> {
        self.select(path)
            .into_iter()
            .find(|own| own.value != Value::Null)
    }

    pub(super) fn is_true(&self, path: &str) -> bool {
        matches!(
            self.at_path(path),
            Some(Tree {
                value: Value::Bool(true, _),
                ..
            })
        )
    }

    pub(super) fn decode<'t, T: Deserialize<'t>>(
        &'t self,
        path: &str,
    ) -> Result<Option<T>, Problem> {
        self.at_path(path).map(T::deserialize).transpose()
    }

    /// A count of pods, of which a negative one is 0.
    pub(super) fn count(&self, path: &str) -> Result<Option<usize>, Problem> {
        Ok(self
            .decode::<i32>(path)?
            .map(|own| usize::try_from(own).unwrap_or(0)))
    }

    /// A new map in this value's place, of those entries that have a value.
    pub(super) fn map_of<'a>(
        &self,
        entries: impl IntoIterator<Item = (&'a str, Option<&'a Tree>)>,
    ) -> Tree {
        let entries = entries
            .into_iter()
            .filter_map(|(key, value)| Some((key.into(), value?.clone())));
        Tree::new(Value::map(entries.collect()), self.at)
    }
}
