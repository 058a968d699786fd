//! `cargo bench --bench predictions [WORD]`: what the commands cost on large dumps, and how that
//! grows. It prints the table of docs/model.md; with a word, only the shapes whose name has it.

mod measure;
mod shapes;

use anyhow::Result;
use measure::{Cost, measure, median, write_list};
use shapes::SHAPES;

const RUNS: usize = 5;

fn main() -> Result<()> {
    let word = std::env::args()
        .skip(1)
        .find(|word| !word.starts_with('-'))
        .unwrap_or_default();
    let folder = tempfile::tempdir()?;
    let [small, large] = ["small.json", "large.json"].map(|name| folder.path().join(name));
    println!(
        "| Dump | Command | Time | Times `status` | CPU for 10 times the input | Peak memory | Output |\n|---|---|---|---|---|---|---|"
    );
    for shape in SHAPES.iter().filter(|shape| shape.name.contains(&word)) {
        write_list(&small, (shape.objects)(shape.size / 10), shape.indented)?;
        write_list(&large, (shape.objects)(shape.size), shape.indented)?;
        let mut dump = format!("{}, {} MiB", shape.name, large.metadata()?.len() >> 20);
        for command in shape.commands {
            // Runs take turns, so that a slow spell of the machine falls on all of them.
            let turn = |_| {
                Ok([
                    measure("status -f", &large)?,
                    measure(command, &small)?,
                    measure(command, &large)?,
                ])
            };
            let runs: Vec<[Cost; 3]> = (0..RUNS).map(turn).collect::<Result<_>>()?;
            let of = |which: usize, figure: fn(&Cost) -> f64| {
                median(runs.iter().map(|run| figure(&run[which])))
            };
            let seconds = of(2, |cost| cost.seconds);
            println!(
                "| {} | `{}` | {seconds:.2} s | {:.1} | {:.1} | {:.0} MiB | {:.1} MiB |",
                std::mem::take(&mut dump),
                command.trim_end_matches(" -f"),
                seconds / of(0, |cost| cost.seconds),
                of(2, |cost| cost.cpu_seconds) / of(1, |cost| cost.cpu_seconds),
                of(2, |cost| cost.peak_mib),
                of(2, |cost| cost.output_mib),
            );
        }
    }
    Ok(())
}
