//! Starts etcd and kube-apiserver, and on request the scheduler and the controller manager.

use std::{
    net::TcpListener,
    path::{Path, PathBuf},
    process::{Command, Output},
    sync::LazyLock,
    thread::available_parallelism,
    time::Duration,
};

use kube::config::{KubeConfigOptions, Kubeconfig};
use serde_json::{Value, json};
use tokio::sync::Semaphore;

use crate::{
    api::Api,
    assets::binary,
    extender::{self, FeasibleNodes},
    runtime::RUNTIME,
    sandbox::{Process, Sandbox},
    wait::{eventually, eventually_within},
};

/// An API server takes a whole core while it starts. Half are left for the tests that are running.
static STARTING: LazyLock<Semaphore> = LazyLock::new(|| {
    let cores = available_parallelism().map_or(1, usize::from);
    Semaphore::new(cores.div_ceil(2))
});

type Environment = &'static [(&'static str, &'static str)];

/// Who a kubeconfig speaks as.
#[derive(Clone, Copy, Debug)]
pub enum User {
    /// May do anything.
    Admin,
    /// The ServiceAccount `taintgate-system/taintgate`, with whatever RBAC has been applied.
    Controller,
}

/// A control plane on loopback. Dropping it stops its processes and removes its files.
pub struct ControlPlane {
    /// An administrator's client.
    pub api: Api,
    /// kube-apiserver.
    pub api_server: Process,
    /// Where etcd serves its clients, in plain HTTP.
    pub etcd_url: String,
    server: Command,
    url: String,
    secret: String,
    others: Vec<Process>,
    environment: Environment,
    /// Who the scheduler and the controllers speak as.
    components: User,
    /// Where its files are, and where to start other programs. Last, so that it is dropped last.
    pub sandbox: Sandbox,
}

impl ControlPlane {
    /// Starts etcd and kube-apiserver.
    pub fn start() -> Self {
        Self::start_with(&[])
    }

    /// The same, with more flags for kube-apiserver.
    pub fn start_with(flags: &[&str]) -> Self {
        Self::start_in(flags, &[])
    }

    /// The same, for a test that makes many thousands of writes. Its programs spend memory to save
    /// time, and its scheduler and controllers may not record events.
    pub fn start_for_bulk(flags: &[&str]) -> Self {
        let flags = [flags, &["--enable-priority-and-fairness=false"]].concat();
        let mut plane = Self::start_in(&flags, &[("GOGC", "500")]);
        let names = |list: Value, key: &str| -> Vec<Value> {
            let all = list
                .as_array()
                .into_iter()
                .flatten()
                .map(|own| own[key].clone());
            all.filter(|name| name != "events" && name != "events.k8s.io")
                .collect()
        };
        let rules = json!([
            {"apiGroups": [""], "resources": names(plane.api.get("/api/v1")["resources"].take(), "name"), "verbs": ["*"]},
            {"apiGroups": [""], "resources": ["pods/finalizers"], "verbs": ["*"]},
            {"apiGroups": names(plane.api.get("/apis")["groups"].take(), "name"), "resources": ["*"], "verbs": ["*"]},
        ]);
        let (rbac, metadata) = (
            "/apis/rbac.authorization.k8s.io/v1",
            json!({"name": "all-but-events"}),
        );
        plane.api.create(
            &format!("{rbac}/clusterroles"),
            &json!({"metadata": metadata, "rules": rules}),
        );
        let binding = json!({
            "metadata": metadata,
            "roleRef": {"kind": "ClusterRole", "name": metadata["name"]},
            "subjects": [{"kind": "Group", "name": "system:serviceaccounts"}],
        });
        plane
            .api
            .create(&format!("{rbac}/clusterrolebindings"), &binding);
        plane.components = User::Controller;
        plane
    }

    fn start_in(flags: &[&str], environment: Environment) -> Self {
        let mut failures = Vec::new();
        // A port that was free may be taken by the time that it is bound.
        while failures.len() < 3 {
            match Self::try_start(flags, environment) {
                Ok(plane) => return plane,
                Err(log) => failures.push(log),
            }
        }
        panic!("the control plane does not start:\n{}", failures.join("\n"));
    }

