//! The objects that peers need. They exist only during a peer's turn, so that each turn starts alike
//! and what a peer has stored in them does not stay in the API server's memory.

use std::path::{self, PathBuf};

use anyhow::{Context, Result};
use taintgate_testkit::{ControlPlane, eventually};

/// Files, in the order in which they are applied.
#[derive(Clone, Default)]
pub(super) struct Objects(Vec<String>);

impl Objects {
    pub(super) fn new(files: &[PathBuf]) -> Result<Self> {
        let found = files.iter().map(|file| {
            let whole = path::absolute(file).ok().filter(|file| file.is_file());
            let whole = whole.with_context(|| format!("--apply: no file {}", file.display()))?;
            Ok(whole.to_string_lossy().into_owned())
        });
        found.collect::<Result<_>>().map(Self)
    }

    pub(super) fn apply(&self, plane: &ControlPlane) {
        for file in &self.0 {
            // The one before it may have been its CRD.
            eventually(&format!("kubectl applies {file}"), || {
                plane.try_kubectl(&["apply", "-f", file]).status.success()
            });
        }
    }

    pub(super) fn delete(&self, plane: &ControlPlane) {
        // The peer has been stopped, and will not take its finalizers off.
        let patch = r#"{"metadata": {"finalizers": null}}"#;
        for file in self.0.iter().rev() {
            plane.kubectl(&["patch", "-f", file, "--type=merge", "-p", patch]);
            plane.kubectl(&["delete", "-f", file]);
        }
    }
}
