//! Where nodes' taints are declared: a table of formats, and one reader for all of them.

/// How a format writes effects.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Spelling {
    /// `NoSchedule`
    Kubernetes,
    /// `NO_SCHEDULE`
    Upper,
    /// `no-schedule`
    Kebab,
}

/// What the provisioner does about a taint once the node has joined.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    /// Nothing: the node registers with it, and that is all.
    Plain,
    /// It expects something else to lift it.
    Startup,
    /// It counts on the taint staying, or puts it back.
    Permanent,
    /// GKE has one kind, which its autoscaler takes for permanent unless the key says otherwise.
    Gke,
}

#[derive(Clone, Copy)]
enum Mark {
    /// An API group and some kinds.
    Kind(&'static str, &'static [&'static str]),
    /// What a cloud's CLI prints has no kind, but has this path.
    Has(&'static str),
    /// A resource type in a Terraform plan.
    Terraform(&'static str),
}

#[derive(Clone, Copy, PartialEq)]
enum Stands {
    /// For a pool.
    Always,
    /// For a pool if it has taints. Otherwise another object describes the same nodes.
    IfTainted,
    /// For a pool that, with no taints listed, gets kubeadm's control-plane taint.
    ControlPlane,
    /// The model decodes it, since clusters have it too; or it is a node.
    Elsewhere,
}

struct Format {
    mark: Mark,
    /// The paths to each pool, then within one pool to its name, its labels and its taints.
    pools: &'static [&'static str],
    name: &'static str,
    labels: &'static str,
    taints: &'static [(&'static str, Role)],
    spelling: Spelling,
    /// The label that the provider sets to the pool's name.
    name_label: &'static str,
    stands: Stands,
}

use Mark::{Has, Kind, Terraform};
use Role::{Gke, Permanent, Plain, Startup};
use taintgate_model::{
    Str,
    object::{Pool, group as group_of},
    taint::{Effect, Taint},
};

use crate::{
    header::Header,
    problem::Position,
    tree::{Tree, Value},
};

const BASE: Format = Format {
    mark: Has(""),
    pools: &[""],
    name: "name",
    labels: "labels",
    taints: &[("taints", Plain)],
    spelling: Spelling::Kubernetes,
    name_label: "",
    stands: Stands::Always,
};
const KUBEADM: Format = Format {
    labels: "kubeletExtraArgs.node-labels",
    taints: &[
        ("taints", Plain),
        ("kubeletExtraArgs.register-with-taints", Plain),
    ],
    ..BASE
};
const EKS: Format = Format {
    spelling: Spelling::Upper,
    name_label: "eks.amazonaws.com/nodegroup",
    ..BASE
};
const GKE: Format = Format {
    spelling: Spelling::Upper,
    name_label: "cloud.google.com/gke-nodepool",
    ..BASE
};
const GKE_PLAN: Format = Format {
    labels: "node_config[].labels",
    taints: &[("node_config[].taint", Gke)],
    ..GKE
};
const AKS: Format = Format {
    labels: "nodeLabels",
    taints: &[
        ("nodeTaints", Permanent),
        ("nodeInitializationTaints", Startup),
    ],
    name_label: "kubernetes.azure.com/agentpool",
    ..BASE
};

#[rustfmt::skip]
const FORMATS: &[Format] = &[
    Format { mark: Kind("", &["Node"]), pools: &["spec"], stands: Stands::Elsewhere, ..BASE },
    Format { mark: Kind("karpenter.sh", &["NodePool"]), pools: &["spec.template.spec"], taints: &[("taints", Permanent), ("startupTaints", Startup)], stands: Stands::Elsewhere, ..BASE },
    Format { mark: Kind("eksctl.io", &["ClusterConfig"]), pools: &["nodeGroups[]", "managedNodeGroups[]"], stands: Stands::Elsewhere, ..BASE },
    Format { mark: Kind("kubeadm.k8s.io", &["InitConfiguration"]), stands: Stands::ControlPlane, labels: "nodeRegistration.kubeletExtraArgs.node-labels", taints: &[("nodeRegistration.taints", Plain), ("nodeRegistration.kubeletExtraArgs.register-with-taints", Plain)], ..BASE },
    Format { mark: Kind("kubeadm.k8s.io", &["JoinConfiguration"]), pools: &["nodeRegistration"], ..KUBEADM },
    Format { mark: Kind("kubelet.config.k8s.io", &["KubeletConfiguration"]), taints: &[("registerWithTaints", Plain)], stands: Stands::IfTainted, ..BASE },
    Format { mark: Kind("bootstrap.cluster.x-k8s.io", &["KubeadmConfig", "KubeadmConfigTemplate"]), pools: &["spec.joinConfiguration.nodeRegistration", "spec.template.spec.joinConfiguration.nodeRegistration"], ..KUBEADM },
    Format { mark: Kind("controlplane.cluster.x-k8s.io", &["KubeadmControlPlane"]), pools: &["spec.kubeadmConfigSpec.initConfiguration.nodeRegistration", "spec.kubeadmConfigSpec.joinConfiguration.nodeRegistration"], stands: Stands::ControlPlane, ..KUBEADM },
    Format { mark: Kind("bootstrap.cluster.x-k8s.io", &["KubeadmConfig"]), pools: &["spec.initConfiguration.nodeRegistration"], stands: Stands::IfTainted, ..KUBEADM },
    Format { mark: Kind("controlplane.cluster.x-k8s.io", &["KubeadmControlPlane"]), pools: &["spec.machineTemplate.spec"], taints: &[("taints", Permanent)], stands: Stands::IfTainted, ..BASE },
    Format { mark: Kind("cluster.x-k8s.io", &["Machine", "MachineDeployment", "MachineSet", "MachinePool"]), pools: &["spec", "spec.template.spec"], taints: &[("taints", Permanent)], stands: Stands::IfTainted, ..BASE },
    Format { mark: Kind("cluster.x-k8s.io", &["Cluster"]), pools: &["spec.topology.controlPlane", "spec.topology.workers.*[]"], taints: &[("taints", Permanent)], stands: Stands::IfTainted, ..BASE },
    Format { mark: Kind("infrastructure.cluster.x-k8s.io", &["AWSManagedMachinePool"]), pools: &["spec"], spelling: Spelling::Kebab, ..BASE },
    Format { mark: Kind("infrastructure.cluster.x-k8s.io", &["AzureManagedMachinePool"]), pools: &["spec"], taints: &[("taints", Permanent)], ..AKS },
    Format { mark: Kind("infrastructure.cluster.x-k8s.io", &["GCPManagedMachinePool"]), pools: &["spec"], labels: "kubernetesLabels", taints: &[("kubernetesTaints", Gke)], ..BASE },
    Format { mark: Kind("kops.k8s.io", &["InstanceGroup"]), pools: &["spec"], labels: "nodeLabels", taints: &[("taints", Plain), ("kubelet.taints", Plain)], name_label: "kops.k8s.io/instancegroup", ..BASE },
    Format { mark: Kind("machine.openshift.io", &["MachineSet"]), pools: &["spec.template.spec"], labels: "metadata.labels", taints: &[("taints", Permanent)], ..BASE },
    Format { mark: Has("nodegroup.nodegroupName"), pools: &["nodegroup"], name: "nodegroupName", ..EKS },
    Format { mark: Has("config.machineType"), labels: "config.labels", taints: &[("config.taints", Gke)], ..GKE },
    Format { mark: Has("nodePools[].config.machineType"), pools: &["nodePools[]"], labels: "config.labels", taints: &[("config.taints", Gke)], ..GKE },
    Format { mark: Has("vmSize"), ..AKS },
    Format { mark: Has("agentPoolProfiles[].vmSize"), pools: &["agentPoolProfiles[]"], ..AKS },
    Format { mark: Terraform("aws_eks_node_group"), name: "node_group_name", taints: &[("taint", Plain)], ..EKS },
    Format { mark: Terraform("google_container_node_pool"), ..GKE_PLAN },
    Format { mark: Terraform("google_container_cluster"), pools: &["", "node_pool[]"], stands: Stands::IfTainted, ..GKE_PLAN },
    Format { mark: Terraform("azurerm_kubernetes_cluster"), pools: &["default_node_pool[]"], labels: "node_labels", ..AKS },
    Format { mark: Terraform("azurerm_kubernetes_cluster_node_pool"), labels: "node_labels", taints: &[("node_taints", Permanent)], ..AKS },
];

/// A node or a pool, as it is written.
pub struct Declared<'t> {
    /// Its name.
    pub name: Str,
    /// Where it is written.
    pub tree: &'t Tree,
    /// How its format writes effects.
    pub spelling: Spelling,
    /// Its taints.
    pub entries: Vec<Entry<'t>>,
    /// `None` if this is not where the snapshot gets it from.
    pub pool: Option<Pool>,
}