    fn try_start(flags: &[&str], environment: Environment) -> Result<Self, String> {
        let (etcd, api_server) = (binary("etcd"), binary("kube-apiserver"));
        let _turn = RUNTIME.block_on(STARTING.acquire());
        let sandbox = Sandbox::default();
        let [clients, peers] = [(); 2].map(|()| format!("http://127.0.0.1:{}", free_port()));
        let etcd = sandbox.spawn(
            sandbox
                .command(etcd)
                .envs(environment.iter().copied())
                .args([
                    "--data-dir=etcd",
                    "--unsafe-no-fsync",
                    "--quota-backend-bytes=8000000000",
                    // A lone member still waits out an election before it serves.
                    "--heartbeat-interval=20",
                    "--election-timeout=200",
                    &format!("--listen-client-urls={clients}"),
                    &format!("--advertise-client-urls={clients}"),
                    &format!("--listen-peer-urls={peers}"),
                    &format!("--initial-advertise-peer-urls={peers}"),
                    &format!("--initial-cluster=default={peers}"),
                ]),
        );

        let (port, secret) = (free_port(), write_credentials(&sandbox));
        let mut server = sandbox.command(api_server);
        server.envs(environment.iter().copied()).args([
            &format!("--etcd-servers={clients}"),
            &format!("--secure-port={port}"),
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
            "--service-cluster-ip-range=10.96.0.0/24",
            "--tls-cert-file=server.crt",
            "--tls-private-key-file=server.key",
            "--service-account-issuer=https://kubernetes.default.svc",
            "--service-account-key-file=accounts.pub",
            "--service-account-signing-key-file=accounts.key",
            "--token-auth-file=tokens.csv",
            "--authorization-mode=RBAC",
        ]);
        if !flags
            .iter()
            .any(|flag| flag.starts_with("--disable-admission-plugins="))
        {
            // Each of these needs a controller that, with no kubelets, would only get in the way.
            server.arg("--disable-admission-plugins=ServiceAccount,TaintNodesByCondition");
        }
        let api_server = sandbox.spawn(server.args(flags));
        let url = format!("https://127.0.0.1:{port}");
        let config = kubeconfig(&sandbox, &url, Some(&token(&secret, User::Admin)));
        let mut plane = Self {
            api: Api(client(&config)),
            api_server,
            etcd_url: clients,
            server,
            url,
            secret,
            others: vec![etcd],
            environment,
            components: User::Admin,
            sandbox,
        };
        plane.await_server().map(|()| plane)
    }

    fn await_server(&mut self) -> Result<(), String> {
        let mut failure = None;
        eventually_within(Duration::from_secs(180), "kube-apiserver is ready", || {
            let ready = ["/readyz", "/api/v1/namespaces/default"]
                .iter()
                .all(|path| self.api.call("GET", path, &Value::Null).is_ok());
            let mut processes = self.others.iter_mut().chain([&mut self.api_server]);
            failure = processes.find_map(|process| process.exit_status().map(|_| process.log()));
            ready || failure.is_some()
        });
        failure.map_or(Ok(()), Err)
    }

    /// Kills kube-apiserver, if it runs, and starts it again on the same port and data.
    pub fn restart_api_server(&mut self) {
        self.api_server.kill();
        self.api_server = self.sandbox.spawn(&mut self.server);
        self.await_server()
            .unwrap_or_else(|log| panic!("kube-apiserver did not come back:\n{log}"));
    }

    /// The same, with a variable that stays in its environment.
    pub fn restart_api_server_with(&mut self, variable: &str, value: &str) {
        self.server.env(variable, value);
        self.restart_api_server();
    }

    /// Starts kube-scheduler.
    pub fn start_scheduler(&mut self) {
        self.start_component("kube-scheduler", &[]);
    }

    /// Starts kube-scheduler with an extender that notes, for each pod, the nodes that passed every
    /// filter, and then refuses them all. So no pod is bound, and none affects another.
    pub fn start_filtering_scheduler(&mut self) -> FeasibleNodes {
        let (url, feasible) = extender::start();
        let config = json!({
            "apiVersion": "kubescheduler.config.k8s.io/v1",
            "kind": "KubeSchedulerConfiguration",
            "clientConnection": {"kubeconfig": self.kubeconfig(User::Admin)},
            "percentageOfNodesToScore": 100,
            "extenders": [{"urlPrefix": url, "filterVerb": "filter", "nodeCacheCapable": true}],
        });
        self.sandbox.write("scheduler.json", config.to_string());
        self.start_component("kube-scheduler", &["--config=scheduler.json"]);
        feasible
    }

