//! The chart's dedicated pools, read back from the admission policies that enforce them.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use smol_str::format_smolstr;

use crate::{
    Str,
    labels::Labels,
    object::{
        admission_policy::{AdmissionPolicy, PolicySpec},
        id::ObjectId,
        kind::Kind,
    },
    selector::Selector,
};

const PREFIX: &str = "taintgate-pool-";

/// Nodes that are reserved for some namespaces.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct DedicatedPool {
    /// Its name.
    pub name: Str,
    /// The key of its nodes' taint.
    pub taint_key: Str,
    /// Its nodes.
    pub node_selector: Selector,
    /// The team's namespaces.
    pub namespaces: Vec<Str>,
    /// The namespaces that are left alone.
    pub exempt: Vec<Str>,
    /// What its policies do.
    pub policies: PoolPolicies,
}

/// The action of each of a pool's policies. `None` is for one that is not in force.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct PoolPolicies {
    /// Other namespaces may not tolerate the taint.
    pub tolerations: Option<PolicyAction>,
    /// Nor may they name one of its nodes, or be bound to one.
    pub nodes: Option<PolicyAction>,
    /// The team's pods must select it.
    pub members: Option<PolicyAction>,
    /// Whether the team's new pods are given its toleration and selector.
    pub inject: bool,
}

/// What a policy does about a breach, from the mildest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub enum PolicyAction {
    /// It is noted in the audit log.
    Audit,
    /// The client is told.
    Warn,
    /// The request is refused.
    Deny,
}

/// What a namespace is to a pool.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub enum Membership {
    /// It may not use the pool.
    Outsider,
    /// It is the team's, and may use nothing else.
    Member,
    /// It may go anywhere.
    Exempt,
}

impl DedicatedPool {
    /// What the namespace is to it.
    pub fn membership(&self, namespace: &str) -> Membership {
        let is_in = |list: &[Str]| list.iter().any(|own| own == namespace);
        match (is_in(&self.namespaces), is_in(&self.exempt)) {
            (true, _) => Membership::Member,
            (false, true) => Membership::Exempt,
            (false, false) => Membership::Outsider,
        }
    }

    /// The name of its policy with this ending.
    pub fn policy_name(&self, ending: &str) -> Str {
        format_smolstr!("{PREFIX}{}-{ending}", self.name)
    }
}

/// The policies and bindings that belong to some pool.
#[derive(Clone, Debug, Default)]
pub(crate) struct Policies(BTreeMap<(Kind, Str), PolicySpec>);

impl Policies {
    pub(crate) fn add(&mut self, kind: Kind, AdmissionPolicy { metadata, spec }: AdmissionPolicy) {
        if metadata.name.starts_with(PREFIX) || spec.policy_name.starts_with(PREFIX) {
            self.0.insert((kind, metadata.name), spec);
        }
    }

    pub(crate) fn remove(&mut self, id: &ObjectId) {
        self.0.remove(&(id.kind, id.name.clone()));
    }

    /// Each pool by name, or else one of its policies and why that cannot be read.
    pub(crate) fn pools(&self) -> impl Iterator<Item = Result<DedicatedPool, (ObjectId, Str)>> {
        let mut bindings: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for ((kind, _), spec) in &self.0 {
            bindings
                .entry((*kind, spec.policy_name.clone()))
                .or_default()
                .push(spec);
        }
        let policies = (self.0.keys()).filter(|(kind, _)| {
            matches!(
                kind,
                Kind::ValidatingAdmissionPolicy | Kind::MutatingAdmissionPolicy
            )
        });
        let names: BTreeSet<_> = policies
            .filter_map(|(_, name)| Some(name.strip_prefix(PREFIX)?.rsplit_once('-')?.0))
            .collect();
        names
            .into_iter()
            .map(move |name| self.pool(name, &bindings))
    }