/// One taint, as it is written.
pub struct Entry<'t> {
    /// With an effect that is misspelt for its format as [`Effect::Other`].
    pub taint: Taint,
    /// What its provisioner does about it.
    pub role: Role,
    /// Where the list that it is in starts.
    pub list: Position,
    /// A map of key, value and effect; or text that holds them.
    pub tree: &'t Tree,
}

impl Spelling {
    const EFFECTS: [Effect; 3] = [
        Effect::NoSchedule,
        Effect::PreferNoSchedule,
        Effect::NoExecute,
    ];

    /// NoSchedule, PreferNoSchedule and NoExecute, as the format writes them.
    pub fn names(self) -> [&'static str; 3] {
        match self {
            Self::Kubernetes => ["NoSchedule", "PreferNoSchedule", "NoExecute"],
            Self::Upper => ["NO_SCHEDULE", "PREFER_NO_SCHEDULE", "NO_EXECUTE"],
            Self::Kebab => ["no-schedule", "prefer-no-schedule", "no-execute"],
        }
    }

    fn read(self, text: &str) -> Effect {
        let found = self
            .names()
            .into_iter()
            .zip(Self::EFFECTS)
            .find(|(name, _)| *name == text);
        found.map_or_else(|| Effect::Other(text.into()), |(_, effect)| effect)
    }

