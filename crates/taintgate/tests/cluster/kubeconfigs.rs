//! kubeconfigs, flags and credential plugins, with the real kubectl on the same input.

use std::{fs, path::Path, process::Command};

use base64::{Engine, engine::general_purpose::STANDARD};
use serde_json::{Value, json};
use taintgate_testkit::{
    Authority, ConnectProxy, ControlPlane, Sandbox, User, binary, eventually, kubelet,
};

use crate::bed::taintgate;

/// Any write by anyone is refused with the writer's name, so a refusal shows who a client spoke as.
const REVEAL: &str = r#"
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: reveal}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [nodes]}]
  validations:
    - expression: "false"
      messageExpression: >-
        '<' + request.userInfo.username
        + (has(request.userInfo.uid) && request.userInfo.uid == 'u7' ? ' u7' : '')
        + ('g1' in request.userInfo.groups ? ' g1' : '') + ('g2' in request.userInfo.groups ? ' g2' : '') + '>'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: reveal}
spec: {policyName: reveal, validationActions: [Deny]}
"#;
const ACCOUNT: &str = "system:serviceaccount:taintgate-system:taintgate";
const TAINT: &str = "taint node n1 k:NoSchedule";

struct KubeconfigBed {
    plane: ControlPlane,
    authority: Authority,
    tunnel: ConnectProxy,
    /// The API server's `host:port`.
    address: String,
}

/// One input: edits to a plain kubeconfig by JSON pointer, then `VARIABLE=value` and flags.
type Case<'a> = (Value, &'a str);

impl KubeconfigBed {
    fn new() -> Self {
        let (authority, folder) = (Authority::default(), Sandbox::default());
        let flag = format!(
            "--client-ca-file={}",
            folder.write("ca", &authority.pem).display()
        );
        let plane = ControlPlane::start_with(&[&flag]);
        plane.kubectl(&[
            "create",
            "clusterrolebinding",
            "all",
            "--clusterrole=cluster-admin",
            "--group=system:authenticated",
        ]);
        plane.api.join("n1", &[]);
        plane.apply(&plane.sandbox.write("reveal.yaml", REVEAL));
        eventually("the policy is in force", || {
            !plane
                .try_kubectl(&["label", "--dry-run=server", "node/n1", "a=b"])
                .status
                .success()
        });
        let address = plane.url().trim_start_matches("https://").to_owned();
        Self {
            tunnel: ConnectProxy::start(&address),
            plane,
            authority,
            address,
        }
    }

    fn command(&self, program: &Path, verb: &str, (edits, words): &Case<'_>) -> Command {
        let mut config = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "main",
            "contexts": [
                {"name": "main", "context": {"cluster": "main", "user": "main"}},
                {"name": "other", "context": {"cluster": "main", "user": "other"}},
            ],
            "clusters": [
                {"name": "main", "cluster": {"server": self.plane.url(), "certificate-authority": "server.crt"}},
                {"name": "other", "cluster": {"server": self.plane.url(), "insecure-skip-tls-verify": true}},
            ],
            "users": [
                {"name": "main", "user": {"token": self.plane.token(User::Admin)}},
                {"name": "other", "user": {"token": self.plane.token(User::Controller)}},
            ],
        });
        for (path, value) in edits.as_object().unwrap() {
            let entry = match path.split_once('.') {
                Some((kind, field)) => &mut config[format!("{kind}s")][0][kind][field],
                None if path == "user" => &mut config["users"][0]["user"],
                None => &mut config[path],
            };
            *entry = value.clone();
        }
        self.plane.sandbox.write("config", config.to_string());
        let mut command = self.plane.sandbox.command(program);
        command.env("KUBECONFIG", self.plane.sandbox.path().join("config"));
        command.args(verb.split(' '));
        for word in words.split_whitespace() {
            match word.split_once('=').filter(|_| !word.starts_with('-')) {
                Some((variable, value)) => command.env(variable, value),
                None => command.arg(word),
            };
        }
        command
    }

    /// Who the program spoke as, or `fails`; then whether it used the proxy. And its stderr.
    fn outcome(&self, program: &Path, case: &Case<'_>) -> (String, String) {
        let output = self.command(program, TAINT, case).output().unwrap();
        let stderr = String::from_utf8_lossy(&output.stderr).into_owned();
        assert_eq!(output.status.code(), Some(1), "{case:?}: {stderr}");
        let who =
            (stderr.split_once("denied request: <")).and_then(|(_, rest)| rest.split_once('>'));
        let route = if self.tunnel.was_used() {
            " by proxy"
        } else {
            ""
        };
        (
            format!("{}{route}", who.map_or("fails", |(who, _)| who)),
            stderr,
        )
    }

    /// `expected` is the outcome of both. After `fails: ` stands what our message must say.
    #[track_caller]
    fn compare<'a>(&self, table: impl IntoIterator<Item = (Value, &'a str, &'a str)>) {
        let mut differences = Vec::new();
        for (edits, words, expected) in table {
            let (case, (expected, advice)) = (
                (edits, words),
                expected.split_once(": ").unwrap_or((expected, "")),
            );
            let (theirs, ours) = (
                self.outcome(&binary("kubectl"), &case),
                self.outcome(taintgate(), &case),
            );
            if theirs.0 != expected || ours.0 != expected || !ours.1.contains(advice) {
                differences.push(format!(
                    "{case:?}: not {expected}\n  theirs {theirs:?}\n  ours   {ours:?}"
                ));
            }
        }
        assert!(differences.is_empty(), "{}", differences.join("\n"));
    }

    /// A user whose plugin notes each run in `runs`, and then runs `script`.
    fn plugin(&self, script: &str) -> Value {
        let script = format!("echo >> runs; {script}");
        json!({"exec": {"apiVersion": "client.authentication.k8s.io/v1", "interactiveMode": "Never", "command": "/bin/sh", "args": ["-c", script]}})
    }

    /// How often a plugin has run since this was last asked.
    fn runs(&self) -> usize {
        let runs = fs::read(self.plane.sandbox.path().join("runs")).unwrap_or_default();
        self.plane.sandbox.write("runs", "");
        runs.len()
    }
}

