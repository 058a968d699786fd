//! The labels and taints that each provider puts on a pool's nodes unasked.
//!
//! A provider's CLI, its Terraform resource and its Cluster API kind name the same setting
//! differently, so each setting is looked for under all of its names.

use taintgate_model::{
    object::{Pool, PoolObject},
    selector::Expression,
    taint::{Effect, Taint},
    well_known::{ARCH, GKE_GPU},
};

use crate::tree::{Tree, Value};

const OS: &str = "kubernetes.io/os";
const INSTANCE_TYPE: &str = "node.kubernetes.io/instance-type";
const CONTROL_PLANE: &str = "node-role.kubernetes.io/control-plane";

/// A pool, and the object that it is written in.
#[derive(Clone, Copy)]
pub(super) struct Written<'t> {
    pub(super) object: &'t Tree,
    pub(super) pool: &'t Tree,
}

/// The texts at any of these paths.
fn all<'t>(tree: &'t Tree, paths: &[&str]) -> Vec<&'t str> {
    let found = paths.iter().flat_map(|path| tree.select(path));
    found
        .filter_map(Tree::scalar)
        .filter(|text| !text.is_empty())
        .collect()
}

fn first<'t>(tree: &'t Tree, paths: &[&str]) -> Option<&'t str> {
    all(tree, paths).first().copied()
}

fn has(tree: &Tree, path: &str) -> bool {
    tree.select(path).iter().any(|own| own.value != Value::Null)
}

/// The pool's own value for a label stands.
fn label(pool: &mut Pool, key: &str, value: Option<&str>) {
    let added = value.map(|value| (key, value));
    pool.labels = added.into_iter().chain(pool.labels.iter()).collect();
}

/// For a label that the nodes are known to lack unless they have this value.
fn label_only_if(pool: &mut Pool, key: &str, value: Option<&str>) {
    label(pool, key, value);
    if value.is_none() {
        pool.choices.push(Expression::new(key, "DoesNotExist", &[]));
    }
}

fn taint(pool: &mut Pool, key: &str, value: &str) {
    let is_it = |own: &Taint| own.key == key && own.effect == Effect::NoSchedule;
    if !pool.taints.iter().any(is_it) {
        pool.taints.push(Taint::new(key, value, Effect::NoSchedule));
    }
}

fn os(is_windows: bool) -> Option<&'static str> {
    Some(if is_windows { "windows" } else { "linux" })
}

fn arch(is_arm: bool) -> &'static str {
    if is_arm { "arm64" } else { "amd64" }
}

pub(super) fn aks(Written { object, pool: tree }: Written<'_>, pool: &mut Pool) {
    const PRIORITY: &str = "kubernetes.azure.com/scalesetpriority";
    let lower = |paths| first(tree, paths).map(str::to_lowercase);
    let name = pool.name.clone();
    label(pool, "agentpool", Some(&name));
    let mode = lower(&["mode"]).or(has(object, "default_node_pool").then(|| "system".into()));
    label(pool, "kubernetes.azure.com/mode", mode.as_deref());
    label(
        pool,
        OS,
        os(lower(&["osType", "os_type"]).is_some_and(|own| own == "windows")),
    );
    label(
        pool,
        INSTANCE_TYPE,
        first(tree, &["vmSize", "vm_size", "sku"]),
    );
    let spot = lower(&["scaleSetPriority", "priority"]).filter(|own| own == "spot");
    label_only_if(pool, PRIORITY, spot.as_deref());
    if spot.is_some() {
        taint(pool, PRIORITY, "spot");
    }
    if tree.text("only_critical_addons_enabled") == Some("true") {
        taint(pool, "CriticalAddonsOnly", "true");
    }
}

pub(super) fn gke(Written { pool: tree, .. }: Written<'_>, pool: &mut Pool) {
    const ARM_SERIES: [&str; 4] = ["t2a", "c4a", "n4a", "a4x"];
    const GPU_SERIES: [&str; 6] = ["a2", "a3", "a4", "a4x", "g2", "g4"];
    const SANDBOX: &str = "sandbox.gke.io/runtime";
    let nested = tree
        .get("config")
        .or(tree.select("node_config[]").first().copied());
    let config = nested.unwrap_or(tree);
    let is = |paths, word: &str| {
        first(config, paths).is_some_and(|own| own.to_lowercase().starts_with(word))
    };

    let machine = first(config, &["machineType", "machine_type", "instanceType"]);
    let series = machine.and_then(|own| own.split('-').next());
    let is_arm = series.map(|own| ARM_SERIES.contains(&own));
    label(pool, INSTANCE_TYPE, machine);
    label(pool, "cloud.google.com/machine-family", series);
    label(pool, ARCH, is_arm.map(arch));
    let opted_out = is(
        &[
            "taintConfig.architectureTaintBehavior",
            "taint_config[].architecture_taint_behavior",
        ],
        "none",
    );
    if is_arm == Some(true) && !opted_out {
        taint(pool, ARCH, "arm64");
    }

    // Terraform's way to write "none" is a count of 0.
    let attached = ["accelerators[]", "guest_accelerator[]"]
        .into_iter()
        .flat_map(|path| config.select(path));
    let gpu = (attached.filter(|own| own.text("count") != Some("0")))
        .find_map(|own| first(own, &["acceleratorType", "type"]));
    let is_built_in = series.is_some_and(|own| GPU_SERIES.contains(&own));
    if gpu.is_some() || !is_built_in {
        label_only_if(pool, "cloud.google.com/gke-accelerator", gpu);
    }
    if gpu.is_some() || is_built_in {
        taint(pool, GKE_GPU, "present");
    }

    label_only_if(
        pool,
        "cloud.google.com/gke-spot",
        is(&["spot"], "true").then_some("true"),
    );
    label_only_if(
        pool,
        "cloud.google.com/gke-preemptible",
        is(&["preemptible"], "true").then_some("true"),
    );
    let is_windows = is(&["imageType", "image_type"], "windows");
    label(pool, OS, os(is_windows));
    if is_windows {
        taint(pool, "node.kubernetes.io/os", "windows");
    }
    if is(
        &[
            "sandboxConfig.type",
            "sandbox_config[].sandbox_type",
            "sandbox_config[].type",
        ],
        "gvisor",
    ) {
        label(pool, SANDBOX, Some("gvisor"));
        taint(pool, SANDBOX, "gvisor");
    }
}

