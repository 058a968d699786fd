//! `cargo xtask e2e`: the chart and the image, on a real kubelet.

mod isolation;
mod node;

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::Command,
    time::{Duration, Instant},
};

use anyhow::Result;
use serde_json::{Value, json};
use taintgate_testkit::{
    ControlPlane, User, binary, consistently, eventually, http, kubelet, repository,
};

use self::{
    isolation::NODE_IP,
    node::{BUSYBOX, NAME, Node},
};
use crate::{cargo::output, release};

const KEY: &str = "example.com/agent-not-ready";
const PODS: &str = "/api/v1/namespaces/default/pods";
const OURS: &str = "--namespace=taintgate-system";
const HTTP_PORT: u16 = 19471;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Build as yourself, and run only the test under sudo
    #[arg(long)]
    sudo: bool,
    /// Test nothing: open a shell beside the cluster and its tainted node, with kubectl and Helm
    #[arg(long)]
    shell: bool,
    #[arg(long, hide = true, value_name = "IMAGE")]
    inside: Option<PathBuf>,
}

pub(crate) fn run(args: &Args) -> Result<()> {
    let Some(image) = &args.inside else {
        isolation::prepare(args.sudo)?;
        return isolation::enter(args.sudo, &release::image::run()?);
    };
    isolation::set_up_inside()?;
    if args.shell {
        shell(image)
    } else {
        test(image)
    }
}

fn shell(image: &Path) -> Result<()> {
    let plane = control_plane();
    let _node = Node::start(&plane, image, "cni.istio.io/not-ready:NoSchedule")?;
    eventually("the node registers", || {
        !plane.api.list("/api/v1/nodes").is_empty()
    });
    let tools = ["kubectl", "helm"].map(|name| binary(name).with_file_name(""));
    let path = env::join_paths(tools.into_iter().chain(env::split_paths(isolation::PATH)))?;
    println!("There is one node, no kube-proxy and no network. The image is loaded. Give Helm:");
    println!(
        "  --set replicas=1,apiServer.host=127.0.0.1,apiServer.port={}",
        api_port(&plane)?
    );
    let mut bash = Command::new("bash");
    bash.env("PATH", path)
        .env("KUBECONFIG", plane.kubeconfig(User::Admin))
        .status()?;
    Ok(())
}

fn api_port(plane: &ControlPlane) -> Result<u16> {
    let server = plane.kubectl(&[
        "config",
        "view",
        "-o=jsonpath={.clusters[0].cluster.server}",
    ]);
    Ok(server.rsplit(':').next().unwrap_or_default().parse()?)
}

fn test(image: &Path) -> Result<()> {
    let start = Instant::now();
    let passed = |step: &str| println!("{:5.1}s  {step}", start.elapsed().as_secs_f64());
    let plane = control_plane();
    let api = &plane.api;
    let await_taints = |taints: &[&str]| {
        eventually(&format!("the node has the taints {taints:?}"), || {
            let node = api.call("GET", &format!("/api/v1/nodes/{NAME}"), &Value::Null);
            node.is_ok_and(|node| kubelet::taints_of(&node) == taints)
        });
    };
    let startup_taint = format!("{KEY}:NoSchedule");
    let _node = Node::start(&plane, image, &startup_taint)?;
    await_taints(&[&startup_taint]);
    passed("the kubelet registers its node, tainted");

    install_chart(&plane)?;
    let log = || plane.kubectl(&["logs", OURS, "deployment/taintgate"]);
    assert!(log().contains("listening"), "{}", log());
    passed("Helm installs the chart, and the controller starts from the image on that node");

    let switches = plane.sandbox.path().join("switches");
    fs::create_dir(&switches)?;
    api.create(
        "/apis/apps/v1/namespaces/default/daemonsets",
        &agent(&switches),
    );
    let agent = format!("{PODS}/{}", api.await_pod("default", "agent", NAME));
    eventually("the agent runs", || {
        api.get(&agent)["status"]["phase"] == "Running"
    });
    refused_workload(&plane, "first");
    eventually("the gate says what it waits for", || {
        plane
            .kubectl(&["get", "taintgates"])
            .contains("is not Ready")
    });
    consistently(Duration::from_secs(3), "the node is held", || {
        api.taints(NAME) == [startup_taint.as_str()]
    });
    passed("the agent runs but fails its probe, so a workload waits");

    fs::write(switches.join("ready"), "")?;
    await_taints(&[]);
    let first_runs = || api.get(&format!("{PODS}/first"))["status"]["phase"] == "Running";
    eventually("the workload runs", first_runs);

    assert!(
        log().contains(&format!("Removed {startup_taint}")),
        "{}",
        log()
    );
    passed("the probe passes, the taint goes, and the workload runs");

    pages_are_for_port_forward_only(&plane);
    passed("the status page answers through port-forward, and not on the node's address");

    fs::write(switches.join("dead"), "")?;
    await_taints(&[&format!("{KEY}=taintgate:NoSchedule")]);
    refused_workload(&plane, "second");
    assert!(first_runs());
    assert!(!log().contains("\terror\t"), "{}", log());
    passed("the agent dies, the gate closes, and the next workload waits");

    // Their control groups belong to the machine, and go only with them.
    helm(&plane, &["uninstall", "taintgate"])?;
    plane.kubectl(&["delete", "daemonsets,pods", "--all"]);
    eventually("no pod is left", || api.list("/api/v1/pods").is_empty());
    assert_eq!(
        api.list("/apis/taintgate.dev/v1alpha1/taintgates"),
        [Value::Null; 0]
    );
    passed("Helm uninstalls it");
    Ok(())
}

