//! `cargo xtask dist`: the archive for desktops, its checksum and a krew manifest.

use std::{env::consts::OS, fs, path::Path, process::Command};

use anyhow::{Result, ensure};
use serde_json::json;
use taintgate_testkit::{Sandbox, binary, repository};

use super::{
    files::{Files, gzip, mebibytes, sha256},
    licences::add_licences,
    platform::{VERSION, architecture},
};
use crate::{
    build::{Build, build},
    cargo::output,
};

const COMPLETIONS: [(&str, &str); 3] = [
    ("bash", "taintgate.bash"),
    ("fish", "taintgate.fish"),
    ("zsh", "_taintgate"),
];

pub(crate) fn run(base_url: Option<&str>) -> Result<()> {
    // Not the static build, which would not find names as the rest of a desktop does.
    let taintgate = build(Build::Release)?;
    let os = if OS == "macos" { "darwin" } else { OS };
    let stem = format!("taintgate-{VERSION}-{os}-{}", architecture());
    let mut files = Files::default();
    for name in ["taintgate", "kubectl-taintgate"] {
        files.add_program(&format!("{stem}/{name}"), &taintgate.with_file_name(name))?;
    }
    for (shell, name) in COMPLETIONS {
        let script = output(Command::new(&taintgate).args(["completion", shell]))?;
        files.add(format!("{stem}/completions/{name}"), script);
    }
    add_licences(&mut files, &format!("{stem}/"))?;

    let (name, archive) = (format!("{stem}.tar.gz"), gzip(&files.tar()?)?);
    let (checksum, size) = (sha256(&archive), mebibytes(archive.len()));
    let uri = base_url.map_or(name.clone(), |base| {
        format!("{}/{name}", base.trim_end_matches('/'))
    });
    let krew = json!({
        "apiVersion": "krew.googlecontainertools.github.com/v1alpha2",
        "kind": "Plugin",
        "metadata": {"name": "taintgate"},
        "spec": {
            "version": format!("v{VERSION}"),
            "shortDescription": "Explain, lint and safely apply node taints",
            "platforms": [{
                "selector": {"matchLabels": {"os": os, "arch": architecture()}},
                "uri": uri,
                "sha256": checksum,
                "files": [{"from": format!("{stem}/*"), "to": "."}],
                "bin": "taintgate",
            }],
        },
    });
    let (mut dist, folder) = (Files::default(), repository().join("target/dist"));
    dist.add(&name, archive);
    dist.add("SHA256SUMS", format!("{checksum}  {name}\n"));
    dist.add("taintgate.yaml", serde_saphyr::to_string(&krew)?);
    dist.write_to(&folder)?;
    try_out(&folder.join(&name), &stem)?;
    println!("target/dist/{name} is {size}; SHA256SUMS and the krew manifest are beside it");
    Ok(())
}

/// Unpacks the archive somewhere else, and runs it through the real kubectl.
fn try_out(archive: &Path, stem: &str) -> Result<()> {
    let sandbox = Sandbox::default();
    output(
        Command::new("tar")
            .arg("-xzf")
            .arg(archive)
            .current_dir(sandbox.path()),
    )?;
    let unpacked = sandbox.path().join(stem);
    let mut kubectl = sandbox.command(binary("kubectl"));
    let help = output(kubectl.env("PATH", &unpacked).args(["taintgate", "--help"]))?;
    ensure!(
        help.contains("Usage: kubectl taintgate "),
        "the plugin's help is wrong:\n{help}"
    );
    let licences = fs::read_to_string(unpacked.join("THIRD-PARTY-LICENSES"))?;
    ensure!(licences.contains("\nkube v"), "the licences leave out kube");
    Ok(())
}
