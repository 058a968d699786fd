//! Runs the commands that the manual gives, as they stand there.

use std::{env, fs, path::Path, process::Command};

use crate::{assets::binary, repository::repository, sandbox::Sandbox};

/// The code blocks in one language under a heading of a page of `docs`.
#[track_caller]
pub fn blocks(page: &str, heading: &str, language: &str) -> Vec<String> {
    let text = fs::read_to_string(repository().join("docs").join(page)).expect("read the page");
    let (_, rest) = text
        .split_once(&format!("\n## {heading}\n"))
        .expect("the page has the heading");
    let section = rest.split("\n## ").next().unwrap_or_default();
    let fenced = section.split("```").skip(1).step_by(2);
    let own = fenced.filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n'));
    own.map(String::from).collect()
}

/// A shell in the sandbox that stops at the first failure. On its path are the sandbox's folder `bin`,
/// this taintgate, helm, kubectl and the system's programs.
pub fn shell(sandbox: &Sandbox, taintgate: &Path, script: &str) -> Command {
    let programs = [taintgate.into(), binary("helm"), binary("kubectl")];
    let folders = programs
        .iter()
        .filter_map(|program| program.parent().map(Path::to_owned));
    let system = env::var_os("PATH").unwrap_or_default();
    let path = [sandbox.path().join("bin")]
        .into_iter()
        .chain(folders)
        .chain(env::split_paths(&system));
    let mut command = sandbox.command("/bin/sh");
    command
        .env(
            "PATH",
            env::join_paths(path).expect("folders without a colon"),
        )
        .args(["-ec", script]);
    command
}
