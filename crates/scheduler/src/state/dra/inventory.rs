//! Every device, with its taints and its nodes, and what each selector makes of it.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    ops::Range,
};

use parking_lot::Mutex;
use smol_str::format_smolstr;
use taintgate_model::{
    Snapshot, Str,
    object::{AllocatedDevice, Attribute, Device, DeviceTaintRule, Kind, NodeAccess, SliceSpec},
    taint::Taint,
};

use crate::{
    cel::{Match, Selector},
    node_set::SparseNodeSet,
    state::labels::LabelIndex,
};

/// How much one selector may cost, over all devices.
const MOST_COST: u64 = 400_000_000;

/// A ResourceSlice.
#[derive(Debug)]
pub(crate) struct Slice<'a> {
    pub(crate) spec: &'a SliceSpec,
    /// The same for all slices of one driver and pool.
    pub(crate) pool: usize,
    pub(crate) nodes: SparseNodeSet,
    /// Its part of [`Inventory::devices`].
    pub(crate) devices: Range<usize>,
}

/// A device, and what is known of it besides what its driver says.
#[derive(Debug)]
pub(crate) struct Published<'a> {
    pub(crate) device: &'a Device,
    pub(crate) slice: usize,
    /// Its own and those of the rules.
    pub(crate) taints: Vec<&'a Taint>,
    /// The same in all slices that have the device, such as those of two generations.
    pub(crate) id: usize,
    /// The same for devices that no selector can tell apart.
    shape: usize,
}

/// The slices of one pool that one node sees.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Pool {
    pub(crate) slices: Vec<usize>,
    pub(crate) is_incomplete: bool,
    /// Whether two of its devices have one name.
    pub(crate) is_invalid: bool,
}

/// A selector, and what it has made of each shape of device so far.
type Evaluated = (Result<Selector, Str>, Vec<Option<Match>>);

#[derive(Debug, Default)]
pub(crate) struct Inventory<'a> {
    /// By driver and pool.
    pub(crate) slices: Vec<Slice<'a>>,
    pub(crate) devices: Vec<Published<'a>>,
    /// The last that has each driver, pool and name, which is of the highest generation.
    by_name: HashMap<(&'a str, &'a str, &'a str), usize>,
    /// Each distinct pool that some node sees, and those nodes.
    pub(crate) pools: Vec<(Pool, SparseNodeSet)>,
    selectors: Mutex<HashMap<Str, Evaluated>>,
    /// Why devices may have taints that are not here.
    pub(crate) doubts: BTreeSet<Str>,
}

impl<'a> Inventory<'a> {
    pub(crate) fn new(snapshot: &'a Snapshot, labels: &LabelIndex<'_>) -> Self {
        let mut specs: Vec<_> = (snapshot.resource_slices.values().map(|own| &own.spec)).collect();
        specs.sort_by_key(|spec| (&spec.driver, &spec.pool.name, spec.pool.generation));
        let (mut own, mut shapes) = (Self::default(), HashMap::new());
        for spec in specs {
            let first = own.devices.len();
            for device in &spec.devices {
                let (index, count) = (own.devices.len(), shapes.len());
                let name = (&*spec.driver, &*spec.pool.name, &*device.name);
                let earlier = own.by_name.insert(name, index);
                let shape = (&spec.driver, &device.attributes, &device.capacity);
                own.devices.push(Published {
                    device,
                    slice: own.slices.len(),
                    taints: device.taints.iter().collect(),
                    id: earlier.map_or(index, |earlier| own.devices[earlier].id),
                    shape: *shapes.entry(shape).or_insert(count),
                });
            }
            let mut nodes = nodes_with(&spec.access, labels);
            for access in spec.devices.iter().flat_map(|own| &own.access) {
                (nodes_with(access, labels).iter()).for_each(|node| nodes.set(node, true));
            }
            let devices = first..own.devices.len();
            let sibling = (own.slices.last()).filter(|last| {
                (&last.spec.driver, &last.spec.pool.name) == (&spec.driver, &spec.pool.name)
            });
            let pool = sibling.map_or(own.slices.len(), |last| last.pool);
            own.slices.push(Slice {
                spec,
                pool,
                nodes,
                devices,
            });
        }
        own.gather_pools();
        own.doubts
            .extend(snapshot.gaps(Kind::DeviceTaintRule, &Str::default()));
        (snapshot.device_taint_rules.values()).for_each(|rule| own.apply(snapshot, rule));
        own
    }

