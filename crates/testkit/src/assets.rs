//! Finds the control plane and the tools that check the project, and installs them on first use.

use std::{
    env, fs,
    hash::{DefaultHasher, Hasher},
    io::{self, Write},
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use crate::repository::{cargo, repository};

/// A conda-forge package for `linux-64`.
struct Package {
    name: &'static str,
    extension: &'static str,
    sha256: &'static str,
    binaries: &'static [&'static str],
}

const CONTROL_PLANE: [Package; 3] = [
    Package {
        name: "etcd-3.4.16-ha8f183a_0",
        extension: "tar.bz2",
        sha256: "0ecaf7feef2caa0eb0d9f7fb5054c40a54d269167020ec870f8697617361e8a4",
        binaries: &["etcd"],
    },
    Package {
        name: "kubernetes-client-1.34.3-h6950dcc_0",
        extension: "conda",
        sha256: "1d64241b9bc5bd6513094543b98e19ce80918b9df392cee6e001aebaafadcc8e",
        binaries: &["kubectl"],
    },
    Package {
        name: "kubernetes-server-1.34.3-h6950dcc_0",
        extension: "conda",
        sha256: "631a0431adb3dde7c9599b4dc0f8b8b2c53d2c7bb3b1dc558f66adef0024c907",
        binaries: &[
            "kube-apiserver",
            "kube-controller-manager",
            "kube-scheduler",
        ],
    },
];

const TOOLS: [Package; 5] = [
    Package {
        name: "actionlint-1.7.12-h8bc977c_0",
        extension: "conda",
        sha256: "1fff5ee0d83045ef90104ca83f52b4c44feb4ab2036fc7903fe9733f50721209",
        binaries: &["actionlint"],
    },
    Package {
        name: "cargo-deny-0.19.0-hb17b654_0",
        extension: "conda",
        sha256: "2fde7b941f0dbffabd1bbf73bd28bc7f68b122b3aa096fb8da26feca76000ce8",
        binaries: &["cargo-deny"],
    },
    Package {
        name: "kubernetes-helm-4.2.0-h519d9b9_0",
        extension: "conda",
        sha256: "3ffe57d53a8e727ac8c896efad0c2cd334bda2aa9d79332a0b63beccbbff693b",
        binaries: &["helm"],
    },
    Package {
        name: "kubernetes-node-1.34.3-h6950dcc_0",
        extension: "conda",
        sha256: "d1f62e267993e810823d9feecd9937b0295115d285a703e345630a9df4131c16",
        binaries: &["kubelet"],
    },
    Package {
        name: "prometheus-2.34.0-ha8f183a_0",
        extension: "tar.bz2",
        sha256: "8fa3d0b91d722c2e98ce9f74f497f9e5a7134f60cd9454766a84bd887b948954",
        binaries: &["prometheus"],
    },
];

/// The path of a program that a pinned package has: from the folder `KUBEBUILDER_ASSETS` if that is
/// set and has it, else from the cache. A control plane is never put together from both.
pub fn binary(name: &str) -> PathBuf {
    let has_it = |package: &&Package| package.binaries.contains(&name);
    if let Some(folder) = env::var_os("KUBEBUILDER_ASSETS").filter(|folder| !folder.is_empty()) {
        let path = Path::new(&folder).join(name);
        if path.is_file() {
            return std::path::absolute(path).expect("find the current folder");
        }
        assert!(
            TOOLS.iter().any(|package| has_it(&package)),
            "{} does not exist; put it there, or unset KUBEBUILDER_ASSETS to have it installed",
            path.display()
        );
    }
    assert!(
        (env::consts::OS, env::consts::ARCH) == ("linux", "x86_64"),
        "{name} installs itself only on x86-64 Linux; set KUBEBUILDER_ASSETS to a folder that has it"
    );
    let package = CONTROL_PLANE.iter().chain(&TOOLS).find(has_it);
    let package = package.unwrap_or_else(|| panic!("no pinned package has {name}"));
    let folder = cache().join(package.name);
    if let Err(error) = install(package, &folder) {
        panic!("cannot install {name}: {error}; or set KUBEBUILDER_ASSETS to a folder that has it");
    }
    folder.join("bin").join(name)
}

fn cache() -> PathBuf {
    let base = env::var_os("XDG_CACHE_HOME")
        .map(PathBuf::from)
        .filter(|path| path.is_absolute());
    let base = base.or_else(|| Some(env::home_dir()?.join(".cache")));
    base.unwrap_or_else(|| repository().join("target"))
        .join("taintgate")
}

fn install(package: &Package, folder: &Path) -> io::Result<()> {
    if folder.exists() {
        return Ok(());
    }
    fs::create_dir_all(cache())?;
    // Tests run side by side, in threads and in processes. One installs and the others wait.
    let lock = fs::File::create(cache().join("install.lock"))?;
    lock.lock()?;
    if folder.exists() {
        return Ok(());
    }
    // Not `eprintln!`, which the test harness would swallow.
    writeln!(
        io::stderr(),
        "Installing {} into {} (once)",
        package.name,
        cache().display()
    )?;
    let file = format!("{}.{}", package.name, package.extension);
    run(Command::new(installer()?)
        .args(["linux-64", &file, package.sha256])
        .arg(folder))
}

/// `tools/fetch`, built once for each version of its sources. Only the program is kept, since what
/// it is built from takes more room than the control plane does.
fn installer() -> io::Result<PathBuf> {
    let sources = repository().join("tools/fetch");
    let mut version = DefaultHasher::new();
    for name in ["Cargo.lock", "Cargo.toml", "src/main.rs"] {
        version.write(&fs::read(sources.join(name))?);
    }
    let installer = cache().join(format!("fetch-{:016x}", version.finish()));
    if !installer.exists() {
        // `.ci/run` lints it in this folder, which leaves its dependencies built.
        let target = repository().join("target/fetch");
        run(cargo()
            .args(["build", "--locked", "--target-dir"])
            .arg(&target)
            .current_dir(sources))?;
        // By another process: a child that some test starts meanwhile would inherit the open file,
        // and a program that is open for writing cannot be run.
        let draft = installer.with_extension("draft");
        run(Command::new("cp")
            .arg(target.join("debug/taintgate-fetch"))
            .arg(&draft))?;
        fs::rename(draft, &installer)?;
        fs::remove_dir_all(target)?;
    }
    Ok(installer)
}

fn run(command: &mut Command) -> io::Result<()> {
    command.env_remove("RUST_BACKTRACE").stdin(Stdio::null());
    match command.status()?.success() {
        true => Ok(()),
        false => Err(io::Error::other("see the installer's message above")),
    }
}
