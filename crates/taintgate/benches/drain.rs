//! `cargo bench --bench drain`: a real drain with nothing to wait for, beside `kubectl drain`.

use std::{
    path::PathBuf,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use serde_json::json;
use taintgate_testkit::{ControlPlane, Kubelets, User, binary, kubelet};

const RUNS: usize = 5;

fn main() -> Result<()> {
    let plane = ControlPlane::start();
    let _kubelets = Kubelets::start(&plane.api, Duration::ZERO);
    let programs = [
        (
            PathBuf::from(env!("CARGO_BIN_EXE_taintgate")),
            &["--yes"][..],
        ),
        (binary("kubectl"), &[]),
    ];
    println!("One node, whose pods have no controller and stop at once; medians of {RUNS} runs");
    for pods in [3, 100] {
        let mut times = [Vec::new(), Vec::new()];
        for (run, which) in (0..RUNS).flat_map(|run| [(run, 0), (run, 1)]) {
            let node = format!("n-{pods}-{run}-{which}");
            plane.api.join(&node, &[]);
            for n in 0..pods {
                let pod = kubelet::pod(
                    &format!("{node}-{n}"),
                    &json!({}),
                    &json!({"nodeName": node}),
                );
                plane.api.create("/api/v1/namespaces/default/pods", &pod);
            }
            let (program, flags) = &programs[which];
            let mut command = plane.sandbox.command(program);
            command
                .env("KUBECONFIG", plane.kubeconfig(User::Admin))
                .args(["drain", &node, "--force"])
                .args(*flags);
            let (start, output) = (Instant::now(), command.output()?);
            ensure!(output.status.success(), "{output:?}");
            times[which].push(start.elapsed());
        }
        let [ours, theirs] = times.map(|mut all| {
            all.sort();
            all[RUNS / 2].as_secs_f64()
        });
        println!(
            "  {pods} pods: {ours:.2} s, and kubectl {theirs:.2} s; {:.2} of its time",
            ours / theirs
        );
    }
    Ok(())
}
