//! The part of a pod or a template that decides where it may run.

use std::{fmt, ops::Add};

use serde::{Deserialize, de::IgnoredAny};

use crate::{
    Str,
    de::or_default,
    labels::Labels,
    object::{
        placement::{Affinity, Placement},
        resources::Resources,
    },
    quantity::Quantity,
    selector::Selector,
    toleration::Toleration,
};

/// All of a pod's spec that bears on where it runs. Replicas have equal ones.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(from = "Wire")]
pub struct PodSpec {
    /// Which nodes it wants and can bear.
    pub placement: Placement,
    /// What it needs at its hungriest, less `overhead`.
    pub requests: Resources,
    /// What its runtime needs.
    pub overhead: Resources,
    /// Whether it has no CPU or memory request or limit.
    pub best_effort: bool,
    /// The node's ports that it takes.
    pub host_ports: Vec<HostPort>,
    /// Its topology spread constraints that bind.
    pub spread: Vec<Spread>,
    /// Empty for none.
    pub runtime_class: Str,
    /// Empty for the default scheduler.
    pub scheduler: Str,
    /// Whether it has `schedulingGates`.
    pub gated: bool,
    /// Whether it has a volume that must be attached or bound.
    pub has_disks: bool,
    /// Whether it keeps data in an `emptyDir`.
    pub has_empty_dir: bool,
    /// Whether it has DRA claims.
    pub has_claims: bool,
    /// Why the API server would refuse to create it, if we can tell.
    pub inadmissible: Option<Str>,
}

/// A port on the node.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct HostPort {
    port: i32,
    protocol: Str,
    /// `None` for every address.
    address: Option<Str>,
}

/// A `TopologySpreadConstraint`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Spread {
    /// How many more pods a domain may have than the emptiest.
    pub max_skew: i64,
    /// The node label whose values are the domains.
    pub topology_key: Str,
    /// The pods to count; `None` for none.
    pub label_selector: Option<Selector>,
    /// Labels on which they must also agree with this pod.
    #[serde(deserialize_with = "or_default")]
    pub match_label_keys: Vec<Str>,
    /// With fewer domains than this, the emptiest counts as having no pod.
    pub min_domains: Option<usize>,
    /// `Ignore` to count nodes that the pod does not select.
    pub node_affinity_policy: Option<Str>,
    /// `Honor` not to count nodes whose taints it does not tolerate.
    pub node_taints_policy: Option<Str>,
    when_unsatisfiable: Str,
}

impl PodSpec {
    /// What the scheduler sets aside for the pod, in its own units.
    pub fn demand(&self) -> Vec<(Str, i64)> {
        let mut total = self.requests.clone();
        total.merge(&self.overhead, Add::add);
        let rounded = total
            .iter()
            .map(|(name, amount)| (name.clone(), amount.scheduled(name)));
        rounded.filter(|(_, amount)| *amount > 0).collect()
    }
}

impl HostPort {
    /// `HostPortInfo.CheckConflict`.
    pub fn conflicts_with(&self, other: &Self) -> bool {
        (self.port, &self.protocol) == (other.port, &other.protocol)
            && (self.address.is_none() || other.address.is_none() || self.address == other.address)
    }
}

