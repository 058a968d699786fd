//! From the paths that were given to the files that are read.

use std::{
    collections::{BTreeMap, HashMap},
    fs,
    path::{Path, PathBuf},
};

use walkdir::WalkDir;

use crate::{
    gaps::Gaps,
    kustomize::{Kustomizations, is_kustomization},
    manifest::{Surroundings, Usage},
    problem::{FileProblem, MAX_INPUT_BYTES, OVER_THE_LIMIT, Problem},
    repository::{admit, is_manifest, is_template, is_terraform},
};

/// A file to read.
#[derive(Debug)]
pub(crate) struct Listed {
    pub(crate) path: PathBuf,
    /// Its canonical path, if it has one.
    pub(crate) real: PathBuf,
    /// `None` for a pipe.
    pub(crate) size: Option<u64>,
    pub(crate) surroundings: Surroundings,
}

/// The files, in order. What is passed over goes into `gaps`.
pub(crate) fn walk(paths: &[PathBuf], gaps: &mut Gaps) -> Result<Vec<Listed>, FileProblem> {
    let mut files = Vec::new();
    for path in paths {
        match path == "-" {
            true => files.push(Listed::new(path.clone(), None, false)),
            false => walk_one(path, &mut files)?,
        }
    }
    // A file that is reached twice is read where it would have had the last word.
    let mut last = HashMap::new();
    for (index, file) in files.iter().enumerate() {
        let (at, in_folder) = last.entry(file.real.clone()).or_insert((index, true));
        (*at, *in_folder) = (index, *in_folder && file.surroundings.usage.in_folder);
    }
    let (mut kept, mut bytes) = (Vec::new(), 0);
    for (index, mut file) in files.into_iter().enumerate() {
        let (at, in_folder) = last[&file.real];
        if at != index || in_folder && !admit(&file.path, &file.real, gaps) {
            continue;
        }
        bytes += file.size.unwrap_or(0);
        if bytes > MAX_INPUT_BYTES {
            return Err(FileProblem::new(
                &file.path,
                Problem::anywhere(OVER_THE_LIMIT),
            ));
        }
        file.surroundings.usage.in_folder = in_folder;
        kept.push(file);
    }

    let regular = kept.iter().filter(|file| file.size.is_some());
    let by_real: BTreeMap<_, _> = regular.map(|file| (&*file.real, &*file.path)).collect();
    let mut kustomizations = Kustomizations::among(&by_real, gaps);
    for file in &mut kept {
        file.surroundings.usage.is_patch = kustomizations.is_patch(&file.real);
        file.surroundings.usage.is_unlisted = kustomizations.is_unlisted(&file.real);
        file.surroundings.affixes = kustomizations.affixes(&file.real);
        file.surroundings.namespace = kustomizations.namespace(&file.real);
    }
    Ok(kept)
}

fn walk_one(path: &Path, files: &mut Vec<Listed>) -> Result<(), FileProblem> {
    let visible = |entry: &walkdir::DirEntry| {
        entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".")
    };
    for entry in WalkDir::new(path)
        .follow_links(true)
        // The order of `sort_by_file_name`, without parsing each path again and again.
        .sort_by(|a, b| a.path().as_os_str().cmp(b.path().as_os_str()))
        .into_iter()
        .filter_entry(visible)
    {
        let entry = match entry {
            Ok(entry) => entry,
            Err(failure) => match (failure.path(), failure.io_error()) {
                // A link that leads nowhere, or round in a circle, matters only as a manifest.
                (Some(file), Some(cause))
                    if failure.depth() == 0 || is_manifest(file) || file.is_dir() =>
                {
                    return Err(FileProblem::new(file, Problem::anywhere(cause)));
                }
                _ => continue,
            },
        };
        let (kind, file, in_folder) = (entry.file_type(), entry.path(), entry.depth() > 0);
        let is_wanted = [is_manifest, is_template, is_terraform, is_kustomization]
            .iter()
            .any(|test| test(file));
        if !in_folder && !kind.is_dir() || kind.is_file() && is_wanted {
            let metadata = entry.metadata().ok().filter(|metadata| metadata.is_file());
            let size = metadata.map(|metadata| metadata.len());
            files.push(Listed::new(entry.into_path(), size, in_folder));
        }
    }
    Ok(())
}

impl Listed {
    fn new(path: PathBuf, size: Option<u64>, in_folder: bool) -> Self {
        let real = size.and_then(|_| fs::canonicalize(&path).ok());
        Self {
            real: real.unwrap_or_else(|| path.clone()),
            path,
            size,
            surroundings: Surroundings {
                usage: Usage {
                    in_folder,
                    ..Usage::default()
                },
                ..Surroundings::default()
            },
        }
    }
}
