use taintgate_scheduler::NewPod;

use crate::{
    context::InputContext,
    draft::Draft,
    rule::{Check, Rule, Severity},
};

pub(super) const RULE: Rule = Rule {
    name: "refused-by-pool",
    severity: Severity::Error,
    about: "A dedicated pool's policy denies this workload's pods. The workload itself is accepted, and then makes none. The policies are read from the cluster with `--live`, or from the output of `helm template`; here they are cut down to what is read.",
    given: r#"apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: taintgate-pool-pay-tolerations}
spec:
  matchConstraints:
    namespaceSelector: {matchExpressions: [{key: kubernetes.io/metadata.name, operator: NotIn, values: [pay]}]}
  validations: [{expression: '!("pay" in variables.addedKeys)'}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: taintgate-pool-pay-tolerations}
spec: {policyName: taintgate-pool-pay-tolerations, validationActions: [Deny]}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: taintgate-pool-pay-members}
spec:
  matchConstraints:
    namespaceSelector: {matchExpressions: [{key: kubernetes.io/metadata.name, operator: In, values: [pay]}]}
  variables: [{name: labels, expression: '{"pool": "pay"}'}]
"#,
    bad: "tolerations: [{key: pay, operator: Exists}]
",
    good: "tolerations: []
",
    check: Check::Input(check),
};

fn check(context: &InputContext<'_>) -> Vec<Draft> {
    let drafts = context.workloads().filter_map(|(pod, simulated)| {
        let breach = NewPod::of(&simulated.workload).denial(context.snapshot)?;
        let message = format!(
            "the pods of {} would be refused: {}",
            simulated.workload.title(),
            breach.fault()
        );
        Some(pod.place.draft(message, breach.remedy()))
    });
    drafts.collect()
}
