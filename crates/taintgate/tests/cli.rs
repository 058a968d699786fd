//! The command line, where no cluster is needed.

use std::{fs, net::TcpListener, path::Path, process::Command};

use serde_json::{Value, json};
use taintgate_testkit::{Sandbox, binary, repository};

fn taintgate(sandbox: &Sandbox, args: &[&str]) -> Command {
    let mut command = sandbox.command(Path::new(env!("CARGO_BIN_EXE_taintgate")));
    command.args(args);
    command
}

fn stdout(args: &[&str]) -> String {
    let output = taintgate(&Sandbox::default(), args)
        .output()
        .expect("run taintgate");
    assert!(output.status.success(), "{args:?}");
    String::from_utf8_lossy(&output.stdout).into_owned()
}

/// A kubeconfig for a server that the test holds open and that never answers.
fn kubeconfig(server: &TcpListener, user: Value) -> String {
    let url = format!("http://{}", server.local_addr().expect("an address"));
    json!({
        "current-context": "prod",
        "contexts": [{"name": "prod", "context": {"cluster": "c", "user": "u"}}],
        "clusters": [{"name": "c", "cluster": {"server": url}}],
        "users": [{"name": "u", "user": user}],
    })
    .to_string()
}

#[test]
fn what_stops_the_start_gets_one_line_that_says_what_to_do() {
    let (sandbox, server) = (
        Sandbox::default(),
        TcpListener::bind("127.0.0.1:0").unwrap(),
    );
    let busy = server.local_addr().unwrap().to_string();
    sandbox.write("good", kubeconfig(&server, json!({"token": "s3cret"})));
    sandbox.write("broken", "users:\n- name: u\n  user: {token: s3cret\n  ]");
    let exec = json!({"apiVersion": "client.authentication.k8s.io/v1", "command": "/bin/sh", "args": ["-c", "echo s3cret; exit 3"]});
    sandbox.write("plugin", kubeconfig(&server, json!({"exec": exec})));
    for (args, expected) in [
        (&["run"][..], "pass --kubeconfig or set KUBECONFIG"),
        (
            &["run", "--kubeconfig=absent"],
            "cannot read the kubeconfig absent: No such file",
        ),
        (
            &["run", "--kubeconfig=broken"],
            "not a valid kubeconfig at line",
        ),
        (
            &["run", "--kubeconfig=plugin"],
            "the credential plugin failed",
        ),
        (
            &["run", "--kubeconfig=good", "--context=dev"],
            "no context \"dev\"; pass --context with one of: prod",
        ),
        (
            &["run", "--kubeconfig=good", "--http-address", &busy],
            "choose another HOST:PORT with --http-address",
        ),
        (
            &[
                "run",
                "--kubeconfig=good",
                "--http-address=127.0.0.1:0",
                "--admin-address",
                &busy,
            ],
            "with --admin-address",
        ),
        (
            &["log-level", "--admin-address", &busy],
            "kubectl port-forward",
        ),
    ] {
        let output = taintgate(&sandbox, args).output().unwrap();
        let message = String::from_utf8_lossy(&output.stderr);
        assert_eq!(
            (output.status.code(), message.lines().count()),
            (Some(2), 1),
            "{args:?}: {message}"
        );
        assert!(
            message.contains(expected) && !message.contains("s3cret"),
            "{args:?}: {message}"
        );
    }
}

#[test]
fn bad_settings_are_refused() {
    for (flag, expected) in [
        (
            "--istio-taint=node.kubernetes.io/not-ready",
            "Kubernetes manages",
        ),
        ("--cni-namespace=a/b", "must be the name of a namespace"),
        ("--log-level=untaint:loud", "unknown level"),
    ] {
        let output = taintgate(&Sandbox::default(), &["run", flag])
            .output()
            .unwrap();
        assert_eq!(output.status.code(), Some(2));
        assert!(
            String::from_utf8_lossy(&output.stderr).contains(expected),
            "{flag}"
        );
    }
}

