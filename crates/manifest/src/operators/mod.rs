//! What each operator makes of its custom resource. The table in `templates` says where the pod specs are.

pub(crate) mod argo_rollouts;
pub(crate) mod cloudnative_pg;
pub(crate) mod jobs;
pub(crate) mod knative;
pub(crate) mod kruise;
pub(crate) mod leader_worker_set;
pub(crate) mod prometheus;
pub(crate) mod ray;
pub(crate) mod resource;
pub(crate) mod role;
