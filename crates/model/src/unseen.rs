//! What the input holds that may make or change pods, but cannot be read as it stands.

use std::collections::BTreeMap;

use serde::{Serialize, Serializer, ser::SerializeStruct};

use crate::{
    Str,
    text::{all_of, some_among},
};

/// Why something's pods cannot be seen.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub enum Cause {
    /// A chart, or a file that installs some.
    HelmChart,
    /// Flux installs a chart for it.
    HelmRelease,
    /// An Argo CD Application or ApplicationSet.
    Application,
    /// It has pods, but its operator is not modelled.
    CustomResource,
    /// A kustomization takes objects from outside the input.
    External,
    /// It changes another object.
    Patch,
    /// Some tool has yet to fill it in or decrypt it.
    Template,
    /// Terraform source that declares node pools or installs charts.
    Terraform,
    /// Another tool's file, which kubectl could not read.
    OtherFile,
}

/// One chart, file or object whose pods cannot be seen.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Unseen {
    /// Why not.
    pub cause: Cause,
    /// The file, or a chart's folder.
    pub file: Str,
    /// The line and the column, unless it is the whole file.
    pub at: Option<(u32, u32)>,
    /// Its kind and name, if it is an object.
    pub object: Option<Str>,
}

impl Cause {
    /// "1 Helm chart", "2 Kustomize patches".
    fn counted(self, count: usize) -> String {
        let (noun, plural) = match self {
            Self::HelmChart => ("Helm chart", "s"),
            Self::HelmRelease => ("HelmRelease", "s"),
            Self::Application => ("Argo CD Application", "s"),
            Self::CustomResource => ("custom resource", "s"),
            Self::External => ("external Kustomize resource", "s"),
            Self::Patch => ("Kustomize patch", "es"),
            Self::Template => ("template", "s"),
            Self::Terraform => ("Terraform file", "s"),
            Self::OtherFile => ("other file", "s"),
        };
        format!("{} {noun}{}", count, if count == 1 { "" } else { plural })
    }

    /// The rest of a sentence that starts with the thing's name.
    fn predicate(self) -> &'static str {
        match self {
            Self::HelmChart => {
                "is not rendered here, so its templates are skipped; to check them, pass what `helm template` prints"
            }
            Self::HelmRelease => {
                "installs a chart, whose pods are left out; to check them, render the chart with these values"
            }
            Self::Application => {
                "deploys a source that is not fetched, so its pods are left out; to check them, pass what `argocd app manifests` prints"
            }
            Self::CustomResource => {
                "has a pod template or tolerations, but taintgate does not know which pods this kind creates, so its pods are left out"
            }
            Self::External => {
                "refers to a source that is not found in the input, so its pods are left out; to check them, pass what `kustomize build` prints"
            }
            Self::Patch => {
                "is not applied, and does not replace its base; to check the result, pass what `kustomize build` prints"
            }
            Self::Template => {
                "has variables, template actions or encrypted values, and is left out; to check it, render it first"
            }
            Self::Terraform => {
                "declares node pools or charts, which are left out; for the pools, pass what `terraform show -json` prints of a plan"
            }
            Self::OtherFile => "is not a manifest that kubectl could read, and is skipped",
        }
    }
}

impl Unseen {
    /// `file:line:column`, or the file alone.
    pub fn place(&self) -> String {
        match self.at {
            Some((line, column)) => format!("{}:{line}:{column}", self.file),
            None => self.file.to_string(),
        }
    }

    /// What becomes of it, and the next step.
    pub fn reason(&self) -> String {
        let subject = self.object.as_deref().unwrap_or("it");
        format!("{subject} {}", self.cause.predicate())
    }
}

impl Serialize for Unseen {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_struct("Unseen", 5)?;
        map.serialize_field("cause", &self.cause)?;
        map.serialize_field("file", &self.file)?;
        map.serialize_field("line", &self.at.map(|(line, _)| line))?;
        map.serialize_field("object", &self.object)?;
        map.serialize_field("reason", &self.reason())?;
        map.end()
    }
}

fn by_cause<'a>(all: impl IntoIterator<Item = &'a Unseen>) -> BTreeMap<Cause, Vec<&'a Unseen>> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for unseen in all {
        groups.entry(unseen.cause).or_default().push(unseen);
    }
    groups
}

/// A sentence for the end of a summary, with a space before it; or nothing.
pub fn summary(all: &[Unseen]) -> String {
    let counts = by_cause(all).into_iter();
    let counts: Vec<_> = counts
        .map(|(cause, own)| cause.counted(own.len()))
        .collect();
    match counts.is_empty() {
        true => String::new(),
        false => format!(" Pods were not checked for {}.", all_of(&counts)),
    }
}

/// One line for each cause, with the first few places and the next step.
pub fn notes<'a>(all: impl IntoIterator<Item = &'a Unseen>) -> Vec<String> {
    let note = |(cause, own): (Cause, Vec<&Unseen>)| {
        format!(
            "{}, at {}: {} {}",
            cause.counted(own.len()),
            some_among(own.iter().map(|unseen| unseen.place()), own.len()),
            if own.len() == 1 { "it" } else { "each" },
            cause.predicate()
        )
    };
    by_cause(all).into_iter().map(note).collect()
}
