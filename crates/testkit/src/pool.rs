//! Hands a control plane from one test to the next, since starting one costs more than most tests.
//!
//! One test has it at a time. It is handed on only if etcd can be brought back to exactly what it
//! held at first, by deleting objects that the API server itself does not act on. Otherwise it is
//! stopped, so a test need not say what it changes.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    ops::{Deref, DerefMut},
    path::PathBuf,
    sync::atomic::{AtomicBool, Ordering},
};

use base64::{Engine, prelude::BASE64_STANDARD};
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::{control_plane::ControlPlane, etcd, wait::eventually};

/// What may be deleted: the start of its keys in etcd, and its collection.
const DELETABLE: [(&str, &str); 9] = [
    ("/registry/csinodes/", "/apis/storage.k8s.io/v1/csinodes"),
    ("/registry/daemonsets/", "/apis/apps/v1/daemonsets"),
    ("/registry/deployments/", "/apis/apps/v1/deployments"),
    ("/registry/events/", "/api/v1/events"),
    (
        "/registry/leases/taintgate-system/",
        "/apis/coordination.k8s.io/v1/namespaces/taintgate-system/leases",
    ),
    ("/registry/minions/", "/api/v1/nodes"),
    (
        "/registry/poddisruptionbudgets/",
        "/apis/policy/v1/poddisruptionbudgets",
    ),
    ("/registry/pods/", "/api/v1/pods"),
    (
        "/registry/taintgate.dev/taintgates/",
        "/apis/taintgate.dev/v1alpha1/taintgates",
    ),
];
/// The API server writes these by itself, also after it has said that it is ready.
const API_SERVERS_OWN: [&str; 3] = [
    "/registry/ipaddresses/",
    "/registry/leases/kube-system/apiserver-",
    "/registry/services/specs/default/kubernetes",
];

/// Control planes that were all set up alike. Those that are idle stop when the process ends.
pub struct ControlPlanePool {
    set_up: fn(&ControlPlane),
    idle: Mutex<Vec<(ControlPlane, Contents)>>,
}

/// A control plane that goes back to its pool when dropped.
///
/// Borrowing it mutably, which starting or stopping a component takes, keeps it from going back.
pub struct PooledControlPlane<'a> {
    pool: &'a ControlPlanePool,
    /// `None` only while it is being dropped.
    plane: Option<ControlPlane>,
    at_first: Contents,
    reusable: AtomicBool,
}

#[derive(Default)]
struct Contents {
    /// The revision at which each key of etcd's was last written.
    revisions: BTreeMap<String, String>,
    files: BTreeSet<PathBuf>,
}

impl ControlPlanePool {
    /// An empty pool. `set_up` runs once on each control plane that it starts.
    pub const fn new(set_up: fn(&ControlPlane)) -> Self {
        Self {
            set_up,
            idle: Mutex::new(Vec::new()),
        }
    }

    /// An idle control plane, or else a new one.
    pub fn take(&self) -> PooledControlPlane<'_> {
        let idle = self.idle.lock().pop();
        let (plane, at_first) = idle.unwrap_or_else(|| {
            let plane = ControlPlane::start();
            (self.set_up)(&plane);
            let contents = Contents::of(&plane);
            (plane, contents)
        });
        PooledControlPlane {
            pool: self,
            plane: Some(plane),
            at_first,
            reusable: AtomicBool::new(true),
        }
    }
}

impl PooledControlPlane<'_> {
    /// Keeps it from going back. For a test whose last writes may still be on their way as it ends.
    pub fn forbid_reuse(&self) {
        self.reusable.store(false, Ordering::Relaxed);
    }
}

impl Deref for PooledControlPlane<'_> {
    type Target = ControlPlane;

    fn deref(&self) -> &ControlPlane {
        self.plane.as_ref().expect("it has not been dropped")
    }
}

impl DerefMut for PooledControlPlane<'_> {
    fn deref_mut(&mut self) -> &mut ControlPlane {
        self.forbid_reuse();
        self.plane.as_mut().expect("it has not been dropped")
    }
}

impl Drop for PooledControlPlane<'_> {
    fn drop(&mut self) {
        if let Some(plane) = self.plane.take()
            && *self.reusable.get_mut()
            && !std::thread::panicking()
            && self.at_first.restore(&plane)
        {
            let at_first = std::mem::take(&mut self.at_first);
            self.pool.idle.lock().push((plane, at_first));
        }
    }
}

impl Contents {
    fn of(plane: &ControlPlane) -> Self {
        let mut range = keys_under("/registry/");
        range["keys_only"] = true.into();
        let answer = etcd::call(&plane.etcd_url, "range", &range);
        let revisions = answer["kvs"].as_array().into_iter().flatten().map(|entry| {
            let key = BASE64_STANDARD.decode(entry["key"].as_str().unwrap_or_default());
            let key = String::from_utf8(key.expect("base64")).expect("a key in UTF-8");
            (key, entry["mod_revision"].to_string())
        });
        let files = fs::read_dir(plane.sandbox.path()).expect("list the sandbox");
        Self {
            revisions: revisions
                .filter(|(key, _)| !API_SERVERS_OWN.iter().any(|own| key.starts_with(own)))
                .collect(),
            files: files.flatten().map(|entry| entry.path()).collect(),
        }
    }

    /// Deletes what a test has added. False if that does not undo all that the test did.
    fn restore(&self, plane: &ControlPlane) -> bool {
        let used = Self::of(plane);
        for (prefix, collection) in DELETABLE {
            if used.revisions.keys().any(|key| key.starts_with(prefix)) {
                // Behind the API server's back, so that no finalizer or grace period keeps anything.
                let deleted = etcd::call(&plane.etcd_url, "deleterange", &keys_under(prefix));
                let revision = deleted["header"]["revision"].as_str().expect("a revision");
                let list = format!(
                    "{collection}?resourceVersionMatch=NotOlderThan&resourceVersion={revision}"
                );
                eventually("the API server's cache has seen the deletion", || {
                    plane.api.call("GET", &list, &Value::Null).is_ok()
                });
            }
        }
        for path in used.files.difference(&self.files) {
            let _ = fs::remove_file(path).or_else(|_| fs::remove_dir_all(path));
        }
        let now = Self::of(plane);
        now.revisions == self.revisions && now.files.is_subset(&self.files)
    }
}

/// The range of the keys that start with `prefix`, which ends in a slash.
fn keys_under(prefix: &str) -> Value {
    // `0` is the character after the slash.
    let end = format!("{}0", prefix.trim_end_matches('/'));
    json!({"key": BASE64_STANDARD.encode(prefix), "range_end": BASE64_STANDARD.encode(end)})
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::control_plane::User;

    #[test]
    fn a_control_plane_is_handed_on_only_as_it_was_at_first() {
        let pool = ControlPlanePool::new(|plane| plane.api.create_namespace("kept"));
        let first = pool.take();
        let token = first.token(User::Admin);
        first.api.join("n1", &[]);
        let finalizer = json!({"metadata": {"finalizers": ["example.com/never"]}});
        first.api.patch("/api/v1/nodes/n1", &finalizer);
        let file = first.sandbox.write("left-over", "");
        drop(first);

        let second = pool.take();
        assert_eq!(second.token(User::Admin), token);
        assert!(second.api.list("/api/v1/nodes").is_empty() && !file.exists());
        let label = json!({"metadata": {"labels": {"a": "b"}}});
        second.api.patch("/api/v1/namespaces/kept", &label);
        drop(second);
        assert!(pool.idle.lock().is_empty());
    }
}
