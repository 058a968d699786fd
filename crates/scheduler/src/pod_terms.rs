//! Which pods a term of affinity or spread looks at.

use taintgate_model::{
    Snapshot, Str,
    labels::Labels,
    object::PodTerm,
    selector::{Expression, Selector},
};

const NAME_LABEL: &str = "kubernetes.io/metadata.name";

/// A namespace whose labels a term selects on, and that is not in the snapshot.
pub(crate) struct UnknownNamespace(pub(crate) Str);

/// Whether a pod of this namespace and these labels matches all of these terms of a pod in the namespace `owner`.
pub(crate) fn matches_all(
    snapshot: &Snapshot,
    terms: &[PodTerm],
    owner: &Str,
    (namespace, labels): (&Str, &Labels),
) -> Result<bool, UnknownNamespace> {
    for term in terms {
        let selected = term
            .label_selector
            .as_ref()
            .is_some_and(|selector| selector.matches(labels));
        if !selected || !looks_in(snapshot, term, owner, namespace)? {
            return Ok(false);
        }
    }
    Ok(true)
}

/// Whether a term of a pod in `owner` looks at pods in `namespace`.
fn looks_in(
    snapshot: &Snapshot,
    term: &PodTerm,
    owner: &Str,
    namespace: &Str,
) -> Result<bool, UnknownNamespace> {
    let listed = term.namespaces.contains(namespace);
    let Some(selector) = term.namespace_selector.as_ref().filter(|_| !listed) else {
        return Ok(listed || term.namespaces.is_empty() && owner == namespace);
    };
    let known = snapshot
        .namespaces
        .get(namespace)
        .map(|space| &space.metadata.labels);
    let mut keys = (selector.match_labels.iter().map(|(key, _)| key))
        .chain(selector.match_expressions.iter().map(|e| e.key.as_str()));
    if known.is_none() && keys.any(|key| key != NAME_LABEL) {
        return Err(UnknownNamespace(namespace.clone()));
    }
    let labels = known
        .into_iter()
        .flat_map(Labels::iter)
        .chain([(NAME_LABEL, namespace.as_str())]);
    Ok(selector.matches(&labels.collect()))
}

/// Narrows a selector by the pod's own values of `keys`. A key that the pod lacks is passed over.
pub(crate) fn add_own_values(
    selector: &mut Option<Selector>,
    keys: &[Str],
    operator: &str,
    labels: &Labels,
) {
    if let Some(selector) = selector {
        let own = keys
            .iter()
            .filter_map(|key| Some(Expression::new(key, operator, &[labels.get(key)?])));
        selector.match_expressions.extend(own);
    }
}