    /// `GatherPools`. It looks only at the slices that a node sees, even for a pool's generation.
    fn gather_pools(&mut self) {
        let all: Vec<_> = (0..self.slices.len()).collect();
        let spec = |slice: &usize| self.slices[*slice].spec;
        let mut pools = Vec::new();
        for of_pool in all.chunk_by(|a, b| self.slices[*a].pool == self.slices[*b].pool) {
            let seen = group_nodes(of_pool.iter().map(|own| (*own, &self.slices[*own].nodes)));
            for (mut slices, nodes) in seen {
                let Some(newest) = slices.last().map(|last| &spec(last).pool) else {
                    continue;
                };
                slices.retain(|slice| spec(slice).pool.generation == newest.generation);
                let mut names = HashSet::new();
                let mut devices = slices.iter().flat_map(|slice| &spec(slice).devices);
                let pool = Pool {
                    is_incomplete: slices.len() != newest.resource_slice_count,
                    is_invalid: !devices.all(|device| names.insert(&device.name)),
                    slices,
                };
                pools.push((pool, nodes));
            }
        }
        self.pools = pools;
    }

    /// `applyPatches`, for which a selector that fails does not match.
    fn apply(&mut self, snapshot: &Snapshot, rule: &'a DeviceTaintRule) {
        let (wanted, name) = (&rule.spec.device_selector, &rule.metadata.name);
        let mut selectors: Vec<&Str> = Vec::new();
        if let Some(class) = &wanted.device_class_name {
            let Some(class) = snapshot.device_classes.get(class) else {
                return (self.doubts).extend(snapshot.why_unknown(Kind::DeviceClass, "", class));
            };
            selectors.extend(&class.spec.selectors);
        }
        selectors.extend(&wanted.selectors);
        let is = |wanted: &Option<Str>, own: &Str| wanted.as_ref().is_none_or(|name| name == own);
        let slices = (self.slices.iter()).filter(|Slice { spec, .. }| {
            is(&wanted.driver, &spec.driver) && is(&wanted.pool, &spec.pool.name)
        });
        for index in slices.flat_map(|slice| slice.devices.clone()) {
            if !is(&wanted.device, &self.devices[index].device.name) {
                continue;
            }
            match self.first_unmatched(selectors.iter().copied(), index) {
                None => self.devices[index].taints.push(&rule.spec.taint),
                Some((text, Match::Unknown)) => drop(self.doubts.insert(format_smolstr!(
                    "a selector of DeviceTaintRule {name} {}",
                    self.why_unknown(text)
                ))),
                Some(_) => {}
            }
        }
    }

