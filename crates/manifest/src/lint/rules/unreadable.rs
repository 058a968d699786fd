use crate::lint::{Draft, Rule, Severity, context::Context};
use crate::{Position, Problem};

pub(super) const RULE: Rule = Rule {
    name: "unreadable",
    severity: Severity::Error,
    about: "A file is not valid YAML or JSON, or a field has the wrong type. The other files are still checked. Render Helm templates first.",
    given: "",
    bad: "tolerations: {key: gpu, operator: Exists}
",
    good: "tolerations: [{key: gpu, operator: Exists}]
",
    check,
};

fn check(context: &Context<'_>) -> Vec<Draft> {
    let draft = |(file, problem): &(usize, Problem)| Draft {
        file: *file,
        at: problem.at.unwrap_or(Position { line: 1, column: 1 }),
        ignores: String::new(),
        message: problem.cause.clone(),
        help: String::new(),
        fix: None,
    };
    context.problems.iter().map(draft).collect()
}
