//! Files to the objects that predictions are made from.

use std::{cell::RefCell, collections::BTreeSet, path::PathBuf};

use anyhow::Result;
use taintgate_manifest::{Duplicates, Found, Inputs, Manifest, Problem, Record, Records};
use taintgate_model::{
    object::{Object, PreviousPod},
    text::some_among,
    unseen::Unseen,
};

use crate::progress::progress;

thread_local! {
    /// A replica's copies are cheapest to compare and to free on the thread that has just made them.
    static PREVIOUS: RefCell<PreviousPod> = RefCell::default();
}

/// What to do about a document that cannot be read.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Unreadable {
    Fail,
    Skip,
}

/// What the files hold that the objects do not show.
#[derive(Default)]
pub(crate) struct FileGaps {
    /// Such as of an object that is given twice.
    pub(crate) warnings: Vec<String>,
    /// What may make pods that cannot be seen.
    pub(crate) unseen: Vec<Unseen>,
    /// Each unreadable document's place and problem.
    pub(crate) skipped: Vec<String>,
}

/// Gives `sink` each object. `namespace` is that of those that name none.
pub(crate) fn read_files(
    paths: &[PathBuf],
    namespace: &str,
    unreadable: Unreadable,
    sink: &mut dyn FnMut(Object),
) -> Result<FileGaps> {
    let inputs = Inputs::find(paths)?;
    let bar = progress(
        "{spinner} Reading {wide_bar} {bytes}/{total_bytes}",
        inputs.bytes(),
    );
    let (mut duplicates, mut gaps, mut patchable) = (
        Duplicates::new(namespace),
        FileGaps::default(),
        BTreeSet::new(),
    );
    let collect = |file, found: Found<Result<(Records, _), Problem>>| {
        match found {
            Found::Unreadable(problem) | Found::Object(Err(problem)) => match unreadable {
                Unreadable::Fail => return Err(problem),
                Unreadable::Skip => gaps.skipped.push(inputs.locate(file, problem).to_string()),
            },
            Found::Warning(problem) => gaps.warnings.push(inputs.locate(file, problem).to_string()),
            Found::Object(Ok((records, shape))) => {
                for Record { at, object } in records {
                    if matches!(
                        object,
                        Object::Workload(_) | Object::Pools(_) | Object::Gate(_)
                    ) {
                        patchable.insert(object.id());
                    }
                    match duplicates.admit(object.id(), file, at, shape) {
                        true => sink(object),
                        false => inputs.leave_out_patch(file, at),
                    }
                }
            }
        }
        Ok(())
    };
    let decode = |file, manifest: &Manifest| {
        let (mut records, cause) = manifest.records_to_place()?;
        for record in &mut records {
            if let Object::Pod(pod) = &mut record.object {
                PREVIOUS.with_borrow_mut(|previous| previous.share(pod));
            }
        }
        if let Some(cause) = cause {
            inputs.leave_out(file, manifest, cause);
        }
        Ok((records, manifest.shape()))
    };
    inputs.read(decode, collect, |done| bar.set_position(done))?;
    gaps.warnings.extend(duplicates.warnings(&inputs, |_| None));
    let repository = inputs.gaps();
    patchable.retain(|id| repository.is_patched(id));
    gaps.warnings.extend((!patchable.is_empty()).then(|| {
        let names = some_among(&patchable, patchable.len());
        format!("Kustomize patches may change {names} in ways that bear on where pods run; the answer is for the base, without them")
    }));
    gaps.unseen = repository.unseen();
    Ok(gaps)
}