#[test]
fn a_closed_pipe_is_no_error() {
    for args in [&["crd"][..], &["completion", "bash"]] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        assert!(
            taintgate(&Sandbox::default(), args)
                .stdout(writer)
                .status()
                .unwrap()
                .success()
        );
    }
}

#[test]
fn the_command_reference_is_current() {
    let mut page = String::from(
        "# Commands\n\nThe output of `--help`. `BLESS=1 cargo test --test cli` writes this page.\n",
    );
    let help = stdout(&["--help"]);
    let listed = help
        .lines()
        .skip_while(|line| *line != "Commands:")
        .skip(1)
        .take_while(|line| !line.is_empty());
    let names = listed.filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
    let mut shared = String::new();
    for name in names.filter(|name| !["", "help"].contains(name)) {
        let help = stdout(&[name, "--help"]);
        let (global, own): (Vec<_>, Vec<_>) =
            (help.trim_end().split("\n\n")).partition(|section| section.starts_with("Cluster"));
        page += &format!(
            "\n## taintgate {name}\n\n```text\n{}\n```\n",
            own.join("\n\n")
        );
        shared = global.concat();
    }
    page += &format!("\n## Flags of every command\n\n```text\n{shared}\n```\n");
    let page: String = page
        .lines()
        .flat_map(|line| [line.trim_end(), "\n"])
        .collect();
    let path = repository().join("docs/cli.md");
    if std::env::var_os("BLESS").is_some() {
        fs::write(&path, &page).unwrap();
    }
    assert!(
        fs::read_to_string(path).unwrap() == page,
        "docs/cli.md is stale: run BLESS=1 cargo test --test cli"
    );
}

#[test]
fn every_field_of_the_crd_has_a_description_and_is_in_the_reference() {
    fn check(schema: &Value, reference: &str) {
        for (name, field) in schema["properties"].as_object().into_iter().flatten() {
            assert!(
                field["description"].is_string(),
                "{name} has no description"
            );
            assert!(
                reference.contains(name.as_str()),
                "docs/taintgate.md lacks {name}"
            );
            check(field, reference);
            check(&field["items"], reference);
        }
    }
    let crd: Value = serde_saphyr::from_str(&stdout(&["crd"])).unwrap();
    let reference = fs::read_to_string(repository().join("docs/taintgate.md")).unwrap();
    check(
        &crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"],
        &reference,
    );
}

#[test]
fn sigterm_ends_a_wait_for_the_credential_plugin() {
    let (sandbox, server) = (
        Sandbox::default(),
        TcpListener::bind("127.0.0.1:0").unwrap(),
    );
    let exec = json!({"apiVersion": "client.authentication.k8s.io/v1", "command": "/bin/sh", "args": ["-c", ": > started; sleep 600"]});
    sandbox.write("config", kubeconfig(&server, json!({"exec": exec})));
    let mut process = sandbox.spawn(&mut taintgate(&sandbox, &["run", "--kubeconfig=config"]));
    taintgate_testkit::eventually("the plugin runs", || {
        sandbox.path().join("started").exists()
    });
    assert!(process.terminate().success());
}

#[test]
fn kubectl_runs_the_plugin_under_its_own_name() {
    let sandbox = Sandbox::default();
    let plugin = Path::new(env!("CARGO_BIN_EXE_kubectl-taintgate"));
    let run = |args: &[&str]| {
        let mut kubectl = sandbox.command(binary("kubectl"));
        kubectl
            .env("PATH", plugin.with_file_name(""))
            .arg("taintgate");
        kubectl.args(args).output().expect("run kubectl")
    };
    let help = String::from_utf8(run(&["lint", "--help"]).stdout).unwrap();
    assert!(help.contains("Usage: kubectl taintgate lint "), "{help}");
    assert_eq!(run(&["lint", "absent.yaml"]).status.code(), Some(2));
    assert!(stdout(&["--help"]).contains("Usage: taintgate "));
}
