//! The admission plugin `Priority`.

use smol_str::format_smolstr;
use taintgate_model::{
    Snapshot,
    object::{Kind, PodSpec},
};

/// Gives the pod its class's priority. It keeps `None` if the class is not known.
pub(super) fn resolve(spec: &mut PodSpec, snapshot: &Snapshot) {
    let classes = &snapshot.priority_classes;
    let class = match spec.priority_class.as_str() {
        "" if spec.priority.is_some() => return,
        "" => {
            (classes.values().filter(|class| class.global_default)).min_by_key(|class| class.value)
        }
        name => classes.get(name),
    };
    if let Some(class) = class {
        spec.priority_class = class.metadata.name.clone();
        spec.never_preempts |= class.preemption_policy.as_deref() == Some("Never");
        spec.priority = Some(class.value);
        return;
    }
    match spec.priority_class.as_str() {
        "" => spec.priority = Some(0),
        "system-cluster-critical" => spec.priority = Some(2_000_000_000),
        "system-node-critical" => spec.priority = Some(2_000_001_000),
        name if snapshot
            .why_unknown(Kind::PriorityClass, "", name)
            .is_none() =>
        {
            spec.inadmissible = Some(format_smolstr!("PriorityClass {name} does not exist"));
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::testing::TestCluster;

    #[test]
    fn a_pod_gets_its_classes_priority_or_the_defaults() {
        let class = |name, value, default| json!({"kind": "PriorityClass", "metadata": {"name": name}, "value": value, "globalDefault": default});
        let cluster = TestCluster::new([class("high", 100, false), class("usual", 5, true)]);
        for (name, expected) in [
            ("", Some(5)),
            ("high", Some(100)),
            ("system-node-critical", Some(2_000_001_000)),
            ("absent", None),
        ] {
            let spec = cluster.admitted(json!({"priorityClassName": name}));
            assert_eq!(
                (spec.priority, &spec.inadmissible),
                (expected, &None),
                "{name}"
            );
        }
        let refused = cluster
            .listed()
            .admitted(json!({"priorityClassName": "absent"}));
        assert_eq!(
            refused.inadmissible.unwrap(),
            "PriorityClass absent does not exist"
        );
    }
}
