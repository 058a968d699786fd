//! `cargo bench --bench lint`: `lint` on 10,000 manifests, beside kubectl merely reading them.

use std::{
    process::{Command, Stdio},
    time::Instant,
};

use anyhow::{Result, ensure};
use taintgate_testkit::{Sandbox, binary};

const RUNS: usize = 5;

const MANIFEST: &str = "\
apiVersion: apps/v1
kind: Deployment
metadata:
  name: NAME
  labels: {app: NAME, team: shop}
spec:
  replicas: 3
  selector:
    matchLabels: {app: NAME}
  template:
    metadata:
      labels: {app: NAME, team: shop}
    spec:
      nodeSelector:
        pool: shop
      tolerations:
        - key: dedicated
          operator: Equal
          value: shop
          effect: NoSchedule
      containers:
        - name: main
          image: example.com/NAME:1.2.3
          ports:
            - containerPort: 8080
          env:
            - name: LOG_LEVEL
              value: info
          resources:
            requests: {cpu: 100m, memory: 128Mi}
          readinessProbe:
            httpGet: {path: /healthz, port: 8080}
";

fn main() -> Result<()> {
    let sandbox = Sandbox::default();
    for name in (0..10_000).map(|n| format!("app-{n}")) {
        sandbox.write(&format!("{name}.yaml"), MANIFEST.replace("NAME", &name));
    }
    let (mut lint, mut kubectl) = (
        sandbox.command(env!("CARGO_BIN_EXE_taintgate")),
        sandbox.command(binary("kubectl")),
    );
    lint.args(["lint", "."]);
    kubectl.args(["label", "--local", "-f", ".", "a=b", "-o", "name"]);
    let (mut ours, mut theirs) = (Vec::new(), Vec::new());
    for _ in 0..RUNS {
        ours.push(time(&mut lint)?);
        theirs.push(time(&mut kubectl)?);
    }
    println!("10,000 files of one Deployment each; medians of {RUNS} runs, with the range");
    let [ours, theirs] = [("lint", ours), ("kubectl", theirs)].map(|(name, mut times)| {
        times.sort_by(f64::total_cmp);
        println!(
            "  {name:<8}{:.2} s ({:.2} to {:.2})",
            times[RUNS / 2],
            times[0],
            times[RUNS - 1]
        );
        times[RUNS / 2]
    });
    println!("  lint takes {:.2} of kubectl's time", ours / theirs);
    Ok(())
}

fn time(command: &mut Command) -> Result<f64> {
    let start = Instant::now();
    ensure!(
        command.stdout(Stdio::null()).status()?.success(),
        "{command:?} failed"
    );
    Ok(start.elapsed().as_secs_f64())
}