/// A script that prints a credential with this status.
fn prints(status: Value) -> String {
    let credential = json!({"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": status});
    format!("printf %s '{credential}'")
}

fn wrapped(pem: &str) -> String {
    let encoded = STANDARD.encode(pem);
    let lines = encoded.as_bytes().chunks(64).map(String::from_utf8_lossy);
    lines.map(|line| line + "\r\n").collect()
}

#[test]
fn every_kubeconfig_and_flag_has_the_outcome_that_it_has_in_kubectl() {
    let bed = KubeconfigBed::new();
    let (sandbox, url, address) = (&bed.plane.sandbox, bed.plane.url(), &bed.address);
    let [admin, account] = [User::Admin, User::Controller].map(|user| bed.plane.token(user));
    let server_pem = fs::read_to_string(sandbox.path().join("server.crt")).unwrap();
    let (ann, old) = (
        bed.authority.issue("ann"),
        bed.authority.issue_version_1("old"),
    );
    for (name, contents) in [
        (
            "blank",
            "apiVersion: v1\nkind: Config\ncurrent-context: \"\"\ncontexts: null\n",
        ),
        ("chooser", "current-context: other\n"),
        ("empty", ""),
        ("token", &format!("{account}\n")),
        ("ann.crt", &ann.certificate),
        ("ann.key", &ann.key),
        ("old.crt", &old.certificate),
        ("old.key", &old.key),
        ("wrong.crt", &bed.authority.pem),
    ] {
        sandbox.write(name, contents);
    }
    let none = || json!({});
    let by_token = prints(json!({"token": account}));
    let by_certificate =
        prints(json!({"clientCertificateData": old.certificate, "clientKeyData": old.key}));
    let mut absent = bed.plugin("");
    (absent["exec"]["command"], absent["exec"]["installHint"]) =
        ("/absent".into(), "brew install\nit".into());
    let mut informed = bed.plugin(&format!(
        r#"case "$KUBERNETES_EXEC_INFO $A" in *{address}*b) {by_token};; esac"#
    ));
    informed["exec"]["provideClusterInfo"] = true.into();
    informed["exec"]["env"] = json!([{"name": "A", "value": "b"}]);
    let alone =
        format!("KUBECONFIG=absent -s {url} --token={account} --certificate-authority=server.crt");
    let (to_server, with_token) = (format!("--server={url}"), format!("--token={account}"));
    let with_admin = format!("--token={admin}");
    let refused = "https://127.0.0.1:1";

    #[rustfmt::skip]
    bed.compare([
        (none(), "", "admin"),
        (none(), "KUBECONFIG=blank:config", "admin"),
        (none(), "KUBECONFIG=absent::empty:chooser:config", ACCOUNT),
        (none(), "--kubeconfig= --context= --user= --token= --as= --server= --namespace=", "admin"),
        (json!({"current-context": "gone"}), "", "fails: has no context \"gone\""),
        (json!({"user": {"tokenFile": "token"}}), "", ACCOUNT),
        (json!({"user": {"tokenFile": "token", "token": ""}}), "", ACCOUNT),
        (json!({"user.tokenFile": "token"}), "", ACCOUNT),
        (json!({"user": {"tokenFile": "absent"}}), "", "fails: cannot read the tokenFile"),
        (json!({"user.token": "wrong"}), "", "fails: Unauthorized"),
        (json!({"user.client-certificate": "", "user.client-key": "", "user.tokenFile": "", "user.username": "", "user.password": "", "user.as": ""}), "", "admin"),
        (json!({"cluster.certificate-authority-data": "", "cluster.proxy-url": "", "cluster.tls-server-name": "", "context.namespace": ""}), "", "admin"),
        (json!({"cluster.certificate-authority": "", "cluster.certificate-authority-data": wrapped(&server_pem)}), "", "admin"),
        (json!({"user": {"token": "", "client-certificate-data": wrapped(&ann.certificate), "client-key-data": wrapped(&ann.key)}}), "", "ann"),
        (json!({"user": {"client-certificate": "old.crt", "client-key": "old.key"}}), "", "old"),
        (json!({"user": {"client-certificate": "ann.crt", "client-key": "old.key"}}), "", "fails: does not belong to"),
        (json!({"user": {"client-certificate": "ann.crt"}}), "", "fails: has no client-key"),
        (json!({"cluster.certificate-authority": "wrong.crt"}), "", "fails: check certificate-authority"),
        (json!({"cluster.certificate-authority": "token"}), "", "fails: holds no PEM certificate"),
        (json!({"cluster.server": address}), "", "fails: with https:// before it"),
        (json!({"cluster.server": "https://"}), "", "fails: is not a URL"),
        (json!({"cluster.server": format!("{url}/")}), "", "admin"),
        (json!({"user": bed.plugin(&by_token)}), "", ACCOUNT),
        (json!({"user": bed.plugin(&by_certificate)}), "", "old"),
        (json!({"user": informed}), "", ACCOUNT),
        (json!({"user": bed.plugin("echo session expired >&2; exit 1")}), "", "fails: session expired"),
        (json!({"user": bed.plugin("exit 1")}), &with_admin, "admin"),
        (json!({"user": bed.plugin("echo nonsense")}), "", "fails: printed no credential"),
        (json!({"user": absent}), "", "fails: brew install it"),
        (none(), "--context=main --context=other", ACCOUNT),
        (none(), "--user=other", ACCOUNT),
        (none(), "--user=gone", "fails: pass --user with one of: main, other"),
        (json!({"cluster.server": refused}), "--cluster=other", "admin"),
        (json!({"current-context": ""}), "--cluster=main --user=other", ACCOUNT),
        (none(), "--cluster=gone", "fails: pass --cluster with one of: main, other"),
        (json!({"cluster.server": refused, "cluster.tls-server-name": "wrong"}), &to_server, "admin"),
        (none(), &alone, ACCOUNT),
        (none(), &with_token, ACCOUNT),
        (json!({"user": {}}), "--client-certificate=ann.crt --client-key=ann.key", "ann"),
        (json!({"cluster.certificate-authority": "wrong.crt"}), "--certificate-authority=server.crt", "admin"),
        (json!({"cluster.certificate-authority": "wrong.crt"}), "--insecure-skip-tls-verify", "admin"),
        (none(), "--cluster=other --certificate-authority=wrong.crt", "fails: invalid peer certificate"),
        (none(), "--tls-server-name=wrong", "fails: tls-server-name"),
        (none(), "--as=bob", "bob"),
        (none(), "--as=bob --as-uid=u7 --as-group=g1 --as-group=g2", "bob u7 g1 g2"),
        (json!({"user.as": "bob", "user.as-groups": ["g1"]}), "--as-group=g2", "bob g2"),
        (none(), "--as-group=g1", "fails: pass --as too"),
        (none(), "--request-timeout=30 --disable-compression --cache-dir=cache -n other", "admin"),
        (none(), "--request-timeout=0", "admin"),
        (none(), "--request-timeout=soon", "fails: must be a duration"),
    ]);

    // The name never resolves. The address is this machine, yet is not loopback, and so is proxied.
    let at = |host: &str| json!({"cluster.server": url.replace("127.0.0.1", host), "cluster.tls-server-name": "127.0.0.1"});
    let (name, port) = (
        at("api.cluster.invalid"),
        address.rsplit(':').next().unwrap(),
    );
    let proxy = format!("http://{}", bed.tunnel.address);
    let mut configured = at("127.0.0.1");
    configured["cluster.proxy-url"] = proxy.clone().into();
    let no_proxy = |list: &str| format!("HTTPS_PROXY={proxy} NO_PROXY={list}");
    #[rustfmt::skip]
    let table = [
        (none(), no_proxy(""), "admin"),
        (at("localhost"), no_proxy(""), "admin"),
        (configured, no_proxy("*"), "admin by proxy"),
        (at("0.0.0.0"), no_proxy("192.0.2.0/24"), "admin by proxy"),
        (at("0.0.0.0"), no_proxy(",192.0.2.0/24,0.0.0.0/8,"), "admin"),
        (at("0.0.0.0"), no_proxy(&format!("0.0.0.0:{port}")), "admin"),
        (at("0.0.0.0"), no_proxy("a,*"), "admin"),
        (name.clone(), format!("https_proxy=me:p%40ss@{}", bed.tunnel.address), "admin by proxy"),
        (name.clone(), format!("HTTP_PROXY={proxy} ALL_PROXY={proxy}"), "fails"),
        (name.clone(), no_proxy("ster.invalid,.api.cluster.invalid,cluster.invalid:1"), "admin by proxy"),
        (name.clone(), no_proxy("CLUSTER.invalid"), "fails"),
        (name.clone(), no_proxy(".cluster.invalid"), "fails"),
        (name.clone(), no_proxy(&format!("*.invalid:{port}")), "fails"),
        (name, "HTTPS_PROXY=http://127.0.0.1:1".into(), "fails: the proxy failed"),
    ];
    bed.compare(
        table
            .iter()
            .map(|(edits, words, expected)| (edits.clone(), words.as_str(), *expected)),
    );

    let pod = kubelet::pod("p", &none(), &none());
    bed.plane
        .api
        .create("/api/v1/namespaces/default/pods", &pod);
    for (namespace, flags, found) in [
        ("", "", true),
        ("other", "", false),
        ("other", "-n default", true),
    ] {
        let case = (json!({"context.namespace": namespace}), flags);
        for (program, verb) in [
            (&*binary("kubectl"), "get pod/p"),
            (taintgate(), "explain pod/p"),
        ] {
            let output = bed.command(program, verb, &case).output().unwrap();
            assert_eq!(output.status.success(), found, "{verb} {case:?}");
        }
    }
}