    /// This format's name for an effect that is written in another's way.
    pub fn correct(self, text: &str) -> Option<&'static str> {
        let bare = |text: &str| text.replace(['_', '-'], "").to_lowercase();
        self.names()
            .into_iter()
            .find(|name| bare(name) == bare(text))
    }
}

/// Whether this JSON object, of no kind that the model decodes, may declare a pool.
pub(crate) fn may_declare(header: &Header, json: &str) -> bool {
    let group = header.api_version.as_deref().map(group_of);
    let mentions = |word: &str| group.is_none() && json.contains(word);
    FORMATS.iter().any(|format| match format.mark {
        Kind(own, kinds) => {
            group == Some(own)
                && header
                    .kind
                    .as_deref()
                    .is_some_and(|kind| kinds.contains(&kind))
        }
        Has(path) => path.rsplit('.').next().is_some_and(mentions),
        Terraform(resource) => mentions(resource),
    })
}

/// The nodes and pools that one object or document declares.
pub(crate) fn declared<'t>(header: &Header, root: &'t Tree) -> Vec<Declared<'t>> {
    let (group, kind) = (
        header.api_version.as_deref().map(group_of),
        header.kind.as_deref().unwrap_or_default(),
    );
    let mut resources = root.select("planned_values.root_module");
    let mut index = 0;
    while let Some(module) = resources.get(index) {
        resources.extend(module.select("child_modules[]"));
        index += 1;
    }
    let resources: Vec<_> = resources
        .iter()
        .flat_map(|module| module.select("resources[]"))
        .collect();

    let mut found = Vec::new();
    for format in FORMATS {
        let objects: Vec<(&Tree, &str)> = match format.mark {
            Kind(own, kinds) if group == Some(own) && kinds.contains(&kind) => {
                vec![(root, root.text("metadata.name").unwrap_or(kind))]
            }
            Has(path) if group.is_none() && !root.select(path).is_empty() => vec![(root, "")],
            Terraform(name) => (resources
                .iter()
                .filter(|resource| resource.text("type") == Some(name)))
            .filter_map(|resource| Some((resource.get("values")?, resource.text("address")?)))
            .collect(),
            _ => continue,
        };
        for (object, fallback) in objects {
            let pools = format.pools.iter().flat_map(|path| object.select(path));
            found.extend(pools.map(|tree| format.read(tree, fallback)));
        }
    }
    found
}

