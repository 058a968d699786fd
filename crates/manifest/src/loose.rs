//! Finds tolerations and taints in places that no table lists: in a chart's values, in any custom
//! resource, in a JSON patch, and in YAML that is written inside a string.

use std::{collections::HashSet, ptr};

use taintgate_model::{Str, object::group, taint::Effect, text::resembles};

use crate::{
    embedded::maps_in,
    manifest::Manifest,
    placeholder::without_actions,
    pools::{Declared, Role, Spelling},
    templates,
    tree::{Tree, Value},
};

/// How many strings deep YAML is looked for.
const MAX_EMBEDDING: usize = 3;
/// In these API groups `tolerations` are patterns to match, or have effects of their own.
const OTHER_MEANING: [&str; 2] = [
    "constraints.gatekeeper.sh",
    "cluster.open-cluster-management.io",
];

/// The lists of one object that [`Manifest::pod_specs`] and [`Manifest::declared`] do not give.
#[derive(Debug, Default)]
pub struct Loose {
    /// Each list of tolerations, less the items that are none.
    pub tolerations: Vec<Tree>,
    taints: Vec<Tree>,
}

#[derive(Clone, Copy, PartialEq)]
enum Holds {
    Tolerations,
    Taints,
}

struct Search {
    found: Loose,
    /// The lists of the object's pod specs.
    known: HashSet<*const Tree>,
    /// Keys that are not entered.
    skipped: &'static [&'static str],
}

impl Loose {
    /// Searches the object, unless it is of a kind whose fields are all known.
    pub fn of(manifest: &Manifest) -> Self {
        let own_group = group(manifest.type_meta().0.unwrap_or_default());
        if matches!(manifest.kind(), Ok(Some(_)))
            || templates::is_understood(&manifest.header)
            || OTHER_MEANING.contains(&own_group)
        {
            return Self::default();
        }
        let specs = manifest.pod_specs().into_iter();
        let mut search = Search {
            found: Self::default(),
            known: (specs.filter_map(|spec| spec.get("tolerations")))
                .map(ptr::from_ref)
                .collect(),
            skipped: match own_group {
                "kyverno.io" => &["metadata", "status", "description", "validate"],
                _ => &["metadata", "status", "description"],
            },
        };
        search.visit("", manifest.tree(), 0);
        // A cloud's output and a Terraform plan repeat their pools' taints elsewhere.
        if !search.found.taints.is_empty() && !manifest.declared().is_empty() {
            search.found.taints.clear();
        }
        search.found
    }

    /// Each list of taints, as a pool without a name. What reads the list is not known, so any one
    /// spelling of effects will do, and an entry without an effect may be just a key.
    pub fn taints(&self) -> impl Iterator<Item = Declared<'_>> {
        self.taints.iter().filter_map(|tree| {
            let readings =
                [Spelling::Kubernetes, Spelling::Upper, Spelling::Kebab].map(|spelling| {
                    let mut entries = spelling.entries(tree, Role::Plain);
                    entries.retain(|entry| {
                        !entry.taint.effect.as_str().is_empty() && !entry.taint.key.is_empty()
                    });
                    Declared {
                        name: Str::default(),
                        tree,
                        spelling,
                        entries,
                        pool: None,
                    }
                });
            readings.into_iter().min_by_key(|declared| {
                let effects = declared.entries.iter().map(|entry| &entry.taint.effect);
                effects
                    .filter(|own| matches!(own, Effect::Other(_)))
                    .count()
            })
        })
    }
}

impl Holds {
    /// What a key such as `tolerations`, `extraTolerations` or `node_taints` is for.
    fn of(name: &str) -> Option<Self> {
        const FILTERS: [&str; 7] = [
            "allow", "deny", "denied", "forbid", "ignore", "exclude", "include",
        ];
        let name = name.to_ascii_lowercase();
        let holds = match name.as_str() {
            own if own.ends_with("tolerations") => Self::Tolerations,
            own if own.ends_with("taints") || own == "node-taint" => Self::Taints,
            _ => return None,
        };
        (!FILTERS.iter().any(|word| name.contains(word))).then_some(holds)
    }
}

impl Search {
    fn visit(&mut self, name: &str, tree: &Tree, level: usize) {
        if self.skipped.contains(&name) || self.known.contains(&ptr::from_ref(tree)) {
            return;
        }
        match (&tree.value, Holds::of(name)) {
            (Value::List(items), Some(holds)) => self.keep(holds, tree, items.clone()),
            // Talos writes `key: value:Effect`.
            (Value::Map(_), _) if name == "nodeTaints" => {
                let has_effect = |own: &Tree| own.scalar().is_some_and(|text| text.contains(':'));
                if tree.entries().all(|(_, own)| has_effect(own)) {
                    self.found.taints.push(tree.clone());
                }
            }
            (Value::String(text), holds) if level < MAX_EMBEDDING => {
                self.visit_text(name, holds, tree, text, level)
            }
            _ => match patched_list(tree) {
                Some((holds, value, items)) => self.keep(holds, value, items),
                None => (tree.children()).for_each(|(name, own)| self.visit(name, own, level)),
            },
        }
    }

    fn visit_text(
        &mut self,
        name: &str,
        holds: Option<Holds>,
        tree: &Tree,
        text: &str,
        level: usize,
    ) {
        let words = ["olerations", "taints", "Taints"];
        if !text.contains(':') || holds.is_none() && !words.iter().any(|word| text.contains(word)) {
            return;
        }
        // An ApplicationSet's values are a Go template.
        let plain = (name == "values").then(|| without_actions(text)).flatten();
        let maps = maps_in(tree, plain.as_deref().unwrap_or(text));
        match holds {
            Some(holds) => self.keep(holds, tree, maps),
            None => maps.iter().for_each(|map| self.visit("", map, level + 1)),
        }
    }

    fn keep(&mut self, holds: Holds, list: &Tree, mut items: Vec<Tree>) {
        let is_field = |name: &str| {
            (["key", "operator", "effect", "tolerationSeconds"].iter())
                .any(|own| resembles(own, name))
        };
        items.retain(|item| {
            holds == Holds::Taints || item.entries().any(|(name, _)| is_field(name))
        });
        let lists = match holds {
            Holds::Tolerations => &mut self.found.tolerations,
            Holds::Taints => &mut self.found.taints,
        };
        lists.push(Tree {
            value: Value::List(items),
            ..*list
        });
    }
}

/// What a JSON patch's operation writes into a list of tolerations or taints.
fn patched_list(operation: &Tree) -> Option<(Holds, &Tree, Vec<Tree>)> {
    (operation.get("op")?.scalar()).filter(|op| ["add", "replace"].contains(op))?;
    let (path, value) = (operation.get("path")?.scalar()?, operation.get("value")?);
    let (parent, last) = path.rsplit_once('/')?;
    match last == "-" || last.parse::<usize>().is_ok() {
        true => Some((
            Holds::of(parent.rsplit('/').next()?)?,
            value,
            vec![value.clone()],
        )),
        false => Some((Holds::of(last)?, value, value.items().to_vec())),
    }
}
