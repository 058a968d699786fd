//! Finds the pools in an object, and makes a record of each.

use taintgate_model::{
    Str,
    object::{Pool, PoolObject, group as group_of},
    syntax::is_subdomain,
};

use crate::{
    header::Header,
    pools::{
        formats::{
            FORMATS, Format,
            Mark::{Has, Kind, Terraform},
            Stands,
        },
        providers::Written,
        taints::{Entry, Role, Spelling},
    },
    tree::{Tree, Value},
};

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
            let mut pools: Vec<_> = format
                .pools
                .iter()
                .flat_map(|path| object.select(path))
                .collect();
            if let Some(path) = format.or_else.filter(|_| pools.is_empty()) {
                pools = object.select(path);
            }
            found.extend(
                pools
                    .into_iter()
                    .map(|tree| format.read(object, tree, fallback)),
            );
        }
    }
    if group.is_some_and(|group| group.ends_with(".cluster.x-k8s.io")) {
        // A control plane's first node, its later ones and its Machines are described apart.
        let mut pools = found.iter_mut().map(|declared| &mut declared.pool);
        if let Some(Some(first)) = pools.find(|pool| pool.is_some()) {
            pools
                .filter_map(Option::take)
                .for_each(|other| first.absorb(&other));
            first.declared_by = Some(PoolObject::new(
                kind,
                root.text("metadata.namespace"),
                root.text("metadata.name"),
            ));
        }
    }
    found
}

impl Format {
    fn read<'t>(&self, object: &Tree, tree: &'t Tree, fallback: &str) -> Declared<'t> {
        // What is no name is a placeholder, which many pools may share.
        let is_name = |name: &&str| is_subdomain(&name.to_lowercase().replace('_', "-"));
        let own = tree.text(self.name).filter(is_name);
        let name = Str::from(own.unwrap_or(fallback));
        let lists = self
            .taints
            .iter()
            .flat_map(|(path, role)| tree.select(path).into_iter().map(|list| (list, *role)));
        let mut entries: Vec<Entry<'t>> = lists
            .flat_map(|(list, role)| self.spelling.entries(list, role))
            .collect();
        if matches!(self.mark, Terraform(_)) {
            // A plan leaves out what will be known only once it is applied.
            entries.retain(|entry| {
                !entry.taint.key.is_empty() && !entry.taint.effect.as_str().is_empty()
            });
        }
        let of_role = |startup: bool| {
            entries
                .iter()
                .filter(move |e| (e.role == Role::Startup) == startup)
                .map(|e| e.taint.clone())
        };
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
        let mut pool = Pool {
            name: name.clone(),
            labels: labels.chain(named).collect(),
            taints: of_role(false).collect(),
            startup_taints: of_role(true).collect(),
            ..Pool::default()
        };
        (self.provider)(Written { object, pool: tree }, &mut pool);
        let stands = match self.stands {
            Stands::Always => true,
            Stands::IfTainted => pool.is_tainted() || !pool.parts.is_empty(),
            Stands::UnlessBastion => tree.text("role") != Some("Bastion"),
            Stands::Elsewhere => false,
        };
        let pool = stands.then_some(pool);
        Declared {
            name,
            tree,
            spelling: self.spelling,
            entries,
            pool,
        }
    }
}