    /// Starts a kube-scheduler that scores every node and tries each pod only once, so that a test can
    /// tell when it has finished. It stops when the result is dropped.
    pub fn scheduler_for_one_pass(&self, feature_gates: &[&str]) -> Process {
        let config = json!({
            "apiVersion": "kubescheduler.config.k8s.io/v1",
            "kind": "KubeSchedulerConfiguration",
            "clientConnection": {"kubeconfig": self.kubeconfig(self.components), "qps": 2000, "burst": 2000},
            "percentageOfNodesToScore": 100,
            "podInitialBackoffSeconds": 3600,
            "podMaxBackoffSeconds": 3600,
        });
        self.sandbox.write("one-pass.json", config.to_string());
        // The first would cut a backoff short, and the second evict after the pod is reported on.
        let off = [
            "SchedulerPopFromBackoffQ=false",
            "SchedulerAsyncPreemption=false",
        ];
        let gates = format!(
            "--feature-gates={}",
            [&off, feature_gates].concat().join(",")
        );
        self.spawn_component("kube-scheduler", &["--config=one-pass.json", &gates])
    }

    /// The log of the component that was started last.
    pub fn last_log(&self) -> String {
        self.others.last().map(Process::log).unwrap_or_default()
    }

    /// Starts kube-controller-manager with only these controllers, such as `daemonset-controller`.
    pub fn start_controllers(&mut self, names: &[&str]) {
        self.start_controllers_with(names, &[]);
    }

    /// The same, with more flags.
    pub fn start_controllers_with(&mut self, names: &[&str], flags: &[&str]) {
        // Before Kubernetes 1.28 these have only their short names.
        let names: Vec<&str> = (names.iter())
            .map(|&name| match name {
                "daemonset-controller" => "daemonset",
                "disruption-controller" => "disruption",
                "replicaset-controller" => "replicaset",
                name => name,
            })
            .collect();
        let controllers = format!("--controllers={}", names.join(","));
        // At this level the eviction controller logs each deadline that it sets.
        let own = [
            &controllers,
            "--root-ca-file=server.crt",
            "--vmodule=timed_workers=4",
        ];
        self.start_component("kube-controller-manager", &[&own, flags].concat());
    }

    fn start_component(&mut self, name: &str, flags: &[&str]) {
        self.others.push(self.spawn_component(name, flags));
    }

    fn spawn_component(&self, name: &str, flags: &[&str]) -> Process {
        let mut command = self.sandbox.command(binary(name));
        command
            .envs(self.environment.iter().copied())
            .arg("--kubeconfig")
            .arg(self.kubeconfig(self.components))
            .args(flags)
            .args([
                "--secure-port=0",
                "--leader-elect=false",
                "--kube-api-qps=2000",
                "--kube-api-burst=2000",
            ]);
        self.sandbox.spawn(&mut command)
    }

    /// The API server's address.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// The bearer token of this user.
    pub fn token(&self, user: User) -> String {
        token(&self.secret, user)
    }

    /// A kubeconfig for this user.
    pub fn kubeconfig(&self, user: User) -> PathBuf {
        self.kubeconfig_via(&self.url, user)
    }

    /// The same, for a proxy at this address.
    pub fn kubeconfig_via(&self, url: &str, user: User) -> PathBuf {
        kubeconfig(&self.sandbox, url, Some(&self.token(user)))
    }

    /// A client that adds no credentials of its own.
    pub(crate) fn anonymous_client(&self) -> kube::Client {
        client(&kubeconfig(&self.sandbox, &self.url, None))
    }

    /// Runs the real kubectl as the administrator.
    pub fn try_kubectl(&self, args: &[&str]) -> Output {
        let mut command = self.sandbox.command(binary("kubectl"));
        command
            .env("KUBECONFIG", self.kubeconfig(User::Admin))
            .args(args);
        command.output().expect("run kubectl")
    }

