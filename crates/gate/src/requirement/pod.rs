//! `pod`: an agent that is known by its labels.

use schemars::JsonSchema;
use serde::Deserialize;
use taintgate_model::{Str, object::Workload};

use crate::{
    cause::{AgentId, Cause},
    facts::Facts,
    inspection::{Check, Inspection},
    requirement::kind::{RequirementCheck, RequirementKind},
    schema,
    selector::{SelectorSpec, selector},
    source::{PodQuery, Source},
    validate::{Checked, decode, ensure, namespace},
};

pub(super) const KIND: RequirementKind = RequirementKind {
    field: "pod",
    description: "A pod with these labels is Ready on the node, not terminating, and not left over from an\nearlier node or boot. One such pod is enough.",
    usage: "{namespace, selector}",
    holds_when: "One such pod counts on the node",
    schema: |generator| generator.subschema_for::<Spec>(),
    read: |field, value| Ok(Box::new(read(field, decode(field, value)?)?)),
};

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Spec {
    /// The pod's namespace. Whoever may create pods there can open nodes.
    #[schemars(transform = schema::namespace)]
    namespace: Str,
    /// The pod's labels. It may not be empty.
    #[schemars(transform = schema::non_empty_selector)]
    selector: SelectorSpec,
}

#[derive(Debug)]
struct Pods(PodQuery);

fn read(field: &str, spec: Spec) -> Checked<Pods> {
    namespace(&format!("{field}.namespace"), &spec.namespace)?;
    let field = format!("{field}.selector");
    let selector = selector(&field, Some(spec.selector))?;
    ensure(!selector.is_empty(), &field, schema::SELECTOR_RULE)?;
    Ok(Pods(PodQuery {
        namespace: Some(spec.namespace),
        selector: selector.to_string().into(),
    }))
}

impl RequirementCheck for Pods {
    fn check(&self, inspection: &Inspection<'_>) -> Check {
        Check::of(|| {
            let pods = inspection.pods(&self.0)?;
            let providers = inspection.facts.providers.get(&self.0);
            let providers = providers.filter(|_| !pods.iter().any(|pod| pod.bound));
            let causes = (providers.into_iter().flatten())
                .filter_map(|set| inspection.daemon_set(set, &[]).err());
            // The DaemonSet that comes nearest to having a pod here is the one to blame.
            let nearest = causes.min_by_key(|cause| match **cause {
                Cause::Untolerated(..) => 1,
                Cause::NotSelected(_) => 2,
                _ => 0,
            });
            match nearest {
                Some(cause) if !matches!(*cause, Cause::NoPod(_)) => Err(cause),
                _ => inspection.one_live(pods.iter(), || AgentId::Labelled(self.0.clone())),
            }
        })
    }

    fn sources(&self, _: &Facts) -> Vec<Source> {
        vec![Source::Pods(self.0.clone())]
    }

    fn agent(&self) -> Option<AgentId> {
        Some(AgentId::Labelled(self.0.clone()))
    }

    fn may_await(&self, workload: &Workload) -> bool {
        workload.daemon_set.is_some() && self.0.matcher()(&workload.namespace, &workload.labels)
    }
}
