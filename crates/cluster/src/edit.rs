//! Changes that a person asks for: a node's taints, or an emergency release.

use serde::{Deserialize, de::IgnoredAny};
use serde_json::{Value, json};
use taintgate_gate::state_with_opened;
use taintgate_model::{
    Str,
    object::{Kind, Node},
    taint::Taint,
    time::Timestamp,
};

use crate::{Api, ApiError, Collection, NodeWrite, retry_throttled, write::MEDIA_TYPE};

/// How often a node is read and decided on again after losing a race.
const ATTEMPTS: usize = 30;

/// How to write.
#[derive(Clone, Copy, Debug)]
pub struct WriteOptions<'a> {
    /// The name under which the API server records the change.
    pub field_manager: &'a str,
    /// Have the server check the write, but not store it.
    pub dry_run: bool,
    /// The key of a gate with `Replace` that the write opens, which is then noted on the node.
    pub opens: Option<&'a Str>,
}

impl Api {
    /// Reads one node whole.
    pub async fn node(&self, name: &str) -> Result<Value, ApiError> {
        self.get(&format!("/api/v1/nodes/{}", escaped(name))).await
    }

    /// Gives the node the taints that `decide` returns, with the guarded write. If the node has
    /// changed meanwhile, it is read and decided on again. Returns the node as it then is, and the
    /// rest of what `decide` returned last.
    pub async fn edit_taints<T>(
        &self,
        mut object: Value,
        options: WriteOptions<'_>,
        decide: impl Fn(&Node) -> (Option<Vec<Taint>>, T),
    ) -> Result<(Value, T), ApiError> {
        let mut attempts = 1;
        loop {
            let node = Node::deserialize(&object)?;
            let (taints, outcome) = decide(&node);
            let Some(taints) = taints else {
                return Ok((object, outcome));
            };
            let state =
                (options.opens).and_then(|key| state_with_opened(node.state.as_deref(), key));
            let write = NodeWrite::new(&node, &taints, state.as_ref().or(node.state.as_ref()));
            let dry_run = if options.dry_run { "&dryRun=All" } else { "" };
            let path = format!(
                "/api/v1/nodes/{}?fieldManager={}{dry_run}",
                node.name,
                escaped(options.field_manager)
            );
            let send = || self.submit(http::Request::patch(&path), MEDIA_TYPE, &write.patch);
            match retry_throttled(send).await {
                Err(error) if error.code() == Some(409) && attempts < ATTEMPTS => attempts += 1,
                written => return Ok((written?, outcome)),
            }
            object = self.node(&node.name).await?;
        }
    }

    /// Sets a stored gate's `taintgate.dev/release-until`, and beside it who did so and why.
    pub async fn release_until(
        &self,
        gate: &str,
        until: Timestamp,
        reason: &str,
    ) -> Result<(), ApiError> {
        let patch = json!({"metadata": {"annotations": {"taintgate.dev/release-until": format!("{until:.0}"), "taintgate.dev/release-reason": reason}}});
        let path = format!("{}/{gate}", Collection::all(Kind::TaintGate).path());
        retry_throttled(|| self.patch::<IgnoredAny>(&path, &patch))
            .await
            .map(drop)
    }

    /// Who the API server takes us for.
    pub async fn user(&self) -> Result<String, ApiError> {
        let review = json!({"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"});
        let path = "/apis/authentication.k8s.io/v1/selfsubjectreviews";
        let review: Value = retry_throttled(|| self.create(path, &review)).await?;
        Ok(review["status"]["userInfo"]["username"]
            .as_str()
            .unwrap_or_default()
            .into())
    }
}

/// What a user typed, as one segment of a path or one value of a query.
fn escaped(text: &str) -> String {
    percent_encoding::utf8_percent_encode(text, percent_encoding::NON_ALPHANUMERIC).to_string()
}
