//! What a process has used, from Linux's `/proc`.

use std::{fs, thread::sleep, time::Duration};

use anyhow::{Context, Result};

/// In MiB: `VmRSS` for now, or `VmHWM` for the peak.
pub(super) fn memory(process: u32, which: &str) -> Result<f64> {
    let status = fs::read_to_string(format!("/proc/{process}/status"))?;
    let line = status.lines().find(|line| line.starts_with(which));
    let kibibytes = line.and_then(|line| line.split_whitespace().nth(1));
    Ok(kibibytes.context("the process has ended")?.parse::<f64>()? / 1024.)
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

/// Waits, for at most a minute, for a second in which the process does next to nothing.
pub(super) fn await_rest(process: u32) -> Result<()> {
    for _ in 0..60 {
        let before = cpu(process)?;
        sleep(Duration::from_secs(1));
        if cpu(process)? - before < 0.1 {
            break;
        }
    }
    Ok(())
}