    /// The first of the selectors that does not say yes to the device, and what it says.
    pub(crate) fn first_unmatched<'t>(
        &self,
        selectors: impl IntoIterator<Item = &'t Str>,
        device: usize,
    ) -> Option<(&'t Str, Match)> {
        let mut all = selectors
            .into_iter()
            .map(|text| (text, self.evaluate(text, device)));
        all.find(|(_, outcome)| *outcome != Match::Yes)
    }

    pub(crate) fn evaluate(&self, text: &Str, device: usize) -> Match {
        let Published {
            device,
            slice,
            shape,
            ..
        } = &self.devices[device];
        self.with_selector(text, |(selector, known)| {
            let is_affordable =
                |own: &&Selector| own.cost.saturating_mul(*shape as u64) <= MOST_COST;
            let Some(selector) = selector.as_ref().ok().filter(is_affordable) else {
                return Match::Unknown;
            };
            known.resize(known.len().max(shape + 1), None);
            let driver = &self.slices[*slice].spec.driver;
            *known[*shape].get_or_insert_with(|| selector.matches(driver, device))
        })
    }

    /// Why an expression cannot be evaluated on any device, as a clause of which it is the subject.
    pub(crate) fn flaw(&self, text: &Str) -> Option<Str> {
        self.with_selector(text, |(selector, _)| selector.as_ref().err().cloned())
    }

    /// The same, of one that came to [`Match::Unknown`] on some device.
    pub(crate) fn why_unknown(&self, text: &Str) -> Str {
        (self.flaw(text)).unwrap_or_else(|| "cannot be evaluated on some devices".into())
    }

    fn with_selector<T>(&self, text: &Str, then: impl FnOnce(&mut Evaluated) -> T) -> T {
        let mut all = self.selectors.lock();
        then((all.entry(text.clone())).or_insert_with(|| (Selector::compile(text), Vec::new())))
    }

    /// The index of a device that a claim has, if it is still published.
    pub(crate) fn find(&self, own: &AllocatedDevice) -> Option<usize> {
        let by_name: &HashMap<(&str, &str, &str), usize> = &self.by_name;
        by_name.get(&(&own.driver, &own.pool, &own.device)).copied()
    }

    /// The slice that publishes a device.
    pub(crate) fn slice_of(&self, device: usize) -> &Slice<'a> {
        &self.slices[self.devices[device].slice]
    }

    /// `lookupAttribute`.
    pub(crate) fn attribute(&self, device: usize, name: &str) -> Option<&'a Attribute> {
        let attributes = &self.devices[device].device.attributes;
        let get = |name: &str| attributes.iter().find(|(own, _)| own == name);
        let short = || {
            name.strip_prefix(&*self.slice_of(device).spec.driver)?
                .strip_prefix('/')
        };
        get(name).or_else(|| get(short()?)).map(|(_, value)| value)
    }
}

/// `nodeMatches`.
fn nodes_with(access: &NodeAccess, labels: &LabelIndex<'_>) -> SparseNodeSet {
    let nodes = match (access.node_name.as_deref(), &access.node_selector) {
        (Some(name), _) if !name.is_empty() => labels.node_named(name),
        _ if access.all_nodes => labels.selected_by(&Default::default()),
        (_, Some(selector)) => labels.matching_any(&selector.node_selector_terms),
        _ => return SparseNodeSet::default(),
    };
    (&nodes).into()
}

/// Of numbered sets of nodes: each combination that some node is in, and the nodes that are in just those.
pub(crate) fn group_nodes<'s>(
    sets: impl IntoIterator<Item = (usize, &'s SparseNodeSet)>,
) -> Vec<(Vec<usize>, SparseNodeSet)> {
    // A node's combination is a path in this tree, so that nodes that see the same store it once.
    let (mut tree, mut at) = (Vec::new(), HashMap::<usize, usize>::new());
    for (number, nodes) in sets {
        let mut children = HashMap::new();
        for node in nodes.iter() {
            let parent = at.get(&node).copied();
            let child = children.entry(parent).or_insert_with(|| {
                tree.push((parent, number));
                tree.len() - 1
            });
            at.insert(node, *child);
        }
    }
    let mut groups: BTreeMap<usize, SparseNodeSet> = BTreeMap::new();
    (at.into_iter()).for_each(|(node, leaf)| groups.entry(leaf).or_default().set(node, true));
    let path = |leaf| {
        let upwards = std::iter::successors(Some(leaf), |step: &usize| tree[*step].0);
        let mut numbers: Vec<usize> = upwards.map(|step| tree[step].1).collect();
        numbers.reverse();
        numbers
    };
    (groups.into_iter().map(|(leaf, nodes)| (path(leaf), nodes))).collect()
}
