//! One object as it is written: what the rules of one object look at.

use std::collections::BTreeSet;

use taintgate_manifest::{
    Loose, Manifest, Position, Tree, is_placeholder,
    pools::{Declared, Entry},
};
use taintgate_model::{Str, object::Kind, toleration::Toleration};
use taintgate_scheduler::Admission;

use crate::{
    draft::{Draft, Place},
    ignores::ANNOTATION,
};

/// A value in an object.
#[derive(Clone, Copy)]
pub(crate) struct Span<'t> {
    file: usize,
    pub(crate) root: &'t Tree,
    pub(crate) tree: &'t Tree,
    pub(crate) at: Position,
}

impl<'t> Span<'t> {
    pub(crate) fn to(self, tree: &'t Tree) -> Self {
        Self {
            tree,
            at: tree.at,
            ..self
        }
    }

    /// The value at `path` if there is one, else this place.
    pub(crate) fn or_at(self, path: &str) -> Self {
        self.tree
            .select(path)
            .first()
            .map_or(self, |tree| self.to(tree))
    }

    /// The key under which this value stands.
    pub(crate) fn key(self) -> Self {
        Self {
            at: self.tree.key_at.unwrap_or(self.at),
            ..self
        }
    }

    pub(crate) fn place(self) -> Place {
        let annotations = self
            .root
            .get("metadata")
            .and_then(|metadata| metadata.get("annotations"));
        let ignores = annotations.and_then(|all| all.get(ANNOTATION)?.scalar());
        Place {
            file: self.file,
            at: self.at,
            ignores: ignores.unwrap_or_default().into(),
        }
    }

    pub(crate) fn draft(self, message: impl Into<String>, help: impl Into<String>) -> Draft {
        self.place().draft(message, help)
    }
}

/// Something that holds `tolerations`, or a list of them that stands on its own.
pub(crate) struct WrittenPodSpec<'t> {
    pub(crate) span: Span<'t>,
    /// As written, with whatever is no text read as if it were.
    pub(crate) tolerations: Vec<(Span<'t>, Toleration)>,
}

pub(crate) struct ObjectContext<'t> {
    pub(crate) root: Span<'t>,
    /// Its kind, if that is built in.
    pub(crate) kind: Option<Kind>,
    pub(crate) pods: Vec<WrittenPodSpec<'t>>,
    /// The nodes and pools that it declares.
    pub(crate) declared: Vec<(Span<'t>, Declared<'t>)>,
    /// The other lists of tolerations, such as those in a chart's values.
    pub(crate) loose_tolerations: Vec<WrittenPodSpec<'t>>,
    /// The other lists of taints.
    loose_taints: Vec<(Span<'t>, Declared<'t>)>,
    /// Each `tolerations` that its operator does not read, with the path of the spec where it does.
    pub(crate) misplaced: Vec<(Span<'t>, &'static str)>,
    /// Where its tolerations and taints have values that some tool has yet to fill in.
    pub(crate) placeholders: BTreeSet<Position>,
    pub(crate) admission: Admission,
    /// The names of all rules.
    pub(crate) rules: &'t [&'static str],
}

impl<'t> WrittenPodSpec<'t> {
    fn new(span: Span<'t>, items: &'t [Tree], is_template: bool) -> Self {
        // A strategic merge patch gives its directives as items.
        let is_directive =
            |item: &Tree| item.get("$patch").is_some() && item.entries().count() == 1;
        let items = items.iter().filter(|item| !is_directive(item));
        Self {
            span,
            tolerations: items
                .map(|tree| (span.to(tree), toleration(tree, is_template)))
                .collect(),
        }
    }
}

