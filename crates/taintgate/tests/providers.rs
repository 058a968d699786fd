//! What providers add to pools, seen through `simulate`.

#![allow(clippy::unwrap_used, reason = "a panic is how a test fails")]

use serde_json::Value;
use taintgate_testkit::Sandbox;

/// The pools that take a pod with this spec, when each document is a file of its own.
fn taking(pools: &[&str], spec: &str) -> String {
    let sandbox = Sandbox::default();
    for (index, pool) in pools.iter().enumerate() {
        sandbox.write(&format!("{index}.yaml"), pool);
    }
    let pod = format!("apiVersion: v1\nkind: Pod\nmetadata: {{name: p}}\nspec: {{{spec}}}");
    sandbox.write("pod.yaml", pod);
    let mut command = sandbox.command(env!("CARGO_BIN_EXE_taintgate"));
    command.args(["explain", "pod/p", "-o", "json", "-f"]);
    let output = command.arg(sandbox.path()).output().unwrap();
    assert_eq!(String::from_utf8_lossy(&output.stderr), "", "{pools:?}");
    let report: Value = serde_json::from_slice(&output.stdout).unwrap();
    let names = report["feasible"].as_array().unwrap().iter();
    let names: Vec<_> = names
        .map(|name| &name.as_str().unwrap()["pool/".len()..])
        .collect();
    names.join(" ")
}

fn check(pools: &[&str], table: &[(&str, &str)]) {
    for (spec, expected) in table {
        assert_eq!(taking(pools, spec), *expected, "{spec}");
    }
}

const ANYWHERE: &str = "tolerations: [{operator: Exists}]";

#[test]
fn aks_taints_and_labels_spot_pools_in_every_format() {
    let pools = [
        "{name: cli, vmSize: Standard_B2s, scaleSetPriority: Spot}",
        "{name: plain, vmSize: Standard_B2s, mode: System}",
        "{apiVersion: infrastructure.cluster.x-k8s.io/v1beta1, kind: AzureManagedMachinePool, metadata: {name: capz}, spec: {scaleSetPriority: Spot}}",
        "{planned_values: {root_module: {resources: [{address: a, type: azurerm_kubernetes_cluster_node_pool, values: {name: tf, priority: Spot}}]}}}",
    ];
    let spot = format!("{ANYWHERE}, nodeSelector: {{kubernetes.azure.com/scalesetpriority: spot}}");
    check(
        &pools,
        &[
            ("", "plain"),
            (&spot, "capz cli tf"),
            ("nodeSelector: {agentpool: plain}", "plain"),
            ("nodeSelector: {kubernetes.azure.com/mode: user}", ""),
        ],
    );
}

#[test]
fn gke_keeps_arm_and_gpu_pools_for_the_pods_that_ask() {
    let pools = [
        "{name: arm, config: {machineType: c4a-standard-8}}",
        "{name: open-arm, config: {machineType: t2a-standard-1, taintConfig: {architectureTaintBehavior: NONE}}}",
        "{name: l4, config: {machineType: g2-standard-4}}",
        "{name: spot, config: {machineType: n2-standard-2, spot: true}}",
        "{planned_values: {root_module: {resources: [{address: a, type: google_container_node_pool, values: {name: t4, node_config: [{machine_type: n1-standard-4, guest_accelerator: [{type: nvidia-tesla-t4, count: 1}]}]}}]}}}",
    ];
    let gpu = "containers: [{resources: {limits: {nvidia.com/gpu: 1}}}], nodeSelector: {cloud.google.com/gke-accelerator: nvidia-tesla-t4, cloud.google.com/machine-family: n1}";
    check(
        &pools,
        &[
            ("", "open-arm spot"),
            ("nodeSelector: {kubernetes.io/arch: arm64}", "arm open-arm"),
            ("nodeSelector: {cloud.google.com/gke-spot: 'true'}", "spot"),
            (gpu, "t4"),
        ],
    );
}

