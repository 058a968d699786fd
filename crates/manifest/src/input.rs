//! Finds the files, keeps them within the limit, and undoes how they were saved.

use std::{
    collections::HashSet,
    fs::File,
    io::{self, Cursor, Read},
    path::{Path, PathBuf},
    sync::atomic::{AtomicU64, Ordering::Relaxed},
};

use encoding_rs::{Encoding, UTF_16BE, UTF_16LE};
use encoding_rs_io::DecodeReaderBytesBuilder;
use taintgate_core::object::Object;
use walkdir::WalkDir;

use crate::{Error, MAX_INPUT_BYTES, Problem, header::Sink, json, threads, yaml};

/// A text up to this size is tried as JSON whole. A longer one is judged by how it starts.
const HEAD: u64 = 1 << 20;
const OVER_THE_LIMIT: &str = "the input is over the limit of 2 GiB; dump fewer kinds or namespaces";

/// The files to read, in order.
#[derive(Debug)]
pub struct Inputs {
    files: Vec<PathBuf>,
    bytes: u64,
}

fn name(file: &Path) -> String {
    if file == "-" {
        "<stdin>".into()
    } else {
        file.display().to_string()
    }
}

fn error(file: &Path, problem: Problem) -> Error {
    Error {
        file: name(file),
        problem,
    }
}

impl Inputs {
    /// `-` is standard input. A folder stands for the `.yaml`, `.yml` and `.json` files anywhere
    /// below it, except hidden ones.
    pub fn find(paths: &[PathBuf]) -> Result<Self, Error> {
        let mut inputs = Self {
            files: Vec::new(),
            bytes: 0,
        };
        for path in paths {
            if path == "-" {
                inputs.files.push(path.clone());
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
                            return Err(error(file, Problem::anywhere(cause)));
                        }
                        _ => continue,
                    },
                };
                let kind = entry.file_type();
                if entry.depth() == 0 && !kind.is_dir()
                    || kind.is_file() && is_manifest(entry.path())
                {
                    inputs.bytes += entry.metadata().map_or(0, |metadata| metadata.len());
                    if inputs.bytes > MAX_INPUT_BYTES {
                        return Err(error(entry.path(), Problem::anywhere(OVER_THE_LIMIT)));
                    }
                    inputs.files.push(entry.into_path());
                }
            }
        }
        Ok(inputs)
    }

    /// Their size, as far as it can be known beforehand.
    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    /// Reads each file whole, once. One that cannot be read says so itself.
    pub fn load(&self) -> Result<Vec<crate::File>, Error> {
        let (done, mut seen) = (AtomicU64::new(0), HashSet::new());
        let load = |&path: &&PathBuf| {
            let whole = |source: &mut dyn Read| {
                // Room for most manifests, so that one read takes them whole.
                let mut bytes = Vec::with_capacity(8 << 10);
                Meter {
                    source,
                    done: &done,
                    progress: &|_| (),
                }
                .read_to_end(&mut bytes)
                .map(|_| bytes)
            };
            let bytes = if path == "-" {
                whole(&mut io::stdin().lock())
            } else {
                File::open(path).and_then(|mut file| whole(&mut file))
            };
            if bytes.is_err() && done.load(Relaxed) > MAX_INPUT_BYTES {
                return Err(error(path, Problem::anywhere(OVER_THE_LIMIT)));
            }
            Ok(crate::File::new(
                name(path),
                Some(path.as_path()).filter(|path| *path != "-"),
                bytes,
            ))
        };
        let paths: Vec<_> = self
            .files
            .iter()
            .filter(|path| seen.insert(*path))
            .collect();
        threads::map(&paths, load).into_iter().collect()
    }

    /// Gives `sink` each object of a kind that we read, and `progress` the bytes done so far.
    pub fn read(&self, sink: &mut dyn FnMut(Object), progress: &dyn Fn(u64)) -> Result<(), Error> {
        let done = AtomicU64::new(0);
        for file in &self.files {
            let read = |source: &mut dyn Read, sink| {
                let start = done.load(Relaxed);
                read_text(
                    &mut Meter {
                        source,
                        done: &done,
                        progress,
                    },
                    sink,
                    &|offset| progress(start + offset as u64),
                )
            };
            let outcome = match file == "-" {
                true => read(&mut io::stdin().lock(), &mut *sink),
                false => File::open(file)
                    .map_err(Problem::anywhere)
                    .and_then(|mut file| read(&mut file, &mut *sink)),
            };
            outcome.map_err(|problem| error(file, problem))?;
        }
        Ok(())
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
    progress: &'a dyn Fn(u64),
}

impl Read for Meter<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.source.read(buffer)?;
        let done = self.done.fetch_add(read as u64, Relaxed) + read as u64;
        (self.progress)(done);
        if done > MAX_INPUT_BYTES {
            Err(io::Error::other(OVER_THE_LIMIT))
        } else {
            Ok(read)
        }
    }
}

fn head(source: &mut dyn Read, length: u64) -> Result<Vec<u8>, Problem> {
    let mut head = Vec::new();
    source
        .take(length)
        .read_to_end(&mut head)
        .map_err(Problem::anywhere)?;
    Ok(head)
}

/// PowerShell's `>` writes UTF-16, normally but not always with a byte order mark.
pub(crate) fn unmarked_utf16(start: &[u8]) -> Option<&'static Encoding> {
    match start {
        [1..=255, 0, ..] => Some(UTF_16LE),
        [0, 1..=255, ..] => Some(UTF_16BE),
        _ => None,
    }
}

fn read_text(
    source: &mut dyn Read,
    sink: Sink<'_>,
    progress: &dyn Fn(usize),
) -> Result<(), Problem> {
    let first = head(source, 2)?;
    let unmarked = unmarked_utf16(&first);
    let mut decoder = DecodeReaderBytesBuilder::new();
    decoder
        .encoding(unmarked)
        .utf8_passthru(true)
        .strip_bom(true);
    let mut text = decoder.build(Cursor::new(first).chain(source));

    let mut bytes = head(&mut text, HEAD)?;
    let mut tokens = bytes.iter().filter(|byte| !byte.is_ascii_whitespace());
    let opening = (tokens.next(), tokens.next());
    let whole = (bytes.len() as u64) < HEAD;
    let looks_like_json = matches!(opening, (Some(b'{'), Some(b'"')) | (Some(b'['), Some(b'{')));
    if looks_like_json && !whole {
        return json::read(&mut Cursor::new(bytes).chain(text), sink);
    }
    if looks_like_json && json::is_json(&bytes) {
        // The tree is slower, but takes what a stream cannot: a repeated key, a kind after its items.
        let mut objects = Vec::new();
        if let Err(problem) = json::read(&mut &bytes[..], &mut |object| objects.push(object)) {
            let text = String::from_utf8_lossy(&bytes);
            return yaml::documents(&text)
                .map_or(Err(problem), |_| yaml::read(&text, sink, progress));
        }
        objects.into_iter().for_each(sink);
        return Ok(());
    }
    if bytes.contains(&0) {
        return Err(Problem::anywhere(
            "this is not a text file; expected YAML or JSON",
        ));
    }
    text.read_to_end(&mut bytes).map_err(Problem::anywhere)?;
    // Like kubectl, let a stray Latin-1 byte in a comment pass.
    yaml::read(&String::from_utf8_lossy(&bytes), sink, progress)
}
