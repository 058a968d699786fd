//! Tells manifests from the other files that a folder holds.

use std::{fs::File, io::Read, path::Path};

use taintgate_model::{object::group, unseen::Cause};

use crate::{
    gaps::Gaps, kustomize::note_patches, manifest::Manifest, placeholder::explains_syntax_error,
    problem::Problem, text::start_of, yaml::INVALID_YAML,
};

fn has_extension(file: &Path, known: &[&str]) -> bool {
    (file.extension()).is_some_and(|own| known.iter().any(|known| own.eq_ignore_ascii_case(known)))
}

/// Whether it is named as YAML or JSON.
pub(crate) fn is_manifest(file: &Path) -> bool {
    has_extension(file, &["yaml", "yml", "json"])
}

/// Whether it is named as a template of one, such as `web.yaml.j2`.
pub(crate) fn is_template(file: &Path) -> bool {
    const ENGINES: [&str; 10] = [
        "j2", "jinja", "jinja2", "gotmpl", "tmpl", "tpl", "tftpl", "template", "erb", "in",
    ];
    has_extension(file, &ENGINES) && is_manifest(&file.with_extension(""))
}

/// Whether it is named as Terraform source.
pub(crate) fn is_terraform(file: &Path) -> bool {
    has_extension(file, &["tf"])
}

fn note_terraform(file: &Path, gaps: &mut Gaps) {
    const POOLS: [&str; 6] = [
        "resource \"aws_eks_node_group\"",
        "managed_node_groups",
        "resource \"google_container_cluster\"",
        "resource \"google_container_node_pool\"",
        "resource \"azurerm_kubernetes_cluster",
        "kind: NodePool",
    ];
    let text = start_of(file).unwrap_or_default();
    let has_pools = POOLS.iter().any(|word| text.contains(word));
    gaps.has_terraform_pools |= has_pools;
    if has_pools || text.contains("resource \"helm_release\"") {
        gaps.add(Cause::Terraform, &file.display().to_string(), None, None);
    }
}

fn is_chart(folder: &Path) -> bool {
    folder.join("Chart.yaml").is_file()
}

/// The parent of a folder that has this name, if that is a chart.
fn chart_above<'p>(folder: &'p Path, name: &str) -> Option<&'p Path> {
    (folder.parent()).filter(|parent| folder.ends_with(name) && is_chart(parent))
}

/// Counts a chart, or the one whose subchart it is.
fn note_chart(mut chart: &Path, gaps: &mut Gaps) {
    while let Some(outer) = chart.parent().and_then(|own| chart_above(own, "charts")) {
        chart = outer;
    }
    let name = chart.display().to_string();
    gaps.add(
        Cause::HelmChart,
        if name.is_empty() { "." } else { &name },
        None,
        None,
    );
}

/// Whether a file that was found in a folder is to be read. `real` is its canonical path.
pub(crate) fn admit(file: &Path, real: &Path, gaps: &mut Gaps) -> bool {
    if is_terraform(file) {
        note_terraform(file, gaps);
        return false;
    }
    if let Some(chart) = file.parent().filter(|_| file.ends_with("Chart.yaml")) {
        note_chart(chart, gaps);
    }
    let mut folders = file.ancestors().chain(real.ancestors());
    let chart = folders.find_map(|folder| chart_above(folder, "templates"));
    if chart.is_none() && !is_template(file) {
        return true;
    }
    let text = start_of(file).unwrap_or_default();
    match chart {
        // Helm passes a file without actions through as it is.
        Some(_) if !is_template(file) && !text.contains("{{") => return true,
        Some(chart) => note_chart(chart, gaps),
        None if ["apiVersion", "tolerations", "chart:"]
            .iter()
            .any(|word| text.contains(word)) =>
        {
            gaps.add(Cause::Template, &file.display().to_string(), None, None)
        }
        None => {}
    }
    gaps.add_template_text(&text);
    false
}

/// Whether a file that was found in a folder, and cannot be read, was never meant for kubectl as it
/// stands. One that is simply broken is not excused.
pub(crate) fn excuse(file: &Path, problem: &Problem, gaps: &mut Gaps) -> bool {
    let cause = match (start_of(file), problem.at) {
        (Some(text), Some(at)) if explains_syntax_error(&text, at) => {
            gaps.add_template_text(&text);
            Cause::Template
        }
        (Some(text), Some(_)) if is_for_another_tool(file, &text, problem) => Cause::OtherFile,
        (None, _) if is_encrypted(file) => Cause::Template,
        _ => return false,
    };
    gaps.add(cause, &file.display().to_string(), None, None);
    true
}

/// JSON with comments, or valid YAML that has no JSON form, in which there is no object.
fn is_for_another_tool(file: &Path, text: &str, problem: &Problem) -> bool {
    let is_comment = |word: &str| word.starts_with("//") || word.starts_with("/*");
    let has_comments = || has_extension(file, &["json"]) && text.split_whitespace().any(is_comment);
    let is_invalid = [INVALID_YAML, "invalid JSON"]
        .iter()
        .any(|own| problem.cause.starts_with(own));
    !text.contains("apiVersion") && (has_comments() || !is_invalid && !problem.is_over_a_limit())
}

fn is_encrypted(file: &Path) -> bool {
    let mut start = [0; 9];
    let read = File::open(file).and_then(|mut file| file.read_exact(&mut start));
    read.is_ok() && start == *b"\0GITCRYPT"
}

/// Whether it is a Flux Kustomization.
pub(crate) fn is_flux_kustomization(manifest: &Manifest) -> bool {
    let (version, kind) = manifest.type_meta();
    kind == Some("Kustomization") && version.map(group) == Some("kustomize.toolkit.fluxcd.io")
}

/// Takes note of its patches, and of its source unless that is the repository that `real` is in.
pub(crate) fn note_flux_kustomization(
    manifest: &Manifest,
    name: &str,
    real: &Path,
    gaps: &mut Gaps,
) {
    let Some(spec) = manifest.tree().get("spec") else {
        return;
    };
    note_patches(spec, name, gaps, |_| None);
    let is_here = match spec
        .text("path")
        .unwrap_or_default()
        .trim_start_matches(['.', '/'])
    {
        "" => spec.text("sourceRef.name") == Some("flux-system"),
        path => real.ancestors().any(|root| root.join(path).is_dir()),
    };
    if !is_here && spec.get("sourceRef").is_some() {
        gaps.add(
            Cause::External,
            name,
            Some(manifest.at),
            Some(manifest.title()),
        );
    }
}
