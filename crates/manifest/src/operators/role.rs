//! One set of like pods of a custom resource, made by way of the built-in kind that is nearest to it.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::json;
use taintgate_model::{
    labels::Labels,
    object::{
        Container, Kind, Lifetime, Object, Operated, PodSpec, Requirements, Strategy, Workload,
    },
};

use crate::{operators::resource::CustomResource, problem::Problem, tree::Tree};

/// Empty if the object does not say enough to be placed.
pub(crate) type Roles = Result<Vec<Role>, Problem>;

#[derive(Clone)]
pub(crate) struct Role {
    pub(super) workload: Workload,
    pub(super) operated: Operated,
}

impl Role {
    /// Reads `spec` as that of an object of the built-in `kind`.
    pub(super) fn from_spec(
        object: &CustomResource<'_>,
        kind: Kind,
        spec: &Tree,
        path: &str,
    ) -> Result<Self, Problem> {
        const KEPT: [&str; 6] = [
            "name",
            "generateName",
            "namespace",
            "uid",
            "resourceVersion",
            "ownerReferences",
        ];
        let root = object.root;
        let metadata =
            root.map_of(KEPT.map(|key| (key, root.get("metadata").and_then(|own| own.get(key)))));
        let built_in = root.map_of([("metadata", Some(&metadata)), ("spec", Some(spec))]);
        let Object::Workload(mut workload) = kind.decode(&built_in)? else {
            return Err(Problem::at(root.at, "it makes no pods"));
        };
        workload.kind = Kind::Operator(object.kind);
        Ok(Self {
            workload: *workload,
            operated: Operated::new(kind, path),
        })
    }

    /// The same, from a pod template alone.
    pub(super) fn from_template(
        object: &CustomResource<'_>,
        kind: Kind,
        template: &Tree,
        path: &str,
    ) -> Result<Self, Problem> {
        Self::from_spec(
            object,
            kind,
            &template.map_of([("template", Some(template))]),
            path,
        )
    }

    /// Tells it from the object's other roles.
    pub(super) fn name(&mut self, role: &str) {
        self.workload.name = format!("{}/{role}", self.workload.name).into();
    }

    pub(super) fn replicas(&mut self, count: usize) {
        // It may be a product of several fields, each of which is within this.
        let count = count.min(i32::MAX as usize);
        (self.workload.replicas, self.workload.idle) = (Some(count), count == 0);
    }

    /// The operator gives its pods these labels.
    pub(super) fn label(&mut self, labels: &[(&str, &str)]) {
        let all = self.workload.labels.iter().chain(labels.iter().copied());
        self.workload.labels = Arc::new(all.collect());
    }

    /// The same, for the labels that no other pods have together.
    pub(super) fn identify(&mut self, labels: &[(&str, &str)]) {
        self.label(labels);
        let known = &mut self.operated.selector.match_labels;
        *known = known
            .iter()
            .chain(labels.iter().copied())
            .collect::<Labels>();
    }

    pub(super) fn spec(&mut self) -> &mut PodSpec {
        Arc::make_mut(&mut self.workload.spec)
    }

    /// Adds a container of the operator's. If the object has one of that name, that is a patch over it.
    pub(super) fn add_container(&mut self, name: &str, mut resources: Requirements) {
        resources
            .requests
            .merge(&resources.limits, |request, _| request);
        let list = &mut self.spec().containers.list;
        match list.iter_mut().find(|own| own.name == name) {
            Some(patch) => {
                (patch.resources.requests).merge(&resources.requests, |own, _| own);
                (patch.resources.limits).merge(&resources.limits, |own, _| own);
            }
            None => list.push(Container {
                name: name.into(),
                image: "".into(),
                lifetime: Lifetime::Main,
                resources,
            }),
        }
    }

    /// It replaces old pods as a Deployment with this `rollingUpdate` would.
    pub(super) fn roll(
        &mut self,
        surge: serde_json::Value,
        unavailable: serde_json::Value,
    ) -> Result<(), Problem> {
        let bounds = json!({"maxSurge": surge, "maxUnavailable": unavailable});
        self.workload.strategy = from_json::<Strategy>(json!({"rollingUpdate": bounds}))?;
        self.operated.acts_as = Kind::Deployment;
        Ok(())
    }

    pub(crate) fn finish(self) -> Object {
        Object::Workload(Box::new(Workload {
            operated: Some(Box::new(self.operated)),
            ..self.workload
        }))
    }
}

/// A record of what the operator writes itself.
pub(super) fn from_json<T: for<'de> Deserialize<'de>>(
    value: serde_json::Value,
) -> Result<T, Problem> {
    serde_json::from_value(value).map_err(Problem::anywhere)
}