impl Format {
    fn read<'t>(&self, tree: &'t Tree, fallback: &str) -> Declared<'t> {
        // kubeadm's `name` is a node's, and often a template.
        let own = tree.text(self.name).filter(|name| !name.contains('{'));
        let name = Str::from(own.unwrap_or(fallback));
        let lists = self
            .taints
            .iter()
            .flat_map(|(path, role)| tree.select(path).into_iter().map(|list| (list, *role)));
        let mut entries: Vec<Entry<'t>> = lists
            .flat_map(|(list, role)| self.entries(list, role))
            .collect();
        if matches!(self.mark, Terraform(_)) {
            // A plan leaves out what will be known only once it is applied.
            entries.retain(|entry| {
                !entry.taint.key.is_empty() && !entry.taint.effect.as_str().is_empty()
            });
        }
        let critical = (tree.text("only_critical_addons_enabled") == Some("true"))
            .then(|| Taint::new("CriticalAddonsOnly", "true", Effect::NoSchedule));

        let of_role = |startup: bool| {
            entries
                .iter()
                .filter(move |e| (e.role == Startup) == startup)
                .map(|e| e.taint.clone())
        };
        let unlisted = tree
            .select(self.taints[0].0)
            .iter()
            .all(|list| list.value == Value::Null);
        let implied = (self.stands == Stands::ControlPlane && unlisted).then(|| {
            Taint::new(
                "node-role.kubernetes.io/control-plane",
                "",
                Effect::NoSchedule,
            )
        });
        let labels = tree
            .select(self.labels)
            .into_iter()
            .flat_map(|labels| match &labels.value {
                Value::Map(pairs) => pairs
                    .iter()
                    .filter_map(|(key, value)| Some((&**key, value.scalar()?)))
                    .collect(),
                _ => labels
                    .scalar()
                    .into_iter()
                    .flat_map(|text| text.split(','))
                    .filter_map(|pair| pair.split_once('='))
                    .collect::<Vec<_>>(),
            });
        let named = (!self.name_label.is_empty()).then_some((self.name_label, name.as_str()));
        let stands = self.stands != Stands::Elsewhere
            && !(self.stands == Stands::IfTainted && entries.is_empty());
        let pool = stands.then(|| Pool {
            name: name.clone(),
            labels: labels.chain(named).collect(),
            choices: Vec::new(),
            taints: of_role(false).chain(implied).chain(critical).collect(),
            startup_taints: of_role(true).collect(),
        });
        Declared {
            name,
            tree,
            spelling: self.spelling,
            entries,
            pool,
        }
    }

    /// Takes a list of maps, a list of `key=value:Effect`, those with commas, or eksctl's map.
    fn entries<'t>(&self, list: &'t Tree, role: Role) -> Vec<Entry<'t>> {
        let entry = |tree, key: &str, value: &str, effect: &str, role| Entry {
            taint: Taint::new(key, value, self.spelling.read(effect)),
            role,
            tree,
            list: list.at,
        };
        let of_item = |item: &'t Tree| -> Vec<Entry<'t>> {
            let Some(text) = item.scalar() else {
                let field = |name| item.text(name).unwrap_or_default();
                let role = if field("propagation") == "OnInitialization" {
                    Startup
                } else {
                    role
                };
                return vec![entry(
                    item,
                    field("key"),
                    field("value"),
                    field("effect"),
                    role,
                )];
            };
            let of_spec = |spec: &str| {
                let (pair, effect) = spec.rsplit_once(':').unwrap_or((spec, ""));
                let (key, value) = pair.split_once('=').unwrap_or((pair, ""));
                entry(item, key, value, effect, role)
            };
            text.split(',')
                .map(str::trim)
                .filter(|spec| !spec.is_empty())
                .map(of_spec)
                .collect()
        };
        match &list.value {
            Value::Null => Vec::new(),
            Value::List(items) => items.iter().flat_map(of_item).collect(),
            Value::Map(pairs) => (pairs.iter())
                .filter_map(|(key, rest)| {
                    let (value, effect) = rest
                        .scalar()
                        .map(|text| text.split_once(':').unwrap_or(("", text)))?;
                    Some(entry(rest, key, value, effect, role))
                })
                .collect(),
            _ => of_item(list),
        }
    }
}
