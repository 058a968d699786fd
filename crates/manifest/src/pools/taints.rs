//! A pool's taints, in each way that they are written.

use taintgate_model::taint::{Effect, Taint};

use crate::{
    problem::Position,
    tree::{Tree, Value},
};

/// How a format writes effects.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Spelling {
    /// `NoSchedule`
    Kubernetes,
    /// `NO_SCHEDULE`
    Upper,
    /// `no-schedule`
    Kebab,
}

/// What the provisioner does about a taint once the node has joined.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    /// Nothing: the node registers with it, and that is all.
    Plain,
    /// It expects something else to lift it.
    Startup,
    /// It counts on the taint staying, or puts it back.
    Permanent,
    /// GKE has one kind, which its autoscaler takes for permanent unless the key says otherwise.
    Gke,
}

/// One taint, as it is written.
pub struct Entry<'t> {
    /// With an effect that is misspelt for its format as [`Effect::Other`].
    pub taint: Taint,
    /// What its provisioner does about it.
    pub role: Role,
    /// Where the list that it is in starts.
    pub list: Position,
    /// A map of key, value and effect; or text that holds them.
    pub tree: &'t Tree,
}

impl Spelling {
    const EFFECTS: [Effect; 3] = [
        Effect::NoSchedule,
        Effect::PreferNoSchedule,
        Effect::NoExecute,
    ];

    /// NoSchedule, PreferNoSchedule and NoExecute, as the format writes them.
    pub fn names(self) -> [&'static str; 3] {
        match self {
            Self::Kubernetes => ["NoSchedule", "PreferNoSchedule", "NoExecute"],
            Self::Upper => ["NO_SCHEDULE", "PREFER_NO_SCHEDULE", "NO_EXECUTE"],
            Self::Kebab => ["no-schedule", "prefer-no-schedule", "no-execute"],
        }
    }

    fn read(self, text: &str) -> Effect {
        let found = self
            .names()
            .into_iter()
            .zip(Self::EFFECTS)
            .find(|(name, _)| *name == text);
        found.map_or_else(|| Effect::Other(text.into()), |(_, effect)| effect)
    }

    /// This format's name for an effect that is written in another's way.
    pub fn correct(self, text: &str) -> Option<&'static str> {
        let bare = |text: &str| text.replace(['_', '-'], "").to_lowercase();
        self.names()
            .into_iter()
            .find(|name| bare(name) == bare(text))
    }

    /// Takes a list of maps, a list of `key=value:Effect`, those with commas, or eksctl's map.
    pub(crate) fn entries<'t>(self, list: &'t Tree, role: Role) -> Vec<Entry<'t>> {
        let entry = |tree, key: &str, value: &str, effect: &str, role| Entry {
            taint: Taint::new(key, value, self.read(effect)),
            role,
            tree,
            list: list.at,
        };
        let of_item = |item: &'t Tree| -> Vec<Entry<'t>> {
            let Some(text) = item.scalar() else {
                let field = |name| item.text(name).unwrap_or_default();
                let role = if field("propagation") == "OnInitialization" {
                    Role::Startup
                } else {
                    role
                };
                return vec![entry(
                    item,
                    field("key"),
                    field("value"),
                    field("effect"),
                    role,
                )];
            };
            let of_spec = |spec: &str| {
                let (pair, effect) = spec.rsplit_once(':').unwrap_or((spec, ""));
                let (key, value) = pair.split_once('=').unwrap_or((pair, ""));
                entry(item, key, value, effect, role)
            };
            text.split(',')
                .map(str::trim)
                .filter(|spec| !spec.is_empty())
                .map(of_spec)
                .collect()
        };
        match &list.value {
            Value::Null => Vec::new(),
            Value::List(items) => items.iter().flat_map(of_item).collect(),
            Value::Map(pairs) => (pairs.iter())
                .filter_map(|(key, rest)| {
                    let (value, effect) = rest
                        .scalar()
                        .map(|text| text.split_once(':').unwrap_or(("", text)))?;
                    Some(entry(rest, key, value, effect, role))
                })
                .collect(),
            _ => of_item(list),
        }
    }
}
