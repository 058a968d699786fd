//! Reads Kubernetes' protobuf into the same records as its JSON.
//!
//! Protobuf costs the API server half as much to write, and a field that is not wanted is stepped
//! over by its length. Generated types would decode every field, and would be a second model to keep
//! true. So `schema` names the few fields that the records read, and `de` shows those to serde.

mod de;
mod list;
pub(crate) mod schema;
#[cfg(test)]
mod tests;
mod wire;

pub(crate) use list::{ListReader, status};

pub(crate) const MEDIA_TYPE: &str = "application/vnd.kubernetes.protobuf";
/// A server or a proxy that has no protobuf answers in JSON.
pub(crate) const ACCEPT: &str = "application/vnd.kubernetes.protobuf,application/json";
