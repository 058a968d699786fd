//! Chooses the few cases that every run of the tests tries.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;
use taintgate_scheduler::left_out;

use crate::replicas::{generate::Case, judge, object::items};

/// So many are taken as they come.
const UNCHOSEN: u64 = 25;
const OF_EACH_TRAIT: usize = 2;

fn exclude_each_other(a: &[Value], b: &[Value]) -> bool {
    let mut ranges = a.iter().map(judge::range).zip(b.iter().map(judge::range));
    ranges.any(|(a, b)| a.end() < b.start() || b.end() < a.start())
}

/// The first seeds, and the first that have a range, that have victims, and that each filter decides
/// however the ties fall. If a filter has been broken so that it decides none, this fails.
pub(super) fn slice() -> BTreeSet<u64> {
    let traits = left_out::filters().chain(["range", "victims"]);
    let mut lacking: BTreeMap<_, _> = traits.map(|own| (own, OF_EACH_TRAIT)).collect();
    let mut seeds: BTreeSet<_> = (0..UNCHOSEN).collect();
    for seed in 0..5000 {
        let case = Case::new(seed);
        let Some(snapshot) = case.as_written().map(|objects| judge::listed(&objects)) else {
            continue;
        };
        let answer = judge::by_library(&snapshot);
        lacking.retain(|own, count| {
            let has_it = match *own {
                "range" => answer.iter().any(|own| own["replicas"]["range"].is_array()),
                "victims" => case.has_certain_victims && !items(&answer[0]["preempts"]).is_empty(),
                filter => exclude_each_other(
                    &answer,
                    &left_out::without_filter(filter, || judge::by_library(&snapshot)),
                ),
            };
            seeds.extend(has_it.then_some(seed));
            *count -= usize::from(has_it);
            *count > 0
        });
        if lacking.is_empty() {
            return seeds;
        }
    }
    panic!("too few cases turn on {:?}", lacking.keys());
}
