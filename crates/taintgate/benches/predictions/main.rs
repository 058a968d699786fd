//! `cargo bench --bench predictions [WORD]`: what the commands cost on large dumps, and how that
//! grows. It prints the table of docs/performance.md; with a word, only the shapes whose name has it.

mod measure;
mod shapes;

use anyhow::Result;
use measure::{Cost, SCAN, measure, measure_scan, median, scan, write_list};
use shapes::SHAPES;

const RUNS: usize = 5;

fn main() -> Result<()> {
    if let Some(file) = std::env::var_os(SCAN) {
        return scan(file.as_ref());
    }
    let word = std::env::args()
        .skip(1)
        .find(|word| !word.starts_with('-'))
        .unwrap_or_default();
    let folder = tempfile::tempdir()?;
    let [small, large] = ["small.json", "large.json"].map(|name| folder.path().join(name));
    println!(
        "| Dump | Command | Time | Times a bare scan | Times `status` | CPU for 10 times the input | Peak memory | Output |\n|---|---|---|---|---|---|---|---|"
    );
    for shape in SHAPES.iter().filter(|shape| shape.name.contains(&word)) {
        write_list(&small, (shape.objects)(shape.size / 10), shape.indented)?;
        write_list(&large, (shape.objects)(shape.size), shape.indented)?;
        let mut dump = format!("{}, {} MiB", shape.name, large.metadata()?.len() >> 20);
        // Runs take turns, so that a slow spell of the machine falls on all of them.
        let mut rounds: Vec<Vec<[Cost; 4]>> = Vec::new();
        for _ in 0..RUNS {
            let (scan, status) = (measure_scan(&large)?, measure("status -f", &large)?);
            let turn = |command: &&str| {
                Ok([
                    scan,
                    status,
                    measure(command, &small)?,
                    measure(command, &large)?,
                ])
            };
            rounds.push(shape.commands.iter().map(turn).collect::<Result<_>>()?);
        }
        for (index, command) in shape.commands.iter().enumerate() {
            let of = |figure: fn([Cost; 4]) -> f64| {
                median(rounds.iter().map(|round| figure(round[index])))
            };
            println!(
                "| {} | `{}` | {:.2} s | {:.1} | {:.1} | {:.1} | {:.0} MiB | {:.1} MiB |",
                std::mem::take(&mut dump),
                command.trim_end_matches(" -f"),
                of(|[.., large]| large.seconds),
                of(|[scan, .., large]| large.seconds / scan.seconds),
                of(|[_, status, _, large]| large.seconds / status.seconds),
                of(|[.., small, large]| large.cpu_seconds / small.cpu_seconds),
                of(|[.., large]| large.peak_mib),
                of(|[.., large]| large.output_mib),
            );
        }
    }
    Ok(())
}
