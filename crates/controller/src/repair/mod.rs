//! Acts on the nodes that are past a timeout: marks them with a condition, and deletes them.
//!
//! Each of the three jobs has a loop of its own, and reads what to do from the reconciler.

mod conditions;
mod replace;
mod review;

use taintgate_cluster::Api;

use crate::{leader::Leadership, reconciler::Shared};

/// Never returns.
pub(crate) async fn run(api: Api, shared: Shared, leadership: Leadership) {
    tokio::join!(
        review::review_rights(&api, &shared),
        conditions::write_conditions(&api, &shared, &leadership),
        replace::replace_nodes(&api, &shared, &leadership),
    );
}
