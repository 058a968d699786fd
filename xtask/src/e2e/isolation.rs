//! Gives the test a network, mounts and process IDs of its own, so that the kubelet changes nothing
//! on the machine and nothing outlives the test.

use std::{
    env,
    ffi::OsString,
    fs,
    path::{Path, PathBuf},
    process::{self, Command},
};

use anyhow::{Context, Result, ensure};
use taintgate_testkit::binary;

use crate::cargo::output;

/// The node's address, which may not be a loopback one. It exists only inside the namespace.
pub(super) const NODE_IP: &str = "192.0.2.1";
pub(super) const PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";
const PACKAGES: &str = "containerd runc containernetworking-plugins busybox-static iproute2";
const NAMESPACES: [&str; 6] = [
    "--net",
    "--mount",
    "--pid",
    "--fork",
    "--kill-child",
    "--mount-proc",
];
/// A kubelet sets each of these unless it has this value already, and exits if it cannot.
const KERNEL_SETTINGS: [(&str, &str); 6] = [
    ("kernel/keys/root_maxbytes", "25000000"),
    ("kernel/keys/root_maxkeys", "1000000"),
    ("kernel/panic", "10"),
    ("kernel/panic_on_oops", "1"),
    ("vm/overcommit_memory", "1"),
    ("vm/panic_on_oom", "0"),
];

/// A program of the system's.
pub(super) fn system(name: &str) -> Result<PathBuf> {
    let folders = PATH.split(':').chain(["/usr/lib/cni", "/opt/cni/bin"]);
    let mut candidates = folders.map(|folder| Path::new(folder).join(name));
    let found = candidates.find(|path| path.is_file());
    found.with_context(|| format!("{name} is not installed; on Debian, install {PACKAGES}"))
}

fn unshare(sudo: bool) -> Result<Command> {
    let mut command = Command::new(system(if sudo { "sudo" } else { "env" })?);
    command.arg(system("unshare")?).args(NAMESPACES);
    Ok(command)
}

/// Fails, before anything slow is built, if the test cannot run here. Installs what is pinned,
/// since there is no network inside.
pub(super) fn prepare(sudo: bool) -> Result<()> {
    for name in [
        "containerd",
        "ctr",
        "runc",
        "loopback",
        "busybox",
        "ip",
        "mount",
    ] {
        system(name)?;
    }
    let busybox = Command::new(system("ldd")?)
        .arg(system("busybox")?)
        .output()?;
    ensure!(
        !busybox.status.success(),
        "busybox must be a static build; on Debian, install busybox-static"
    );
    ensure!(
        unshare(sudo)?.arg("true").status()?.success(),
        "a kubelet needs root, with the right to make namespaces; pass --sudo, or use a privileged container"
    );
    for name in ["etcd", "kube-apiserver", "kubectl", "kubelet", "helm"] {
        binary(name);
    }
    Ok(())
}

/// Runs this program again, inside.
pub(super) fn enter(sudo: bool, image: &Path) -> Result<()> {
    let mut command = unshare(sudo)?;
    command.args(["env", "-i", &format!("PATH={PATH}"), "TMPDIR=/run"]);
    for name in ["HOME", "XDG_CACHE_HOME", "KUBEBUILDER_ASSETS"] {
        let setting = |value| OsString::from_iter([name.into(), "=".into(), value]);
        command.args(env::var_os(name).map(setting));
    }
    command
        .arg(env::current_exe()?)
        .args(env::args_os().skip(1))
        .arg("--inside")
        .arg(image);
    ensure!(command.status()?.success(), "the end-to-end test failed");
    Ok(())
}

/// Brings up the private network, and hides the folders that a kubelet writes to.
pub(super) fn set_up_inside() -> Result<()> {
    ensure!(
        process::id() == 1,
        "--inside is for the test's own use; leave it out"
    );
    for folder in ["/run", "/var/lib", "/var/log"] {
        output(Command::new("mount").args(["-t", "tmpfs", "tmpfs", folder]))?;
    }
    shield_kernel_settings()?;
    output(Command::new("ip").args(["link", "set", "lo", "up"]))?;
    output(Command::new("ip").args(["address", "add", NODE_IP, "dev", "lo"]))?;
    Ok(())
}

/// The settings are the whole machine's. So the kubelet may not write them, and reads stand-ins.
fn shield_kernel_settings() -> Result<()> {
    let cover = |with: &str, path: &str| {
        output(Command::new("mount").args(["--bind", "-o", "ro", with, path]))
    };
    for folder in ["/proc/sys/kernel", "/proc/sys/vm"] {
        cover(folder, folder)?;
    }
    for (name, value) in KERNEL_SETTINGS {
        let stand_in = format!("/run/{}", name.replace('/', "."));
        fs::write(&stand_in, value)?;
        cover(&stand_in, &format!("/proc/sys/{name}"))?;
    }
    Ok(())
}
