//! Finds the gates on a node that no amount of waiting will open.

use taintgate_model::taint::Taint;

use crate::{cause::Cause, decision::progress::GateProgress};

/// Gives each stuck gate its `deadlock`: the cause that waiting will not cure.
///
/// A gate can open if each of its agents can start once the taints of the gates that can open are
/// gone. Growing that set from nothing leaves out every cycle, and all that waits on one.
pub(super) fn mark(selecting: &mut [GateProgress<'_>], goes_by_itself: &dyn Fn(&Taint) -> bool) {
    let mut opens = vec![false; selecting.len()];
    loop {
        let goes = |waiter: &GateProgress<'_>, taint: &Taint| {
            let holders = || {
                (selecting.iter().zip(&opens)).filter(|(s, _)| waiter.heeds(s) && s.names(taint))
            };
            match holders().next() {
                Some(_) => holders().all(|(_, opens)| *opens),
                None => goes_by_itself(taint),
            }
        };
        let obstacles: Vec<Option<Cause>> = (selecting.iter())
            .map(|progress| {
                progress
                    .verdict
                    .unmet()
                    .find_map(|c| obstacle(c, &|t| goes(progress, t)))
            })
            .collect();
        let next: Vec<bool> = obstacles.iter().map(Option::is_none).collect();
        if next == opens {
            for (progress, obstacle) in selecting.iter_mut().zip(obstacles) {
                progress.verdict.deadlock = obstacle.filter(|_| progress.is_held());
            }
            return;
        }
        opens = next;
    }
}

fn obstacle(cause: &Cause, goes: &dyn Fn(&Taint) -> bool) -> Option<Cause> {
    match cause {
        Cause::NotSelected(_) => Some(cause.clone()),
        Cause::Untolerated(id, taints) => {
            let lasting: Vec<Taint> = taints.iter().filter(|t| !goes(t)).cloned().collect();
            (!lasting.is_empty()).then(|| Cause::Untolerated(id.clone(), lasting))
        }
        Cause::AnyOf(alternatives) => (alternatives.iter())
            .map(|causes| Some(vec![causes.iter().find_map(|c| obstacle(c, goes))?]))
            .collect::<Option<_>>()
            .map(Cause::AnyOf),
        _ => None,
    }
}