pub(super) fn eks(Written { pool: tree, .. }: Written<'_>, pool: &mut Pool) {
    label(
        pool,
        "eks.amazonaws.com/nodegroup",
        tree.text("eksNodegroupName"),
    );
    let is_spot = first(tree, &["capacityType", "capacity_type"])
        .is_some_and(|own| own.eq_ignore_ascii_case("spot"));
    label(
        pool,
        "eks.amazonaws.com/capacityType",
        Some(if is_spot { "SPOT" } else { "ON_DEMAND" }),
    );
    if let Some(image) = first(tree, &["amiType", "ami_type"]).filter(|own| *own != "CUSTOM") {
        label(pool, ARCH, Some(arch(image.contains("ARM_64"))));
        label(pool, OS, os(image.starts_with("WINDOWS")));
    }
    let sizes = all(
        tree,
        &["instanceTypes[]", "instance_types[]", "instanceType"],
    );
    if !sizes.is_empty() {
        pool.choices
            .push(Expression::new(INSTANCE_TYPE, "In", &sizes));
    }
}

/// `markcontrolplane`: the label always, and the taint unless `taints` is given, even as an empty list.
pub(super) fn kubeadm(Written { object, pool: tree }: Written<'_>, pool: &mut Pool) {
    const SIGNS: [&str; 5] = [
        "controlPlane",
        "spec.kubeadmConfigSpec",
        "spec.initConfiguration",
        "spec.joinConfiguration.controlPlane",
        "spec.template.spec.joinConfiguration.controlPlane",
    ];
    if object.text("kind") == Some("InitConfiguration")
        || SIGNS.iter().any(|path| has(object, path))
    {
        label(pool, CONTROL_PLANE, Some(""));
        label(
            pool,
            "node.kubernetes.io/exclude-from-external-load-balancers",
            Some(""),
        );
        if !has(tree, "taints") && !has(tree, "nodeRegistration.taints") {
            taint(pool, CONTROL_PLANE, "");
        }
    }
}

pub(super) fn kops(Written { pool: tree, .. }: Written<'_>, pool: &mut Pool) {
    let (role, is_reserved) = match tree.text("role") {
        Some("Master" | "ControlPlane") => (CONTROL_PLANE, true),
        Some("APIServer") => ("node-role.kubernetes.io/api-server", true),
        _ => ("node-role.kubernetes.io/node", false),
    };
    label(pool, role, Some(""));
    if is_reserved {
        taint(pool, role, "");
    }
}

/// A Machine's nodes are described by the objects that it refers to as well.
pub(super) fn cluster_api(Written { object, pool: tree }: Written<'_>, pool: &mut Pool) {
    let references = ["bootstrap.configRef", "infrastructureRef"]
        .into_iter()
        .flat_map(|path| tree.select(path));
    pool.parts.extend(references.map(|own| {
        PoolObject::new(
            own.text("kind").unwrap_or_default(),
            object.text("metadata.namespace"),
            own.text("name"),
        )
    }));
    // Only these of a Machine's labels reach its node.
    let is_copied = |domain: &str| {
        domain == "node-role.kubernetes.io"
            || ["node-restriction.kubernetes.io", "node.cluster.x-k8s.io"]
                .iter()
                .any(|own| domain.ends_with(own))
    };
    let path = if has(object, "spec.template") {
        "spec.template.metadata.labels"
    } else {
        "metadata.labels"
    };
    let labels = object.select(path).into_iter().flat_map(Tree::entries);
    let copied = labels
        .filter(|(key, _)| {
            key.split_once('/')
                .is_some_and(|(domain, _)| is_copied(domain))
        })
        .map(|(key, value)| (key, value.scalar().unwrap_or_default()));
    pool.labels = copied.collect();
}
