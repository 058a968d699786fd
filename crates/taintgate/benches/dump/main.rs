//! `cargo bench --bench dump`: `explain` and `simulate` on a dump of a large cluster, beside a bare
//! scan of the same file. It reads peak memory from `/proc`, so it needs Linux.

mod cluster;

use std::{
    fs,
    path::Path,
    process::{Command, Stdio},
    thread::sleep,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use serde::de::IgnoredAny;

const RUNS: usize = 7;

fn main() -> Result<()> {
    let folder = tempfile::tempdir()?;
    println!(
        "Medians of {RUNS} runs, with the range. The scan reads the file and parses it into nothing."
    );
    for (layout, pretty) in [("compact", false), ("indented, as kubectl writes it", true)] {
        let [small, large] =
            [500, 5000].map(|nodes| (nodes, folder.path().join(format!("{nodes}.json"))));
        for (nodes, file) in [&small, &large] {
            cluster::write(file, *nodes, pretty)?;
        }
        println!(
            "\n5,000 nodes and 150,000 pods, {layout}: {} MiB",
            large.1.metadata()?.len() >> 20
        );
        let commands = [&["explain", "pod/pending"][..], &["simulate"]];
        // Runs take turns, so that a slow spell of the machine falls on all of them.
        let (mut scans, mut runs) = (Vec::new(), commands.map(|_| (Vec::new(), Vec::new(), 0)));
        for _ in 0..RUNS {
            scans.push(scan(&large.1)?);
            for (args, (on_small, on_large, peak)) in commands.iter().zip(&mut runs) {
                on_small.push(run(args, &small.1)?.0);
                let (time, memory) = run(args, &large.1)?;
                on_large.push(time);
                *peak = memory.max(*peak);
            }
        }
        let scan = report("scan", scans);
        println!();
        for (args, (mut on_small, on_large, peak)) in commands.iter().zip(runs) {
            let time = report(args[0], on_large);
            on_small.sort_by(f64::total_cmp);
            let (ratio, growth) = (time / scan, time / on_small[RUNS / 2]);
            println!(
                "  {ratio:.2} times the scan, {growth:.1} times a tenth of the input, peak {peak} MiB"
            );
        }
    }
    Ok(())
}

fn report(name: &str, mut times: Vec<f64>) -> f64 {
    times.sort_by(f64::total_cmp);
    print!(
        "  {name:<9}{:.2} s ({:.2} to {:.2})",
        times[RUNS / 2],
        times[0],
        times[RUNS - 1]
    );
    times[RUNS / 2]
}

fn scan(file: &Path) -> Result<f64> {
    let start = Instant::now();
    let bytes = fs::read(file)?;
    serde_json::from_slice::<IgnoredAny>(&bytes)?;
    Ok(start.elapsed().as_secs_f64())
}

/// Seconds, and peak MiB.
fn run(args: &[&str], file: &Path) -> Result<(f64, u64)> {
    let (start, mut peak) = (Instant::now(), 0);
    let mut command = Command::new(env!("CARGO_BIN_EXE_taintgate"));
    let mut child = command
        .args(args)
        .arg("-f")
        .arg(file)
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()?;
    loop {
        if let Some(status) = child.try_wait()? {
            ensure!(
                status.code() == Some(1),
                "{args:?} must find the pending pod, but ended with {status}"
            );
            return Ok((start.elapsed().as_secs_f64(), peak >> 10));
        }
        let status = fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap_or_default();
        let line = status
            .lines()
            .find_map(|line| line.strip_prefix("VmHWM:")?.trim().strip_suffix(" kB"));
        peak = line
            .and_then(|kilobytes| kilobytes.parse().ok())
            .unwrap_or(peak);
        sleep(Duration::from_millis(1));
    }
}