impl<'t> ObjectContext<'t> {
    pub(crate) fn new(
        file: usize,
        manifest: &'t Manifest,
        loose: &'t Loose,
        admission: Admission,
        rules: &'t [&'static str],
    ) -> Self {
        let tree = manifest.tree();
        let root = Span {
            file,
            root: tree,
            tree,
            at: tree.at,
        };
        // A pod spec in a file that is named is taken to be ready for the API server.
        let is_template = manifest.is_in_folder();
        let pods = manifest.pod_specs().into_iter().map(|spec| {
            let items = spec.get("tolerations").map_or(&[][..], Tree::items);
            WrittenPodSpec::new(root.to(spec), items, is_template)
        });
        let lists = loose.tolerations.iter();
        let placed = |found: Declared<'t>| (root.to(found.tree), found);
        let misplaced = manifest.misplaced_tolerations().into_iter();
        let mut object = Self {
            root,
            kind: manifest.kind().ok().flatten(),
            pods: pods.collect(),
            declared: manifest.declared().into_iter().map(placed).collect(),
            loose_tolerations: lists
                .map(|list| WrittenPodSpec::new(root.to(list), list.items(), true))
                .collect(),
            loose_taints: loose.taints().map(placed).collect(),
            misplaced: misplaced
                .map(|(list, path)| (root.to(list), path))
                .collect(),
            placeholders: BTreeSet::new(),
            admission,
            rules,
        };
        object.placeholders = object.find_placeholders(is_template);
        object
    }

    fn find_placeholders(&self, is_template: bool) -> BTreeSet<Position> {
        let lists = (self.pods.iter().filter(|_| is_template)).chain(&self.loose_tolerations);
        let pools = (self.declared.iter().filter(|_| is_template)).chain(&self.loose_taints);
        let tolerations = lists
            .flat_map(|list| &list.tolerations)
            .map(|(span, _)| span.tree);
        let taints = pools
            .flat_map(|(_, pool)| &pool.entries)
            .map(|entry| entry.tree);
        let values = (tolerations.chain(taints))
            .flat_map(|entry| entry.entries().map(|(_, value)| value).chain([entry]));
        (values.filter(|value| value.scalar().is_some_and(is_placeholder)))
            .map(|value| value.at)
            .collect()
    }

    /// Every list of tolerations in the object.
    pub(crate) fn toleration_lists(&self) -> impl Iterator<Item = &WrittenPodSpec<'t>> {
        self.pods.iter().chain(&self.loose_tolerations)
    }

    /// Every node, pool or other list of taints in the object.
    pub(crate) fn taint_lists(&self) -> impl Iterator<Item = &(Span<'t>, Declared<'t>)> {
        self.declared.iter().chain(&self.loose_taints)
    }

    /// Every toleration of the object.
    pub(crate) fn tolerations(&self) -> impl Iterator<Item = (Span<'t>, &Toleration)> {
        self.toleration_lists()
            .flat_map(|pod| &pod.tolerations)
            .map(|(span, toleration)| (*span, toleration))
    }

    /// Every taint of the object, with its node or pool.
    pub(crate) fn taints(&self) -> impl Iterator<Item = (Span<'t>, &Entry<'t>, &Declared<'t>)> {
        self.taint_lists().flat_map(|(span, pool)| {
            pool.entries
                .iter()
                .map(move |entry| (span.to(entry.tree), entry, pool))
        })
    }
}

/// In a template, an operator or an effect that is a placeholder reads as one that suits the rest.
fn toleration(tree: &Tree, is_template: bool) -> Toleration {
    let field = |name| Str::from(tree.text(name).unwrap_or_default());
    let or_else = |name, suitable: &str| match field(name) {
        own if is_template && is_placeholder(&own) => suitable.into(),
        own => own,
    };
    Toleration {
        key: field("key"),
        operator: or_else(
            "operator",
            if field("value").is_empty() {
                "Exists"
            } else {
                "Equal"
            },
        ),
        value: field("value"),
        effect: or_else("effect", "NoExecute"),
        toleration_seconds: tree
            .text("tolerationSeconds")
            .map(|text| text.parse().unwrap_or(0)),
        inert: false,
    }
}
