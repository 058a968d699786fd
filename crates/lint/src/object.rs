//! One object as it is written: what the rules of one object look at.

use taintgate_manifest::{
    Manifest, Position, Tree,
    pools::{Declared, Entry},
};
use taintgate_model::{Str, object::Kind, toleration::Toleration};
use taintgate_scheduler::Admission;

use crate::draft::{Draft, Place};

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
        let ignores = annotations.and_then(|all| all.get("taintgate.dev/lint-ignore")?.scalar());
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

/// Something that holds `tolerations`.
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
    pub(crate) admission: Admission,
}

impl<'t> ObjectContext<'t> {
    pub(crate) fn new(file: usize, manifest: &'t Manifest, admission: Admission) -> Self {
        let tree = manifest.tree();
        let root = Span {
            file,
            root: tree,
            tree,
            at: tree.at,
        };
        let pods = manifest.pod_specs().into_iter().map(|spec| WrittenPodSpec {
            span: root.to(spec),
            tolerations: (spec.select("tolerations[]").into_iter())
                .map(|tree| (root.to(tree), toleration(tree)))
                .collect(),
        });
        let declared = manifest.declared().into_iter();
        Self {
            root,
            kind: manifest.kind().ok().flatten(),
            pods: pods.collect(),
            declared: declared.map(|found| (root.to(found.tree), found)).collect(),
            admission,
        }
    }

    /// Every toleration of the object.
    pub(crate) fn tolerations(&self) -> impl Iterator<Item = (Span<'t>, &Toleration)> {
        self.pods
            .iter()
            .flat_map(|pod| &pod.tolerations)
            .map(|(span, toleration)| (*span, toleration))
    }

    /// Every taint of the object, with its node or pool.
    pub(crate) fn taints(&self) -> impl Iterator<Item = (Span<'t>, &Entry<'t>, &Declared<'t>)> {
        self.declared.iter().flat_map(|(span, pool)| {
            pool.entries
                .iter()
                .map(move |entry| (span.to(entry.tree), entry, pool))
        })
    }
}

fn toleration(tree: &Tree) -> Toleration {
    let field = |name| Str::from(tree.text(name).unwrap_or_default());
    Toleration {
        key: field("key"),
        operator: field("operator"),
        value: field("value"),
        effect: field("effect"),
        toleration_seconds: tree
            .text("tolerationSeconds")
            .map(|text| text.parse().unwrap_or(0)),
        inert: false,
    }
}
