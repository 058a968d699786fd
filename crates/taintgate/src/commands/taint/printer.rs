//! Prints a changed node as `kubectl taint` does.

use std::{
    io::Write,
    process::{Command, Stdio},
};

use anyhow::{Context, Result, bail, ensure};
use serde::Serialize;
use serde_json::{Value, ser::PrettyFormatter};

use crate::output;

const TEMPLATES: [&str; 7] = [
    "go-template",
    "go-template-file",
    "jsonpath",
    "jsonpath-as-json",
    "jsonpath-file",
    "template",
    "templatefile",
];

#[derive(Debug, clap::Args)]
pub(super) struct Printer {
    /// json, yaml or name; or, with kubectl on PATH to print them, its jsonpath and go-template formats
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<String>,
    /// The template for those formats
    #[arg(long)]
    template: Option<String>,
    /// Let a template name a field that is missing
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    allow_missing_template_keys: Option<String>,
    /// Keep managedFields in json and yaml
    #[arg(long)]
    show_managed_fields: bool,
}

impl Printer {
    fn is_template(&self) -> bool {
        let format = self
            .output
            .as_deref()
            .and_then(|format| format.split('=').next());
        format.map_or(self.template.is_some(), |format| {
            TEMPLATES.contains(&format)
        })
    }

    /// Finds out, before anything is changed, whether the result can be printed.
    pub(super) fn check(&self) -> Result<()> {
        match self.output.as_deref() {
            _ if self.is_template() => self
                .kubectl()
                .arg("--help")
                .stdout(Stdio::null())
                .status()
                .map(drop)
                .context("this output format needs kubectl on PATH"),
            None | Some("" | "json" | "yaml" | "name") => Ok(()),
            Some(other) => bail!(
                "unable to match a printer suitable for the output format {other:?}, allowed formats are: json,yaml,name,{}",
                TEMPLATES.join(",")
            ),
        }
    }

    pub(super) fn print(&self, mut node: Value, operation: &str, first: bool) -> Result<()> {
        if let Some(metadata) = node["metadata"]
            .as_object_mut()
            .filter(|_| !self.show_managed_fields && !self.is_template())
        {
            metadata.remove("managedFields");
        }
        let name = node["metadata"]["name"].as_str().unwrap_or_default();
        let text = match self.output.as_deref() {
            _ if self.is_template() => return self.delegate(&node),
            Some("name") => format!("node/{name}\n"),
            Some("yaml") => format!(
                "{}{}",
                if first { "" } else { "---\n" },
                serde_saphyr::to_string(&node)?
            ),
            Some("json") => {
                let mut json = Vec::new();
                node.serialize(&mut serde_json::Serializer::with_formatter(
                    &mut json,
                    PrettyFormatter::with_indent(b"    "),
                ))?;
                String::from_utf8(json)? + "\n"
            }
            _ => format!("node/{name} {operation}\n"),
        };
        output::print(&text).map(drop)
    }

    /// Only kubectl has kubectl's template languages. An empty local patch makes it a pure printer.
    fn kubectl(&self) -> Command {
        let mut command = Command::new("kubectl");
        command.args([
            "patch",
            "--local",
            "--filename=-",
            "--type=merge",
            "--patch={}",
        ]);
        let flags = [
            ("output", &self.output),
            ("template", &self.template),
            (
                "allow-missing-template-keys",
                &self.allow_missing_template_keys,
            ),
        ];
        command.args(
            flags
                .iter()
                .filter_map(|(flag, value)| Some(format!("--{flag}={}", value.as_ref()?))),
        );
        command
    }

    fn delegate(&self, node: &Value) -> Result<()> {
        let mut kubectl = self
            .kubectl()
            .stdin(Stdio::piped())
            .spawn()
            .context("cannot run kubectl")?;
        let sent = kubectl
            .stdin
            .take()
            .context("kubectl has no input")?
            .write_all(node.to_string().as_bytes());
        ensure!(
            kubectl.wait()?.success() && sent.is_ok(),
            "the node was changed, but kubectl could not print it"
        );
        Ok(())
    }
}
