//! Keeps the benchmark within the machine's memory. A peer can make the API server grow by many
//! gigabytes in one turn, until the machine runs out.

use std::{process, thread, time::Duration};

use anyhow::Result;
use taintgate_testkit::ControlPlane;

use super::usage::available_memory;

/// In MiB.
const RESERVE: f64 = 1536.;

/// Has the API server collect its garbage rather than take over three fifths of what is free, and
/// ends this program, and so its cluster, if memory runs short all the same.
pub(super) fn keep(plane: &mut ControlPlane) -> Result<()> {
    let limit = format!("{:.0}MiB", available_memory()? * 0.6);
    plane.restart_api_server_with("GOMEMLIMIT", &limit);
    thread::spawn(|| {
        while let Ok(available) = available_memory() {
            if available < RESERVE {
                eprintln!(
                    "Error: stopped with {available:.0} MiB of memory left; try fewer --pods or --nodes"
                );
                process::exit(1);
            }
            thread::sleep(Duration::from_millis(200));
        }
    });
    Ok(())
}
