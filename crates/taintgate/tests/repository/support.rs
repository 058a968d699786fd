//! A repository in a temporary folder, and objects to put in it.

use std::{fs, path::Path};

use serde_json::Value;
use taintgate_testkit::Sandbox;

/// A node that only pods which tolerate `edge` may use.
pub(crate) const NODE: &str = "apiVersion: v1
kind: Node
metadata: {name: rim}
spec: {taints: [{key: edge, effect: NoSchedule}]}
status: {allocatable: {cpu: '8', memory: 8Gi, pods: '20'}}
";
pub(crate) const TOLERANT: &str = "tolerations: [{key: edge, operator: Exists}]";

/// A whole Deployment, whose pod spec ends with `field` on line 10.
pub(crate) fn deployment(name: &str, field: &str) -> String {
    format!(
        "apiVersion: apps/v1
kind: Deployment
metadata: {{name: {name}}}
spec:
  selector: {{matchLabels: {{app: x}}}}
  template:
    metadata: {{labels: {{app: x}}}}
    spec:
      containers: [{{name: c, image: i}}]
      {field}
"
    )
}

pub(crate) struct Repository(Sandbox);

pub(crate) struct Outcome {
    pub(crate) code: i32,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

impl Repository {
    pub(crate) fn of(files: &[(&str, &str)]) -> Self {
        let repository = Self(Sandbox::default());
        files
            .iter()
            .for_each(|(name, text)| repository.write(name, text));
        repository
    }

    pub(crate) fn path(&self) -> &Path {
        self.0.path()
    }

    pub(crate) fn write(&self, name: &str, text: &str) {
        fs::create_dir_all(self.path().join(name).parent().unwrap()).unwrap();
        self.0.write(name, text);
    }

    pub(crate) fn run(&self, args: &str) -> Outcome {
        self.run_in("", args)
    }

    pub(crate) fn run_in(&self, folder: &str, args: &str) -> Outcome {
        let mut command = self.0.command(env!("CARGO_BIN_EXE_taintgate"));
        let output = (command
            .current_dir(self.path().join(folder))
            .args(args.split(' ')))
        .output()
        .unwrap();
        Outcome {
            code: output.status.code().unwrap(),
            stdout: String::from_utf8(output.stdout).unwrap(),
            stderr: String::from_utf8(output.stderr).unwrap(),
        }
    }

    /// The fields of each item of a list in the command's JSON, joined by spaces.
    pub(crate) fn rows(&self, args: &str, list: &str, fields: &[&str]) -> Vec<String> {
        let Outcome { stdout, stderr, .. } = self.run(&format!("{args} -o json"));
        let report: Value = serde_json::from_str(&stdout).expect(&stderr);
        let row = |item: &Value| {
            let cells: Vec<_> = fields.iter().map(|field| item[field].to_string()).collect();
            cells.join(" ").replace('"', "")
        };
        report[list].as_array().unwrap().iter().map(row).collect()
    }

    /// `RULE FILE LINE`.
    pub(crate) fn findings(&self, args: &str) -> Vec<String> {
        self.rows(
            &format!("lint {args}"),
            "findings",
            &["rule", "file", "line"],
        )
    }

    /// `CAUSE FILE`, on which `lint .` and `simulate -f .` must agree.
    pub(crate) fn unseen(&self) -> Vec<String> {
        let [of_lint, of_simulate] =
            ["lint .", "simulate -f ."].map(|args| self.rows(args, "unseen", &["cause", "file"]));
        assert_eq!(of_lint, of_simulate);
        of_lint
    }

    /// `NAMESPACE NAME [NODES]`.
    pub(crate) fn workloads(&self) -> Vec<String> {
        self.rows(
            "simulate -f .",
            "workloads",
            &["namespace", "name", "feasible"],
        )
    }
}

impl Outcome {
    #[track_caller]
    pub(crate) fn expect(&self, code: i32, parts: &[&str]) {
        let all = format!("{}{}", self.stdout, self.stderr);
        let has_all = parts.iter().all(|part| all.contains(part));
        assert!(self.code == code && has_all, "exit {}:\n{all}", self.code);
    }
}