fn control_plane() -> ControlPlane {
    let mut plane = ControlPlane::start_with(&[
        "--disable-admission-plugins=",
        "--kubelet-preferred-address-types=InternalIP",
    ]);
    plane.start_scheduler();
    plane.start_controllers(&[
        "daemonset-controller",
        "deployment-controller",
        "garbage-collector-controller",
        "node-lifecycle-controller",
        "replicaset-controller",
        "root-ca-certificate-publisher-controller",
        "serviceaccount-controller",
    ]);
    plane
}

fn helm(plane: &ControlPlane, args: &[&str]) -> Result<String> {
    let mut helm = plane.sandbox.command(binary("helm"));
    output(
        helm.env("KUBECONFIG", plane.kubeconfig(User::Admin))
            .args(args)
            .arg(OURS),
    )
}

fn install_chart(plane: &ControlPlane) -> Result<()> {
    let values = json!({
        "replicas": 1,
        // There is no kube-proxy, and so no Service address.
        "apiServer": {"host": "127.0.0.1", "port": api_port(plane)?},
        "gates": {"agent": {
            "taint": {"key": KEY},
            "requires": [{"daemonSet": {"namespace": "default", "name": "agent"}}],
            "retaint": {"when": ["Failure"], "after": "1s"},
        }},
    });
    plane.sandbox.write("values.json", values.to_string());
    let chart = repository().join("charts/taintgate");
    let flags = ["--create-namespace", "--values=values.json"];
    helm(
        plane,
        &[
            &["install", "taintgate", &chart.to_string_lossy()],
            &flags[..],
        ]
        .concat(),
    )?;
    let rollout = [
        "rollout",
        "status",
        OURS,
        "deployment/taintgate",
        "--timeout=120s",
    ];
    assert!(
        plane.try_kubectl(&rollout).status.success(),
        "the controller does not start:\n{}",
        plane.kubectl(&["describe", OURS, "replicasets,pods"])
    );
    Ok(())
}

/// There is no network plugin but loopback, so pods use the node's network.
fn pod_spec(container: &Value) -> Value {
    json!({"hostNetwork": true, "terminationGracePeriodSeconds": 1, "containers": [container]})
}

/// Ready once the folder has a file `ready`, and dead for good once it has `dead`.
fn agent(switches: &Path) -> Value {
    let life = "until test -e /switches/dead; do /busybox sleep 0.2; done; exit 1";
    let probe = json!({"command": ["/busybox", "test", "-e", "/switches/ready"]});
    let mut spec = pod_spec(&json!({
        "name": "agent",
        "image": BUSYBOX,
        "command": ["/busybox", "sh", "-c", life],
        "readinessProbe": {"exec": probe, "periodSeconds": 1, "timeoutSeconds": 10},
        "volumeMounts": [{"name": "switches", "mountPath": "/switches"}],
    }));
    spec["tolerations"] = json!([{"key": KEY, "operator": "Exists"}]);
    spec["volumes"] = json!([{"name": "switches", "hostPath": {"path": switches}}]);
    kubelet::daemon_set("agent", &spec)
}

/// Creates a pod, and waits for the scheduler to refuse it because of a taint.
fn refused_workload(plane: &ControlPlane, name: &str) {
    let spec = pod_spec(&json!({"name": "main", "image": BUSYBOX}));
    plane
        .api
        .create(PODS, &kubelet::pod(name, &json!({}), &spec));
    eventually("the scheduler refuses the workload", || {
        let status = plane.api.get(&format!("{PODS}/{name}"))["status"].to_string();
        status.contains("untolerated taint")
    });
}

fn pages_are_for_port_forward_only(plane: &ControlPlane) {
    let get = |address: &str, path: &str| http("GET", &format!("http://{address}{path}"), "");
    let mut kubectl = plane.sandbox.command(binary("kubectl"));
    kubectl.env("KUBECONFIG", plane.kubeconfig(User::Admin));
    let forward = ["port-forward", OURS, "deployment/taintgate", "8080:http"];
    let _forward = plane.sandbox.spawn(kubectl.args(forward));
    eventually("the status page lists the release", || {
        get("127.0.0.1:8080", "/").1.contains(NAME)
    });
    let direct = format!("{NODE_IP}:{HTTP_PORT}");
    assert_eq!(
        [get(&direct, "/").0, get(&direct, "/metrics").0],
        [403, 200]
    );
}
