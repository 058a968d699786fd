use taintgate_manifest::Position;
use taintgate_model::Str;

use crate::{
    context::InputContext,
    draft::{Draft, Place},
    rule::{Check, Rule, Severity},
};

pub(super) const RULE: Rule = Rule {
    name: "unreadable",
    severity: Severity::Error,
    about: "A file is not valid YAML or JSON, or a field has the wrong type. The other files are still checked. A template is skipped when it is found in a folder, and is this error when it is named.",
    given: "",
    bad: "tolerations: {key: gpu, operator: Exists}
",
    good: "tolerations: [{key: gpu, operator: Exists}]
",
    check: Check::Input(check),
};

fn check(context: &InputContext<'_>) -> Vec<Draft> {
    let drafts = context.problems.iter().map(|(file, problem)| {
        let place = Place {
            file: *file,
            at: problem.at.unwrap_or(Position::START),
            ignores: Str::default(),
        };
        place.draft(&problem.cause, "")
    });
    drafts.collect()
}