#[test]
fn a_credential_plugin_runs_once_and_again_only_after_a_401_or_its_expiry() {
    let bed = KubeconfigBed::new();
    let good = prints(json!({"token": bed.plane.token(User::Admin)}));
    let soon = jiff::Timestamp::now() + jiff::SignedDuration::from_secs(55);
    let expiring = prints(
        json!({"token": bed.plane.token(User::Admin), "expirationTimestamp": format!("{soon:.0}")}),
    );
    let ann = bed.authority.issue("ann");
    let certificate =
        prints(json!({"clientCertificateData": ann.certificate, "clientKeyData": ann.key}));
    let revoked = prints(json!({"token": "revoked"}));
    let expired = prints(
        json!({"token": bed.plane.token(User::Admin), "expirationTimestamp": "2020-01-01T00:00:00Z"}),
    );
    let first_then = |first: &str, then: &str| {
        format!("if [ -e once ]; then {then}; else : > once; {first}; fi")
    };
    for (script, code, runs, message) in [
        (expiring, 0, 1, ""),
        (good.clone(), 0, 1, ""),
        (certificate.clone(), 0, 1, ""),
        (first_then(&revoked, &good), 0, 2, ""),
        (first_then(&revoked, &certificate), 0, 2, ""),
        (first_then(&expired, &good), 0, 2, ""),
        (revoked.clone(), 2, 2, "renew the credentials"),
        (
            first_then(&revoked, "echo log in >&2; exit 1"),
            2,
            2,
            "log in\n",
        ),
    ] {
        let _ = fs::remove_file(bed.plane.sandbox.path().join("once"));
        let case = (json!({"user": bed.plugin(&script)}), "");
        let output = bed.command(taintgate(), "status", &case).output().unwrap();
        let stderr = String::from_utf8_lossy(&output.stderr);
        assert_eq!(
            (output.status.code(), bed.runs()),
            (Some(code), runs),
            "{script}: {stderr}"
        );
        assert!(stderr.contains(message), "{script}: {stderr}");
    }
}
