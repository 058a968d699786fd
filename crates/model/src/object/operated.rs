//! What is known of a workload that an operator makes from a custom resource.

use crate::{
    Str,
    object::{kind::Kind, owner::Owner},
    selector::Selector,
};

/// How an operator runs one role of a custom resource.
#[derive(Clone, Debug, PartialEq)]
pub struct Operated {
    /// The built-in kind whose controller behaves most like it.
    pub acts_as: Kind,
    /// Where the object keeps these pods' tolerations.
    pub spec_path: Str,
    /// The name of the StatefulSet that it makes, from which its pods' and claims' names follow.
    pub stateful_set: Option<Str>,
    /// The labels that tell its pods, and the templates of what it makes. Empty if only owners do.
    pub selector: Selector,
    /// The label that tells revisions apart, and the value of the one that it wants.
    pub revision: Option<(&'static str, Str)>,
    /// What decides how many pods it has.
    pub scale: Scale,
    /// The workload whose template it uses, as a Rollout's `workloadRef` names one.
    pub template_of: Option<Owner>,
    /// Whether it scales that workload to zero.
    pub replaces_it: bool,
    /// A container that the operator adds, with requests from its own settings.
    pub sidecar: Option<&'static str>,
    /// What else the operator does that bears on where the pods go.
    pub unchecked: Vec<&'static str>,
}

/// What decides how many pods an operator's workload wants.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Scale {
    /// The object itself.
    Fixed,
    /// An autoscaler, which may have gone above what the object says.
    AtLeast,
    /// What it has made, if that is in the input, since only that says how much is left to do.
    Children,
    /// One pod for each node that it selects, whether or not the node would take it.
    EachNode,
}

impl Operated {
    /// Of an operator that adds nothing.
    pub fn new(acts_as: Kind, spec_path: &str) -> Self {
        Self {
            acts_as,
            spec_path: spec_path.into(),
            stateful_set: None,
            selector: Selector::default(),
            revision: None,
            scale: Scale::Fixed,
            template_of: None,
            replaces_it: false,
            sidecar: None,
            unchecked: Vec::new(),
        }
    }
}
