//! Writes a dump, and measures a command on it.

use std::{
    cell::Cell,
    env,
    fs::{self, File},
    io::{self, BufWriter, Write},
    path::Path,
    process::{Command, Stdio},
    time::Instant,
};

use anyhow::{Context, Result, ensure};
use serde::{Serialize, de::IgnoredAny};
use serde_json::{Value, ser::PrettyFormatter};
use wait4::Wait4;

/// Writes a List as kubectl does, with `kind` last.
pub(crate) fn write_list(
    path: &Path,
    items: impl Iterator<Item = Value>,
    indented: bool,
) -> Result<()> {
    struct Items<I>(Cell<Option<I>>);
    impl<I: Iterator<Item = Value>> Serialize for Items<I> {
        fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
            serializer.collect_seq(self.0.take().into_iter().flatten())
        }
    }
    #[derive(Serialize)]
    #[serde(rename_all = "camelCase")]
    struct List<I> {
        api_version: &'static str,
        items: I,
        kind: &'static str,
    }
    let list = List {
        api_version: "v1",
        items: Items(Some(items).into()),
        kind: "List",
    };
    let mut file = BufWriter::new(File::create(path)?);
    match indented {
        true => list.serialize(&mut serde_json::Serializer::with_formatter(
            &mut file,
            PrettyFormatter::with_indent(b"    "),
        ))?,
        false => serde_json::to_writer(&mut file, &list)?,
    }
    file.flush()?;
    Ok(file.get_ref().sync_all()?)
}

/// What one run cost.
#[derive(Clone, Copy)]
pub(crate) struct Cost {
    pub(crate) seconds: f64,
    pub(crate) cpu_seconds: f64,
    pub(crate) peak_mib: f64,
    pub(crate) output_mib: f64,
}

/// Runs taintgate with these words and then the file. It must give an answer, good or bad.
pub(crate) fn measure(words: &str, file: &Path) -> Result<Cost> {
    let mut command = Command::new(env!("CARGO_BIN_EXE_taintgate"));
    cost_of(command.args(words.split(' ')).arg(file))
}

/// The variable that has this program scan a file and end.
pub(crate) const SCAN: &str = "TAINTGATE_BENCH_SCAN";

/// The least that a reader of JSON can do: load the file, and parse it into nothing.
pub(crate) fn scan(file: &Path) -> Result<()> {
    serde_json::from_slice::<IgnoredAny>(&fs::read(file)?)?;
    Ok(())
}

/// In a process of its own, since a child's peak memory starts at its parent's.
pub(crate) fn measure_scan(file: &Path) -> Result<Cost> {
    cost_of(Command::new(env::current_exe()?).env(SCAN, file))
}

fn cost_of(command: &mut Command) -> Result<Cost> {
    const MIB: f64 = (1 << 20) as f64;
    let start = Instant::now();
    let mut child = command
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()?;
    let output = io::copy(
        &mut child.stdout.take().context("no pipe")?,
        &mut io::sink(),
    )?;
    let ended = child.wait4()?;
    ensure!(
        matches!(ended.status.code(), Some(0 | 1)),
        "{command:?} ended with {}",
        ended.status
    );
    Ok(Cost {
        seconds: start.elapsed().as_secs_f64(),
        cpu_seconds: (ended.rusage.utime + ended.rusage.stime).as_secs_f64(),
        peak_mib: ended.rusage.maxrss as f64 / MIB,
        output_mib: output as f64 / MIB,
    })
}

/// The middle one.
pub(crate) fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    let mut values: Vec<f64> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}
