//! What has been left out of the input, and which objects that puts in doubt.

use std::collections::{BTreeMap, BTreeSet};

use taintgate_model::{
    Str,
    object::{Kind, ObjectId},
    unseen::{Cause, Unseen},
};

use crate::problem::Position;

/// All that could not be taken as it is written.
#[derive(Clone, Debug, Default)]
pub struct Gaps {
    unseen: BTreeSet<Unseen>,
    /// The kind and name of what patches may move to other nodes. `None` stands for any.
    patched: BTreeSet<(Option<Kind>, Option<Str>)>,
    /// For each name that a kustomization has made, the one that is written. A patch may use either.
    pub(crate) renamed: BTreeMap<Str, Str>,
    /// Whether a template may hold nodes, pools or gates.
    pub(crate) hides_nodes: bool,
    /// Whether Terraform source declares pools.
    pub(crate) has_terraform_pools: bool,
    /// Whether the input has a Terraform plan, which then speaks for that source.
    pub(crate) has_terraform_plan: bool,
}

impl Gaps {
    /// By cause, and then by place.
    pub fn unseen(&self) -> Vec<Unseen> {
        let counts = |own: &&Unseen| own.cause != Cause::Terraform || !self.has_terraform_plan;
        self.unseen.iter().filter(counts).cloned().collect()
    }

    /// Whether what was left out may hold nodes, pools or gates.
    pub fn hides_nodes(&self) -> bool {
        self.hides_nodes || self.has_terraform_pools && !self.has_terraform_plan
    }

    /// Whether a patch may change the object in a way that bears on where pods run.
    pub fn is_patched(&self, id: &ObjectId) -> bool {
        [Some(id.kind), None].into_iter().any(|kind| {
            ([
                Some(id.name.clone()),
                self.renamed.get(&id.name).cloned(),
                None,
            ]
            .into_iter())
            .any(|name| self.patched.contains(&(kind, name)))
        })
    }

    pub(crate) fn add(
        &mut self,
        cause: Cause,
        file: &str,
        at: Option<Position>,
        object: Option<Str>,
    ) {
        self.unseen.insert(Unseen {
            cause,
            file: file.into(),
            at: at.map(|at| (at.line, at.column)),
            object,
        });
    }

    pub(crate) fn add_patched(&mut self, kind: Option<Kind>, name: Option<&str>) {
        self.patched.insert((kind, name.map(Str::from)));
    }

    /// Takes note of the text of a template that is skipped.
    pub(crate) fn add_template_text(&mut self, text: &str) {
        let words = [
            "kind: NodePool",
            "kind: TaintGate",
            "nodeGroups:",
            "NodeGroups:",
        ];
        self.hides_nodes |= words.iter().any(|word| text.contains(word));
    }
}
