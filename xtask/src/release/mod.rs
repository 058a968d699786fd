//! What is shipped: `cargo xtask image` and `cargo xtask dist`.

pub(crate) mod dist;
pub(crate) mod files;
pub(crate) mod image;
mod licences;
mod platform;
