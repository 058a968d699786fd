//! What a release is named after.

use std::env::consts::ARCH;

pub(super) const VERSION: &str = env!("CARGO_PKG_VERSION");

/// The processor, as Go and so as image registries and krew name it.
pub(super) fn architecture() -> &'static str {
    match ARCH {
        "x86_64" => "amd64",
        "aarch64" => "arm64",
        other => other,
    }
}
