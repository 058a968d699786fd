//! Runs the real `taintgate run`, and looks at it from outside.

use std::{path::Path, process::Command};

use crate::{
    api::http,
    sandbox::{Process, Sandbox},
    wait::eventually,
};

/// A running controller. If the test fails, its log is printed.
pub struct Controller {
    /// The process.
    pub process: Process,
    /// `host:port` of its probes, metrics and pages.
    pub http: String,
    /// `host:port` of its log levels.
    pub admin: String,
}

impl Controller {
    /// `taintgate run` on ports of the kernel's choosing. Add arguments, then [`Self::spawn`] it.
    pub fn command(sandbox: &Sandbox, taintgate: &Path, kubeconfig: &Path) -> Command {
        let mut command = sandbox.command(taintgate);
        command.env("KUBECONFIG", kubeconfig);
        command.args([
            "run",
            "--http-address=127.0.0.1:0",
            "--admin-address=127.0.0.1:0",
        ]);
        command
    }

    /// Starts it, and waits until it listens.
    pub fn spawn(sandbox: &Sandbox, command: &mut Command) -> Self {
        let mut process = sandbox.spawn(command);
        eventually("the controller listens", || {
            assert!(
                process.exit_status().is_none(),
                "the controller exited:\n{}",
                process.log()
            );
            process
                .log()
                .split_once("listening")
                .is_some_and(|(_, rest)| rest.contains('\n'))
        });
        // The same words stand in the text and the JSON format, between different punctuation.
        let log = process.log();
        let address = |label: &str| {
            let words = log
                .split([' ', '\t', '\n', '=', '"'])
                .filter(|word| !["", ":"].contains(word));
            words
                .skip_while(|word| *word != label)
                .nth(1)
                .expect("an address")
                .to_owned()
        };
        Self {
            http: address("http"),
            admin: address("admin"),
            process,
        }
    }

    /// Waits until `/readyz` says yes.
    #[must_use]
    pub fn ready(self) -> Self {
        eventually("the controller is ready", || self.get("/readyz").0 == 200);
        self
    }

    /// The status and body of a page on `--http-address`.
    pub fn get(&self, path: &str) -> (u16, String) {
        http("GET", &format!("http://{}{path}", self.http), "")
    }

    /// The value of one series, written as `/metrics` writes it.
    pub fn metric(&self, series: &str) -> Option<f64> {
        let (_, page) = self.get("/metrics");
        page.lines()
            .find_map(|line| line.strip_prefix(series)?.strip_prefix(' ')?.parse().ok())
    }

    /// Waits until the log has this text.
    #[track_caller]
    pub fn await_log(&self, text: &str) {
        eventually(&format!("the log says {text:?}"), || {
            self.process.log().contains(text)
        });
    }
}

impl Drop for Controller {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let log = self.process.log();
            let lines: Vec<&str> = log.lines().collect();
            eprintln!(
                "--- the controller's log ends:\n{}",
                lines[lines.len().saturating_sub(60)..].join("\n")
            );
        }
    }
}