    /// The same, but it must succeed. Returns its stdout.
    #[track_caller]
    pub fn kubectl(&self, args: &[&str]) -> String {
        let output = self.try_kubectl(args);
        assert!(
            output.status.success(),
            "kubectl {args:?}: {}",
            String::from_utf8_lossy(&output.stderr)
        );
        String::from_utf8_lossy(&output.stdout).into_owned()
    }

    /// `kubectl apply -f`.
    #[track_caller]
    pub fn apply(&self, file: &Path) {
        self.kubectl(&["apply", "-f", &file.to_string_lossy()]);
    }

    /// Applies what `taintgate crd` prints, and waits until gates can be stored.
    pub fn install_crd(&self, taintgate: &Path) {
        let crd = self
            .sandbox
            .command(taintgate)
            .arg("crd")
            .output()
            .expect("run taintgate");
        self.apply(&self.sandbox.write("crd.yaml", crd.stdout));
        let gates = "/apis/taintgate.dev/v1alpha1/taintgates";
        eventually("the CRD is served", || {
            self.api.call("GET", gates, &Value::Null).is_ok()
        });
    }
}

/// A port on loopback, below the range that the kernel hands out, so that no outgoing connection takes it meanwhile.
pub fn free_port() -> u16 {
    let mut ports = std::iter::repeat_with(|| fastrand::u16(15_000..32_000)).take(1000);
    ports
        .find(|port| TcpListener::bind(("127.0.0.1", *port)).is_ok())
        .expect("a free port")
}

fn token(secret: &str, user: User) -> String {
    format!("{user:?}-{secret}")
}

fn write_credentials(sandbox: &Sandbox) -> String {
    let serving =
        rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).expect("make a certificate");
    sandbox.write("server.crt", serving.cert.pem());
    sandbox.write("server.key", serving.signing_key.serialize_pem());
    let accounts = rcgen::KeyPair::generate().expect("make a key");
    sandbox.write("accounts.key", accounts.serialize_pem());
    sandbox.write("accounts.pub", accounts.public_key_pem());

    let secret = format!("{:032x}", fastrand::u128(..));
    let [admin, controller] = [User::Admin, User::Controller].map(|user| token(&secret, user));
    let account = "system:serviceaccount:taintgate-system:taintgate";
    let tokens = format!(
        "{admin},admin,1,system:masters\n{controller},{account},2,system:serviceaccounts\n"
    );
    sandbox.write("tokens.csv", tokens);
    secret
}

fn kubeconfig(sandbox: &Sandbox, url: &str, token: Option<&str>) -> PathBuf {
    let port = url.rsplit(':').next().unwrap_or_default();
    let user = token
        .and_then(|token| token.split('-').next())
        .unwrap_or("anonymous");
    let name = format!("{}-{port}.kubeconfig", user.to_lowercase());
    let config = json!({
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": "throwaway",
        "contexts": [{"name": "throwaway", "context": {"cluster": "throwaway", "user": user}}],
        "clusters": [{"name": "throwaway", "cluster": {
            "server": url,
            "certificate-authority": sandbox.path().join("server.crt"),
        }}],
        "users": [{"name": user, "user": {"token": token}}],
    });
    // Rewriting it could catch a reader half-way.
    let path = sandbox.path().join(&name);
    if path.exists() {
        path
    } else {
        sandbox.write(&name, config.to_string())
    }
}

impl Api {
    /// A client that speaks as the user of this kubeconfig.
    pub fn of(kubeconfig: &Path) -> Self {
        Self(client(kubeconfig))
    }
}

fn client(kubeconfig: &Path) -> kube::Client {
    RUNTIME.block_on(async {
        let kubeconfig = Kubeconfig::read_from(kubeconfig).expect("read our own kubeconfig");
        let config =
            kube::Config::from_custom_kubeconfig(kubeconfig, &KubeConfigOptions::default()).await;
        let mut config = config.expect("use our own kubeconfig");
        (
            config.proxy_url,
            config.default_retry,
            config.disable_compression,
        ) = (None, false, true);
        kube::Client::try_from(config).expect("make a client")
    })
}