#[test]
fn eks_labels_its_node_groups() {
    let pools = [
        "{nodegroup: {nodegroupName: cheap, capacityType: SPOT, amiType: AL2023_ARM_64_STANDARD, instanceTypes: [m7g.large, c7g.large]}}",
        "{apiVersion: eksctl.io/v1alpha5, kind: ClusterConfig, metadata: {name: c}, managedNodeGroups: [{name: steady, instanceType: m5.large}]}",
    ];
    check(
        &pools,
        &[
            (
                "nodeSelector: {eks.amazonaws.com/capacityType: SPOT}",
                "cheap",
            ),
            (
                "nodeSelector: {eks.amazonaws.com/capacityType: ON_DEMAND}",
                "steady",
            ),
            (
                "nodeSelector: {node.kubernetes.io/instance-type: c7g.large}",
                "cheap",
            ),
            ("nodeSelector: {kubernetes.io/arch: amd64}", "steady"),
        ],
    );
}

#[test]
fn control_planes_are_labelled_and_tainted_and_a_bastion_is_no_pool() {
    let kops = |name, role| {
        format!(
            "{{apiVersion: kops.k8s.io/v1alpha2, kind: InstanceGroup, metadata: {{name: {name}}}, spec: {{role: {role}}}}}"
        )
    };
    let capi = |name, spec| {
        format!(
            "{{apiVersion: controlplane.cluster.x-k8s.io/v1beta2, kind: KubeadmControlPlane, metadata: {{name: {name}}}, spec: {{kubeadmConfigSpec: {{{spec}}}}}}}"
        )
    };
    let pools = [
        &*kops("kops", "ControlPlane"),
        &kops("jump", "Bastion"),
        &kops("workers", "Node"),
        &capi("bare", ""),
        &capi(
            "named",
            "initConfiguration: {nodeRegistration: {name: host}}, joinConfiguration: {nodeRegistration: {name: host, kubeletExtraArgs: {node-labels: a=b}}}",
        ),
        &capi(
            "open",
            "initConfiguration: {nodeRegistration: {name: host, taints: []}}",
        ),
        "{apiVersion: kubeadm.k8s.io/v1beta4, kind: JoinConfiguration, controlPlane: {}, nodeRegistration: {name: second}}",
    ];
    let on_it = format!("{ANYWHERE}, nodeSelector: {{node-role.kubernetes.io/control-plane: ''}}");
    check(
        &pools,
        &[
            ("", "open workers"),
            (&on_it, "bare kops named open second"),
            (ANYWHERE, "bare kops named open second workers"),
        ],
    );
}

#[test]
fn a_cluster_api_pool_is_joined_from_its_objects_in_any_order() {
    let machines = |name, template, taints| {
        format!(
            "{{apiVersion: cluster.x-k8s.io/v1beta2, kind: MachineDeployment, metadata: {{name: {name}}}, spec: {{template: {{spec: {{taints: [{taints}], bootstrap: {{configRef: {{kind: KubeadmConfigTemplate, name: {template}}}}}}}}}}}}}"
        )
    };
    let mut pools = [
        &*machines("db", "db", "{key: db, effect: NoSchedule}"),
        &machines("web", "db", ""),
        &machines("unknown", "elsewhere", ""),
        "{apiVersion: bootstrap.cluster.x-k8s.io/v1beta2, kind: KubeadmConfigTemplate, metadata: {name: db, namespace: default}, spec: {template: {spec: {joinConfiguration: {nodeRegistration: {kubeletExtraArgs: {node-labels: disk=ssd, register-with-taints: 'node.cloudprovider.kubernetes.io/uninitialized=true:NoSchedule'}}}}}}}",
    ];
    let on_ssd = format!("{ANYWHERE}, nodeSelector: {{disk: ssd}}");
    for _ in 0..2 {
        check(&pools, &[("", "web"), (&on_ssd, "db web")]);
        pools.reverse();
    }
}

#[test]
fn karpenters_bounds_include_their_ends() {
    let pool = "{apiVersion: karpenter.sh/v1, kind: NodePool, metadata: {name: k}, spec: {template: {spec: {requirements: [{key: gen, operator: Gte, values: ['4']}, {key: gen, operator: Lte, values: ['6']}]}}}}";
    for (generation, expected) in [(3, ""), (4, "k"), (6, "k"), (7, "")] {
        assert_eq!(
            taking(&[pool], &format!("nodeSelector: {{gen: '{generation}'}}")),
            expected
        );
    }
}
