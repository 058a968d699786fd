//! Finds the files, keeps them within the limit, and reads them on every core.

use std::{
    fs::File,
    io::{self, Read, Seek},
    path::{Path, PathBuf},
    sync::{
        Mutex, MutexGuard, PoisonError,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use rayon::prelude::*;
use taintgate_model::unseen::Cause;
use tempfile::{SpooledTempFile, spooled_tempfile};

use crate::{
    documents::read_documents,
    gaps::Gaps,
    lists::{Lists, Parsed},
    manifest::Manifest,
    pipeline::pipeline,
    placeholder::explains_syntax_error,
    problem::{FileProblem, MAX_INPUT_BYTES, OVER_THE_LIMIT, Position, Problem},
    repository::{excuse, is_flux_kustomization, note_flux_kustomization},
    text::{Text, start_of},
    walk::{Listed, walk},
    yaml::AliasBudget,
};

/// Files up to this size are read side by side, so many at a time. Others share out their objects.
const SMALL_FILE: u64 = 64 << 10;
const BATCH: usize = 256;

/// The files to read, in order. A file is given by its index.
#[derive(Debug)]
pub struct Inputs {
    files: Vec<Input>,
    gaps: Mutex<Gaps>,
}

#[derive(Debug)]
struct Input {
    listed: Listed,
    /// A pipe's contents, if they are to be read more than once.
    copy: Option<Mutex<SpooledTempFile>>,
}

/// What reading a file comes upon.
#[derive(Debug)]
pub enum Found<T> {
    /// What was made of one object.
    Object(T),
    /// Something that is read, but may not be what was meant.
    Warning(Problem),
    /// The rest of the file cannot be read.
    Unreadable(Problem),
}

impl Inputs {
    /// `-` is standard input. A folder stands for the `.yaml`, `.yml` and `.json` files anywhere
    /// below it, except hidden ones and templates.
    pub fn find(paths: &[PathBuf]) -> Result<Self, FileProblem> {
        let mut gaps = Gaps::default();
        let files = walk(paths, &mut gaps)?.into_iter();
        Ok(Self {
            files: files.map(|listed| Input { listed, copy: None }).collect(),
            gaps: Mutex::new(gaps),
        })
    }

    /// What has been passed over so far. It is complete once the files have been read.
    pub fn gaps(&self) -> Gaps {
        self.lock_gaps().clone()
    }

    /// Counts an object of a file among the gaps.
    pub fn leave_out(&self, file: usize, manifest: &Manifest, cause: Cause) {
        let (name, title) = (self.name(file), manifest.title());
        let hides_nodes = cause == Cause::Template && manifest.is_about_nodes();
        let mut gaps = self.lock_gaps();
        gaps.add(
            cause,
            &name,
            Some(manifest.at),
            Some(title).filter(|own| !own.is_empty()),
        );
        gaps.hides_nodes |= hides_nodes;
    }

    /// Counts an object that turns out to be a patch among the gaps.
    pub fn leave_out_patch(&self, file: usize, at: Position) {
        self.lock_gaps()
            .add(Cause::Patch, &self.name(file), Some(at), None);
    }

    /// Adds the next step to a syntax error that comes of a template's action.
    fn with_advice(&self, file: usize, mut problem: Problem) -> Problem {
        let text = self.path(file).and_then(start_of);
        if let Some((text, at)) = text.zip(problem.at)
            && explains_syntax_error(&text, at)
            && !problem.cause.contains("helm template")
        {
            problem.cause +=
                "; this looks like a template, so render it first, as `helm template` does a chart";
        }
        problem
    }

    fn lock_gaps(&self) -> MutexGuard<'_, Gaps> {
        self.gaps.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Copies what comes through pipes, so that all can be read more than once.
    pub fn rereadable(mut self) -> Result<Self, FileProblem> {
        let done = AtomicU64::new(self.bytes());
        for file in self
            .files
            .iter_mut()
            .filter(|file| file.listed.size.is_none())
        {
            let mut copy = spooled_tempfile(16 << 20);
            let size = file.open(|source| {
                io::copy(
                    &mut Meter {
                        source,
                        done: &done,
                    },
                    &mut copy,
                )
                .map_err(Problem::anywhere)
            });
            file.listed.size =
                Some(size.map_err(|problem| FileProblem::new(&file.listed.path, problem))?);
            file.copy = Some(Mutex::new(copy));
        }
        Ok(self)
    }

    /// How many files there are.
    pub fn count(&self) -> usize {
        self.files.len()
    }

    /// Their size, as far as it can be known beforehand.
    pub fn bytes(&self) -> u64 {
        self.files.iter().filter_map(|file| file.listed.size).sum()
    }

    /// A file's name, as the user gave it.
    pub fn name(&self, file: usize) -> String {
        self.locate(file, Problem::anywhere("")).file
    }

    /// A file's path, unless it is a pipe.
    pub fn path(&self, file: usize) -> Option<&Path> {
        let Input { listed, copy } = &self.files[file];
        (listed.size.is_some() && copy.is_none()).then_some(&listed.path)
    }

    /// Names the file that a problem is in.
    pub fn locate(&self, file: usize, problem: Problem) -> FileProblem {
        FileProblem::new(&self.files[file].listed.path, problem)
    }

    /// Gives `each` a file's text, in pieces.
    pub fn text(&self, file: usize, mut each: impl FnMut(&str)) -> Result<(), Problem> {
        self.files[file].open(|source| {
            let mut text = Text::new(source);
            while text.grow()? {
                each(text.rest());
                text.consume(text.rest().len());
            }
            Ok(())
        })
    }

    /// Runs `map` on each object, on any thread, and gives `sink` the results in the order of the
    /// input. If `sink` fails, reading stops. `progress` is told of the bytes done so far.
    pub fn read<T: Send>(
        &self,
        map: impl Fn(usize, &Manifest) -> T + Sync,
        mut sink: impl FnMut(usize, Found<T>) -> Result<(), Problem>,
        progress: impl Fn(u64),
    ) -> Result<(), FileProblem> {
        let budget = AliasBudget::default();
        let mut pass_on = |file, found| {
            let done = budget.bytes_read.load(Relaxed);
            progress(done);
            if done > MAX_INPUT_BYTES {
                Err(Problem::anywhere(OVER_THE_LIMIT))
            } else {
                sink(file, found)
            }
        };
        let is_small = |file: &usize| {
            self.files[*file]
                .listed
                .size
                .is_some_and(|size| size <= SMALL_FILE)
        };
        let files: Vec<usize> = (0..self.files.len()).collect();
        for run in files
            .chunk_by(|a, b| is_small(a) && is_small(b))
            .flat_map(|run| run.chunks(BATCH))
        {
            let read = |file: usize, sink: &mut dyn FnMut(Found<T>) -> Result<(), Problem>| {
                self.read_one(file, &budget, &|manifest| map(file, manifest), sink)
            };
            if let [file] = *run {
                read(file, &mut |found| pass_on(file, found))
                    .map_err(|problem| self.locate(file, problem))?;
                continue;
            }
            let collect = |file: &usize| {
                let mut all = Vec::new();
                read(*file, &mut |found| {
                    all.push(found);
                    Ok(())
                })
                .map(|()| all)
            };
            for (file, all) in run
                .iter()
                .zip(run.par_iter().map(collect).collect::<Vec<_>>())
            {
                all.and_then(|all| all.into_iter().try_for_each(|found| pass_on(*file, found)))
                    .map_err(|problem| self.locate(*file, problem))?;
            }
        }
        Ok(())
    }

    /// Reads one file, and takes note of what it shows to be missing from the input.
    fn read_one<T: Send>(
        &self,
        file: usize,
        budget: &AliasBudget,
        map: &(dyn Fn(&Manifest) -> T + Sync),
        sink: &mut dyn FnMut(Found<T>) -> Result<(), Problem>,
    ) -> Result<(), Problem> {
        let Listed {
            path,
            real,
            surroundings,
            ..
        } = &self.files[file].listed;
        let map = |manifest: &Manifest| {
            if is_flux_kustomization(manifest) && !surroundings.usage.is_patch {
                note_flux_kustomization(manifest, &self.name(file), real, &mut self.lock_gaps());
            }
            if manifest.is_terraform_plan() {
                self.lock_gaps().has_terraform_plan = true;
            }
            if let Some((name, written)) = manifest.renamed.as_deref().cloned() {
                self.lock_gaps().renamed.insert(name, written);
            }
            map(manifest)
        };
        self.files[file].read(budget, &map, &mut |found| match found {
            Found::Unreadable(problem)
                if surroundings.usage.in_folder
                    && excuse(path, &problem, &mut self.lock_gaps()) =>
            {
                Ok(())
            }
            Found::Unreadable(problem) => sink(Found::Unreadable(self.with_advice(file, problem))),
            _ => sink(found),
        })
    }
}

impl Input {
    fn open<T>(
        &self,
        read: impl FnOnce(&mut dyn Read) -> Result<T, Problem>,
    ) -> Result<T, Problem> {
        match &self.copy {
            Some(copy) => {
                let mut copy = copy.lock().unwrap_or_else(PoisonError::into_inner);
                copy.rewind().map_err(Problem::anywhere)?;
                read(&mut *copy)
            }
            None if self.listed.path == Path::new("-") => read(&mut io::stdin().lock()),
            None => read(&mut File::open(&self.listed.path).map_err(Problem::anywhere)?),
        }
    }

    /// Fails only if `sink` does.
    fn read<T: Send>(
        &self,
        budget: &AliasBudget,
        map: &(dyn Fn(&Manifest) -> T + Sync),
        sink: &mut dyn FnMut(Found<T>) -> Result<(), Problem>,
    ) -> Result<(), Problem> {
        let decode = |parsed| match parsed {
            Parsed::Manifest(manifest) => {
                Found::Object(map(&manifest.within(&self.listed.surroundings)))
            }
            Parsed::Warning(problem) => Found::Warning(problem),
        };
        let mut sink_failed = false;
        let outcome = pipeline(
            |push| {
                self.open(|source| {
                    let mut text = Text::new(Meter {
                        source,
                        done: &budget.bytes_read,
                    });
                    read_documents(&mut text, &mut Lists::new(push), budget)
                })
            },
            decode,
            |found| sink(found).inspect_err(|_| sink_failed = true),
        );
        match outcome {
            Err(problem) if !sink_failed => sink(Found::Unreadable(problem)),
            _ => outcome,
        }
    }
}

/// Counts what is read, since the size of a pipe is not known beforehand.
struct Meter<'a> {
    source: &'a mut dyn Read,
    done: &'a AtomicU64,
}

impl Read for Meter<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.source.read(buffer)?;
        let done = self.done.fetch_add(read as u64, Relaxed) + read as u64;
        if done > MAX_INPUT_BYTES {
            Err(io::Error::other(OVER_THE_LIMIT))
        } else {
            Ok(read)
        }
    }
}
