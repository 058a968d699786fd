//! What a process has used, from Linux's `/proc`.

use std::{fs, thread::sleep, time::Duration};

use anyhow::{Context, Result};

/// In MiB: `VmRSS` for now, `RssFile` for its part that is mapped files, or `VmHWM` for the peak.
pub(super) fn memory(process: u32, which: &str) -> Result<f64> {
    mebibytes(&format!("/proc/{process}/status"), which).context("the process has ended")
}

/// In MiB: what the machine can still give out.
pub(super) fn available_memory() -> Result<f64> {
    mebibytes("/proc/meminfo", "MemAvailable")
}

fn mebibytes(file: &str, name: &str) -> Result<f64> {
    let text = fs::read_to_string(file).with_context(|| format!("cannot read {file}"))?;
    let line = text.lines().find(|line| line.starts_with(name));
    let kibibytes = line.and_then(|line| line.split_whitespace().nth(1));
    let kibibytes = kibibytes.with_context(|| format!("{file} has no {name}"))?;
    Ok(kibibytes.parse::<f64>()? / 1024.)
}

/// User and system time, in seconds.
pub(super) fn cpu(process: u32) -> Result<f64> {
    let stat = fs::read_to_string(format!("/proc/{process}/stat"))?;
    let after_name = stat.rsplit(") ").next().unwrap_or_default();
    let hundredths = after_name
        .split(' ')
        .skip(11)
        .take(2)
        .map(str::parse::<f64>);
    Ok(hundredths.sum::<Result<f64, _>>()? / 100.)
}

/// Waits, for at most a minute, for a moment in which the process does next to nothing.
pub(super) fn await_rest(process: u32) -> Result<()> {
    for _ in 0..200 {
        let before = cpu(process)?;
        sleep(Duration::from_millis(300));
        if cpu(process)? - before < 0.035 {
            break;
        }
    }
    Ok(())
}