    fn pool(
        &self,
        name: &str,
        bindings: &BTreeMap<(Kind, Str), Vec<&PolicySpec>>,
    ) -> Result<DedicatedPool, (ObjectId, Str)> {
        let pool = DedicatedPool {
            name: name.into(),
            ..DedicatedPool::default()
        };
        let fault = |ending: &str, why: &str| {
            let id = ObjectId {
                kind: Kind::ValidatingAdmissionPolicy,
                namespace: Str::default(),
                name: pool.policy_name(ending),
            };
            (
                id,
                format_smolstr!("{why}, so the pool {name} is not known"),
            )
        };
        let edited = |ending| fault(ending, "it differs from what the Helm chart renders");
        let policy = |ending| {
            let found = self
                .0
                .get(&(Kind::ValidatingAdmissionPolicy, pool.policy_name(ending)));
            found.ok_or_else(|| fault(ending, "it is missing"))
        };
        // A binding does nothing without its policy.
        let bound = |kind, binding, ending| {
            let name = pool.policy_name(ending);
            let all = bindings
                .get(&(binding, name.clone()))
                .filter(|_| self.0.contains_key(&(kind, name)));
            match all.map_or(&[][..], Vec::as_slice) {
                all if all.iter().any(|own| own.match_resources.is_some()) => {
                    Err(fault(ending, "its binding has matchResources"))
                }
                all => Ok(all),
            }
        };
        let action = |ending| {
            let all = bound(
                Kind::ValidatingAdmissionPolicy,
                Kind::ValidatingAdmissionPolicyBinding,
                ending,
            )?;
            let actions = all
                .iter()
                .flat_map(|own| &own.validation_actions)
                .map(|action| match action.as_str() {
                    "Deny" => PolicyAction::Deny,
                    "Warn" => PolicyAction::Warn,
                    _ => PolicyAction::Audit,
                });
            Ok(actions.max())
        };

        let (tolerations, members) = (policy("tolerations")?, policy("members")?);
        let namespaces = namespaces_of(members, "In").ok_or_else(|| edited("members"))?;
        let mut exempt =
            namespaces_of(tolerations, "NotIn").ok_or_else(|| edited("tolerations"))?;
        exempt.retain(|own| !namespaces.contains(own));
        Ok(DedicatedPool {
            name: name.into(),
            taint_key: taint_key_of(tolerations).ok_or_else(|| edited("tolerations"))?,
            node_selector: Selector {
                match_labels: labels_of(members).ok_or_else(|| edited("members"))?,
                match_expressions: Vec::new(),
            },
            namespaces,
            exempt,
            policies: PoolPolicies {
                tolerations: action("tolerations")?,
                nodes: action("nodes")?,
                members: action("members")?,
                inject: !bound(
                    Kind::MutatingAdmissionPolicy,
                    Kind::MutatingAdmissionPolicyBinding,
                    "inject",
                )?
                .is_empty(),
            },
        })
    }
}

fn namespaces_of(policy: &PolicySpec, operator: &str) -> Option<Vec<Str>> {
    let selector = &policy.match_constraints.namespace_selector;
    let [only] = selector.match_expressions.as_slice() else {
        return None;
    };
    let is_the_charts = selector.match_labels.is_empty()
        && only.key == "kubernetes.io/metadata.name"
        && only.operator == operator;
    is_the_charts.then(|| only.values.clone())
}

/// The chart writes values into CEL as JSON.
fn taint_key_of(tolerations: &PolicySpec) -> Option<Str> {
    let expression = &tolerations.validations.first()?.expression;
    serde_json::from_str(
        expression
            .strip_prefix("!(")?
            .strip_suffix(" in variables.addedKeys)")?,
    )
    .ok()
}

fn labels_of(members: &PolicySpec) -> Option<Labels> {
    let labels: Labels = serde_json::from_str(&members.variables.first()?.expression).ok()?;
    Some(labels).filter(|own| !own.is_empty())
}
