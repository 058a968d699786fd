//! Finds the files, keeps them within the limit, and reads them on every core.

use std::{
    collections::HashSet,
    fs::File,
    io::{self, Read, Seek},
    mem,
    path::{Path, PathBuf},
    sync::{
        Mutex, PoisonError,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use rayon::prelude::*;
use tempfile::{SpooledTempFile, spooled_tempfile};
use walkdir::WalkDir;

use crate::{
    documents::read_documents,
    lists::{Lists, Parsed},
    manifest::Manifest,
    problem::{FileProblem, MAX_INPUT_BYTES, Problem},
    text::Text,
    yaml::AliasBudget,
};

/// Files up to this size are read side by side, so many at a time. Others share out their objects.
const SMALL_FILE: u64 = 64 << 10;
const BATCH: usize = 256;
const OVER_THE_LIMIT: &str = "the input is over the limit of 2 GiB; dump fewer kinds or namespaces";

/// The files to read, in order. A file is given by its index.
#[derive(Debug)]
pub struct Inputs {
    files: Vec<Input>,
}

#[derive(Debug)]
struct Input {
    path: PathBuf,
    /// `None` for a pipe.
    size: Option<u64>,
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

fn problem_in(file: &Path, problem: Problem) -> FileProblem {
    let file = if file == "-" {
        "<stdin>".into()
    } else {
        file.display().to_string()
    };
    FileProblem { file, problem }
}

impl Inputs {
    /// `-` is standard input. A folder stands for the `.yaml`, `.yml` and `.json` files anywhere
    /// below it, except hidden ones.
    pub fn find(paths: &[PathBuf]) -> Result<Self, FileProblem> {
        let (mut files, mut bytes) = (Vec::new(), 0);
        for path in paths {
            if path == "-" {
                files.push(Input {
                    path: path.clone(),
                    size: None,
                    copy: None,
                });
                continue;
            }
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
                            return Err(problem_in(file, Problem::anywhere(cause)));
                        }
                        _ => continue,
                    },
                };
                let kind = entry.file_type();
                if entry.depth() == 0 && !kind.is_dir()
                    || kind.is_file() && is_manifest(entry.path())
                {
                    let metadata = entry.metadata().ok().filter(|metadata| metadata.is_file());
                    let size = metadata.map(|metadata| metadata.len());
                    bytes += size.unwrap_or(0);
                    if bytes > MAX_INPUT_BYTES {
                        return Err(problem_in(entry.path(), Problem::anywhere(OVER_THE_LIMIT)));
                    }
                    files.push(Input {
                        path: entry.into_path(),
                        size,
                        copy: None,
                    });
                }
            }
        }
        // A file that is named twice is read where it would have had the last word.
        let mut seen = HashSet::new();
        files.reverse();
        files.retain(|file| seen.insert(file.path.clone()));
        files.reverse();
        Ok(Self { files })
    }

    /// Copies what comes through pipes, so that all can be read more than once.
    pub fn rereadable(mut self) -> Result<Self, FileProblem> {
        let done = AtomicU64::new(self.bytes());
        for file in self.files.iter_mut().filter(|file| file.size.is_none()) {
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
            file.size = Some(size.map_err(|problem| problem_in(&file.path, problem))?);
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
        self.files.iter().filter_map(|file| file.size).sum()
    }

    /// A file's name, as the user gave it.
    pub fn name(&self, file: usize) -> String {
        self.locate(file, Problem::anywhere("")).file
    }

    /// A file's path, unless it is a pipe.
    pub fn path(&self, file: usize) -> Option<&Path> {
        let Input { path, size, copy } = &self.files[file];
        (size.is_some() && copy.is_none()).then_some(path)
    }

    /// Names the file that a problem is in.
    pub fn locate(&self, file: usize, problem: Problem) -> FileProblem {
        problem_in(&self.files[file].path, problem)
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
                .size
                .is_some_and(|size| size <= SMALL_FILE)
        };
        let files: Vec<usize> = (0..self.files.len()).collect();
        for run in files
            .chunk_by(|a, b| is_small(a) && is_small(b))
            .flat_map(|run| run.chunks(BATCH))
        {
            let read = |file: usize, sink: &mut dyn FnMut(Found<T>) -> Result<(), Problem>| {
                self.files[file].read(&budget, &|manifest| map(file, manifest), sink)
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
            None if self.path == Path::new("-") => read(&mut io::stdin().lock()),
            None => read(&mut File::open(&self.path).map_err(Problem::anywhere)?),
        }
    }

    /// Fails only if `sink` does.
    fn read<T: Send>(
        &self,
        budget: &AliasBudget,
        map: &(dyn Fn(&Manifest) -> T + Sync),
        sink: &mut dyn FnMut(Found<T>) -> Result<(), Problem>,
    ) -> Result<(), Problem> {
        let mut flush = |batch: Vec<Parsed>| {
            let found = batch
                .into_par_iter()
                .with_min_len(16)
                .map(|parsed| match parsed {
                    Parsed::Manifest(manifest) => Found::Object(map(&manifest)),
                    Parsed::Warning(problem) => Found::Warning(problem),
                });
            found
                .collect::<Vec<_>>()
                .into_iter()
                .try_for_each(&mut *sink)
        };
        let (mut batch, mut stopped) = (Vec::new(), false);
        let mut push = |parsed| {
            batch.push(parsed);
            match batch.len() {
                BATCH => flush(mem::take(&mut batch)).inspect_err(|_| stopped = true),
                _ => Ok(()),
            }
        };
        let outcome = self.open(|source| {
            let mut text = Text::new(Meter {
                source,
                done: &budget.bytes_read,
            });
            read_documents(&mut text, &mut Lists::new(&mut push), budget)
        });
        if stopped {
            return outcome;
        }
        flush(batch)?;
        outcome.or_else(|problem| sink(Found::Unreadable(problem)))
    }
}

fn is_manifest(file: &Path) -> bool {
    file.extension().is_some_and(|own| {
        ["yaml", "yml", "json"]
            .iter()
            .any(|known| own.eq_ignore_ascii_case(known))
    })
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
