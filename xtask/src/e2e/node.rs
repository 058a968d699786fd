//! A real node: containerd and a kubelet.

use std::{fs, path::Path};

use anyhow::Result;
use serde_json::json;
use taintgate_testkit::{ControlPlane, Process, User, binary, eventually, kubelet::taint};

use super::isolation::{NODE_IP, PATH, system};
use crate::{
    cargo::output,
    release::{files::Files, image::Image},
};

pub(super) const NAME: &str = "node-1";
/// The image of every pod but the controller's. Its one program is `/busybox`.
pub(super) const BUSYBOX: &str = "example.com/busybox:1";
const SOCKET: &str = "/run/containerd/containerd.sock";

/// If the test fails, the ends of its logs are printed.
pub(super) struct Node([Process; 2]);

impl Node {
    pub(super) fn start(plane: &ControlPlane, image: &Path, startup_taint: &str) -> Result<Self> {
        let sandbox = &plane.sandbox;
        let networks = sandbox.path().join("networks");
        let network = json!({"cniVersion": "0.3.1", "name": "lo", "type": "loopback"});
        fs::create_dir(&networks)?;
        fs::write(networks.join("lo.conf"), network.to_string())?;
        let plugins = system("loopback")?.with_file_name("");
        let settings = format!(
            r#"version = 2
disabled_plugins = ["io.containerd.internal.v1.opt"]
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "{BUSYBOX}"
restrict_oom_score_adj = true
disable_apparmor = true
containerd.snapshotter = "native"
cni = {{ bin_dir = {plugins:?}, conf_dir = {networks:?} }}
"#
        );
        let mut containerd = sandbox.command(system("containerd")?);
        containerd.env("PATH", PATH).arg("--config");
        let containerd = sandbox.spawn(containerd.arg(sandbox.write("containerd.toml", settings)));
        eventually("containerd listens", || Path::new(SOCKET).exists());

        let mut root = Files::default();
        root.add_program("busybox", &system("busybox")?)?;
        let busybox = Image::new(&root, &json!({"Cmd": ["/busybox", "sleep", "3600"]}))?;
        for archive in [
            &sandbox.write("busybox.tar", busybox.archive(BUSYBOX)?),
            image,
        ] {
            let import = [
                "--namespace=k8s.io",
                "images",
                "import",
                "--snapshotter=native",
            ];
            output(sandbox.command(system("ctr")?).args(import).arg(archive))?;
        }

        let settings = json!({
            "apiVersion": "kubelet.config.k8s.io/v1beta1",
            "kind": "KubeletConfiguration",
            "registerWithTaints": [taint(startup_taint)],
            "containerRuntimeEndpoint": format!("unix://{SOCKET}"),
            // Nothing but this test can reach it.
            "address": NODE_IP,
            "authentication": {"anonymous": {"enabled": true}, "webhook": {"enabled": false}},
            "authorization": {"mode": "AlwaysAllow"},
            // The machine is not ours to manage.
            "cgroupsPerQOS": false,
            "enforceNodeAllocatable": [],
            "evictionHard": {"memory.available": "1Mi"},
            "failSwapOn": false,
            "featureGates": {"KubeletInUserNamespace": true},
            "makeIPTablesUtilChains": false,
            "oomScoreAdj": 0,
            "resolvConf": "",
        });
        let mut kubelet = sandbox.command(binary("kubelet"));
        kubelet
            .env("PATH", PATH)
            .args(["--hostname-override", NAME, "--node-ip", NODE_IP])
            .arg("--volume-plugin-dir=/run/volume-plugins")
            .arg("--config")
            .arg(sandbox.write("kubelet.json", settings.to_string()))
            .arg("--kubeconfig")
            .arg(plane.kubeconfig(User::Admin));
        Ok(Self([sandbox.spawn(&mut kubelet), containerd]))
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        for process in self.0.iter().filter(|_| std::thread::panicking()) {
            let log = process.log();
            eprintln!(
                "--- a log ends:\n{}",
                &log[log.floor_char_boundary(log.len().saturating_sub(5000))..]
            );
        }
    }
}