impl fmt::Display for HostPort {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.port, self.protocol)
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Wire {
    node_name: Option<Str>,
    node_selector: Labels,
    affinity: Option<Affinity>,
    tolerations: Option<Vec<Toleration>>,
    host_network: Option<bool>,
    containers: Option<Vec<Container>>,
    init_containers: Option<Vec<Container>>,
    resources: Option<Requirements>,
    overhead: Resources,
    topology_spread_constraints: Option<Vec<Spread>>,
    runtime_class_name: Option<Str>,
    scheduler_name: Option<Str>,
    scheduling_gates: Option<Vec<IgnoredAny>>,
    resource_claims: Option<Vec<IgnoredAny>>,
    volumes: Option<Vec<Volume>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Container {
    #[serde(deserialize_with = "or_default")]
    resources: Requirements,
    #[serde(deserialize_with = "or_default")]
    ports: Vec<Port>,
    restart_policy: Option<Str>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Requirements {
    requests: Resources,
    limits: Resources,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Port {
    container_port: Option<i32>,
    host_port: Option<i32>,
    #[serde(rename = "hostIP")]
    host_ip: Option<Str>,
    protocol: Option<Str>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Volume {
    empty_dir: Option<IgnoredAny>,
    persistent_volume_claim: Option<IgnoredAny>,
    ephemeral: Option<IgnoredAny>,
    iscsi: Option<IgnoredAny>,
    rbd: Option<IgnoredAny>,
    aws_elastic_block_store: Option<IgnoredAny>,
    gce_persistent_disk: Option<IgnoredAny>,
    azure_disk: Option<IgnoredAny>,
    cinder: Option<IgnoredAny>,
    vsphere_volume: Option<IgnoredAny>,
    portworx_volume: Option<IgnoredAny>,
}

impl Volume {
    fn is_disk(&self) -> bool {
        let claims = [
            self.persistent_volume_claim,
            self.ephemeral,
            self.iscsi,
            self.rbd,
            self.cinder,
        ];
        let clouds = [
            self.aws_elastic_block_store,
            self.gce_persistent_disk,
            self.azure_disk,
            self.vsphere_volume,
            self.portworx_volume,
        ];
        claims.iter().chain(&clouds).any(Option::is_some)
    }
}

impl Container {
    fn is_sidecar(&self) -> bool {
        self.restart_policy.as_deref() == Some("Always")
    }
}

impl Requirements {
    fn is_best_effort(&self) -> bool {
        let mut amounts = self.requests.iter().chain(self.limits.iter());
        !amounts.any(|(name, amount)| is_compute(name) && amount > Quantity::default())
    }

    /// A limit without a request is the request.
    fn effective(mut self) -> Resources {
        self.requests.merge(&self.limits, |request, _| request);
        self.requests
    }
}

fn is_compute(resource: &str) -> bool {
    resource == "cpu" || resource == "memory"
}

/// `resource.PodRequests`, after the API server's defaulting.
fn requests(
    containers: Vec<Container>,
    init: Vec<Container>,
    pod: Option<Requirements>,
) -> Resources {
    // Until the loop over `containers`, `running` is the sidecars that have started so far.
    let (mut running, mut starting) = (Resources::default(), Resources::default());
    for container in init {
        let sidecar = container.is_sidecar();
        let mut needs = container.resources.effective();
        needs.merge(&running, Add::add);
        starting.merge(&needs, Ord::max);
        if sidecar {
            running = needs;
        }
    }
    for container in containers {
        running.merge(&container.resources.effective(), Add::add);
    }
    running.merge(&starting, Ord::max);
    if let Some(pod) = pod {
        let huge = |name: &str| name.starts_with("hugepages-");
        for (name, limit) in pod.limits.iter() {
            if is_compute(name) {
                running.put(name, limit, |containers, _| containers);
            } else if huge(name) {
                running.put(name, limit, |_, limit| limit);
            }
        }
        for (name, request) in pod
            .requests
            .iter()
            .filter(|(name, _)| is_compute(name) || huge(name))
        {
            running.put(name, request, |_, request| request);
        }
    }
    running
}

impl From<Wire> for PodSpec {
    fn from(wire: Wire) -> Self {
        let (containers, init) = (
            wire.containers.unwrap_or_default(),
            wire.init_containers.unwrap_or_default(),
        );
        let host_network = wire.host_network.unwrap_or(false);
        let lasting = containers
            .iter()
            .chain(init.iter().filter(|c| c.is_sidecar()));
        let host_ports = lasting
            .flat_map(|container| &container.ports)
            .filter_map(|port| {
                let own = port.container_port.filter(|_| host_network);
                Some(HostPort {
                    port: port.host_port.filter(|port| *port > 0).or(own)?,
                    protocol: port
                        .protocol
                        .clone()
                        .filter(|p| !p.is_empty())
                        .unwrap_or("TCP".into()),
                    address: port
                        .host_ip
                        .clone()
                        .filter(|ip| !ip.is_empty() && ip != "0.0.0.0"),
                })
            });
        let requirements = containers
            .iter()
            .chain(&init)
            .map(|container| &container.resources);
        let mut spread = wire.topology_spread_constraints.unwrap_or_default();
        spread.retain(|constraint| constraint.when_unsatisfiable == "DoNotSchedule");
        let any = |list: Option<Vec<IgnoredAny>>| list.is_some_and(|list| !list.is_empty());
        Self {
            placement: Placement {
                node_name: wire.node_name.unwrap_or_default(),
                node_selector: wire.node_selector,
                affinity: wire.affinity.unwrap_or_default(),
                tolerations: wire.tolerations.unwrap_or_default(),
                host_network,
            },
            host_ports: host_ports.collect(),
            best_effort: requirements
                .chain(&wire.resources)
                .all(Requirements::is_best_effort),
            requests: requests(containers, init, wire.resources),
            overhead: wire.overhead,
            spread,
            runtime_class: wire.runtime_class_name.unwrap_or_default(),
            scheduler: wire
                .scheduler_name
                .filter(|name| name != "default-scheduler")
                .unwrap_or_default(),
            gated: any(wire.scheduling_gates),
            has_disks: wire.volumes.iter().flatten().any(Volume::is_disk),
            has_empty_dir: wire
                .volumes
                .iter()
                .flatten()
                .any(|volume| volume.empty_dir.is_some()),
            has_claims: any(wire.resource_claims),
            inadmissible: None,
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_init_container_needs_the_sidecars_before_it() {
        let cpu = |amount: &str| json!({"requests": {"cpu": amount}});
        let spec = PodSpec::deserialize(json!({
            "initContainers": [
                {"resources": cpu("500m")},
                {"resources": cpu("200m"), "restartPolicy": "Always"},
                {"resources": cpu("400m")},
            ],
            "containers": [{"resources": {"limits": {"cpu": "300m", "memory": "0.5"}}}],
            "overhead": {"cpu": "50m"},
        }));
        assert_eq!(
            spec.unwrap().demand(),
            [("cpu".into(), 650), ("memory".into(), 1)]
        );
    }
}
