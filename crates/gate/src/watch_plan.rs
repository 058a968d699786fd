//! Which watches the gates call for.

use std::collections::BTreeSet;

use taintgate_model::Str;

use crate::{
    facts::Facts,
    gate::Gate,
    names::ISTIO,
    source::{Health, Source},
};

/// The most distinct pod watches that all gates together may need.
pub const MAX_POD_WATCHES: usize = 100;

/// Which of the gates' sources are watched.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct WatchPlan {
    /// Those that are.
    pub watched: BTreeSet<Source>,
    /// The pod queries past [`MAX_POD_WATCHES`].
    pub refused: BTreeSet<Source>,
}

impl WatchPlan {
    /// Past the limit, the oldest gates are served: the built-in one, the stored ones, and last
    /// those that are only in a file.
    pub fn new(gates: &[Gate], facts: &Facts) -> Self {
        let mut gates: Vec<&Gate> = gates.iter().collect();
        gates.sort_by_key(|gate| {
            (
                gate.created.is_none() && gate.name != ISTIO,
                gate.created,
                &gate.name,
            )
        });
        let (mut plan, mut pod_watches) = (Self::default(), 0);
        for source in gates.into_iter().flat_map(|gate| gate.sources(facts)) {
            let costs = matches!(source, Source::Pods(_)) && !plan.watched.contains(&source);
            if costs && pod_watches == MAX_POD_WATCHES {
                plan.refused.insert(source);
            } else {
                pod_watches += usize::from(costs);
                plan.watched.insert(source);
            }
        }
        plan
    }

    /// Makes `facts` hold the watched sources and no others, each with the health that it is given.
    pub fn apply(&self, facts: &mut Facts, mut health: impl FnMut(&Source) -> Health) {
        let too_many = Health::Failed(Str::from(format!(
            "the gates need more than {MAX_POD_WATCHES} distinct pod watches; let them share selectors"
        )));
        let refused = self
            .refused
            .iter()
            .map(|source| (source.clone(), too_many.clone()));
        let watched = self
            .watched
            .iter()
            .map(|source| (source.clone(), health(source)));
        facts.health = refused.chain(watched).collect();
        let watches = |source| self.watched.contains(&source);
        facts
            .pods
            .retain(|query, _| watches(Source::Pods(query.clone())));
        facts
            .daemon_sets
            .retain(|scope, _| watches(Source::DaemonSets(scope.clone())));
        (facts.slices).retain(|driver, _| watches(Source::ResourceSlices(driver.clone())));
        if !watches(Source::CsiNodes) {
            facts.csi_nodes.clear();
        }
    }
}
