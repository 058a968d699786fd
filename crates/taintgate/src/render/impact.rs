//! The preview of `taint`, as text.

use taintgate_analysis::edit::{Displaced, Impact};
use taintgate_model::text::counted;

use super::{
    simulate::{EVICTIONS, eviction_row},
    text::Text,
};

pub(crate) fn impact(impact: &Impact) -> String {
    let mut text = Text::default();
    let count =
        |test: fn(&Displaced) -> bool| impact.evictions.iter().filter(|pod| test(pod)).count();
    let at_least = if impact.is_blind { "at least " } else { "" };
    let unchecked = match count(|pod| pod.place_unchecked) {
        0 => String::new(),
        some => format!(", {some} whose new place is not fully checked"),
    };
    match impact.evictions.len() {
        0 if !impact.is_blind => text.line(0, "This evicts no pod."),
        0 => text.line(0, "It is not known what this evicts."),
        all => text.line(0, format!(
            "This evicts {at_least}{}: {} with no controller to bring them back, {} with nowhere else to go{unchecked}.",
            counted(all, "pod"),
            count(|pod| pod.unowned),
            count(|pod| pod.nowhere_else),
        )),
    }
    // The pods that will be missed most come first, in case the list is cut.
    let mut pods: Vec<&Displaced> = impact.evictions.iter().collect();
    pods.sort_by_key(|pod| !(pod.unowned || pod.nowhere_else));
    let rows = pods.iter().take(EVICTIONS).map(|displaced| {
        let [pod, node, when, by] = eviction_row(&displaced.pod);
        let notes = [
            (displaced.unowned, "no controller"),
            (displaced.nowhere_else, "nowhere else to go"),
            (displaced.place_unchecked, "new place not fully checked"),
            (displaced.empty_dir, "loses an emptyDir"),
        ];
        let notes: Vec<_> = notes
            .into_iter()
            .filter_map(|(applies, note)| applies.then_some(note))
            .collect();
        [
            pod,
            node,
            if displaced.drained {
                "as its budget allows".into()
            } else {
                when
            },
            by,
            notes.join(", "),
        ]
    });
    if !pods.is_empty() {
        text.table(["POD", "NODE", "WHEN", "BY", ""], rows);
    }
    if pods.len() > EVICTIONS {
        text.line(
            0,
            format!("and {} more; see --preview json", pods.len() - EVICTIONS),
        );
    }
    if !impact.broken_budgets.is_empty() {
        text.heading(
            "NoExecute ignores disruption budgets, and would break these; --drain keeps to them:",
        );
    }
    for budget in &impact.broken_budgets {
        let (namespace, name, allowed) = (&budget.namespace, &budget.name, budget.allowed);
        text.line(
            1,
            format!(
                "{namespace}/{name} allows {allowed}, and would lose {}",
                counted(budget.evicted, "Ready pod")
            ),
        );
    }
    impact
        .warnings
        .iter()
        .for_each(|warning| text.heading(warning));
    impact
        .unchecked
        .iter()
        .for_each(|reason| text.heading(format!("Not checked: {reason}.")));
    text.0
}
