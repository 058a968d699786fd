//! What taints do. At each step taintgate predicts, and then the real component has its say.

use serde_json::{Value, json};
use taintgate_testkit::{User, eventually, kubelet};

use super::narrator::Narrator;

const NODES: [&str; 3] = ["gpu-node", "db-node", "spare-node"];

impl Narrator<'_> {
    pub(super) fn taintgate(&self, args: &str) -> String {
        let mut command = self.plane.sandbox.command(self.taintgate);
        command
            .env("KUBECONFIG", self.plane.kubeconfig(User::Admin))
            .args(args.split(' '));
        String::from_utf8_lossy(&command.output().expect("run taintgate").stdout).into_owned()
    }

    fn predict(&self, args: &str) -> Value {
        serde_json::from_str(&self.taintgate(&format!("{args} -o json")))
            .expect("taintgate prints JSON")
    }

    /// Shows the paragraphs of the output that start with one of `headings`, after its first line.
    fn excerpt(&self, args: &str, headings: &[&str]) {
        let output = self.taintgate(args);
        let wanted = |(index, text): &(usize, &str)| {
            *index == 0 || headings.iter().any(|start| text.starts_with(start))
        };
        let paragraphs: Vec<_> = output
            .split("\n\n")
            .enumerate()
            .filter(wanted)
            .map(|(_, text)| text)
            .collect();
        self.show(&format!("taintgate {args}"), &paragraphs.join("\n"));
    }

    fn taint(&self, node: &str, spec: &str) {
        self.show(
            &format!("kubectl taint node {node} {spec}"),
            &self.plane.kubectl(&["taint", "node", node, spec]),
        );
        // The scheduler watches nodes and pods apart, and gives no sign of having seen the taint.
        std::thread::sleep(std::time::Duration::from_millis(500));
    }

    /// Asks taintgate where the pod may run, creates it, and sees that the scheduler agrees.
    fn place(&self, name: &str, spec: &Value, headings: &[&str]) -> String {
        let pod = kubelet::pod(name, &json!({"app": name}), spec);
        let objects = self
            .plane
            .kubectl(&["get", "nodes,pods", "-A", "-o", "json"]);
        self.plane
            .sandbox
            .write("all.json", format!("{objects}{pod}"));
        let args = format!("explain pod/{name} -f all.json");
        self.excerpt(&args, headings);
        let feasible = self.predict(&args)["feasible"].take();

        self.create_pod(name, spec);
        eventually("the scheduler binds the pod", || {
            self.pod(name)["spec"]["nodeName"].is_string()
        });
        let node = self.pod(name)["spec"]["nodeName"].take();
        assert!(
            feasible
                .as_array()
                .is_some_and(|nodes| nodes.contains(&node)),
            "{node} is not among {feasible}"
        );
        let node = node.as_str().unwrap_or_default().to_owned();
        self.step("scheduler", &format!("agrees: binds {name} to {node}"));
        node
    }
}

pub(super) fn play(narrator: &Narrator<'_>) {
    let api = &narrator.plane.api;
    narrator.heading("What taints do (explanations are cut to what matters at each step)");
    for node in api.list("/api/v1/nodes") {
        let name = node["metadata"]["name"].as_str().unwrap_or_default();
        narrator.plane.kubectl(&["cordon", name]);
    }
    for name in NODES {
        api.create(
            "/api/v1/nodes",
            &kubelet::node(name, &json!({"role": name.trim_end_matches("-node")}), &[]),
        );
    }
    narrator.step(
        "(kubelet)",
        &format!(
            "registers {}; the earlier nodes are cordoned",
            NODES.join(", ")
        ),
    );

    narrator.taint("gpu-node", "gpu=true:NoSchedule");
    narrator.create_pod("web-server", &json!({"nodeSelector": {"role": "gpu"}}));
    narrator.step(
        "you",
        "create web-server, which asks for gpu-node but has no toleration",
    );
    narrator.await_pending("web-server");
    narrator.excerpt("explain pod/web-server", &["The real obstacle", "Fix"]);
    assert_eq!(
        narrator.predict("explain pod/web-server")["feasible"],
        json!([])
    );
    api.delete("/api/v1/namespaces/default/pods/web-server");

    let mut training =
        json!({"tolerations": [{"key": "gpu", "value": "true", "effect": "NoSchedule"}]});
    narrator.step("you", "give ml-training the toleration");
    narrator.place("ml-training", &training, &["It may run on", "It tolerates"]);
    api.delete("/api/v1/namespaces/default/pods/ml-training");
    let terms =
        json!([{"matchExpressions": [{"key": "role", "operator": "In", "values": ["gpu"]}]}]);
    training["affinity"] = json!({"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}});
    narrator.step("you", "give it affinity for role=gpu as well");
    assert_eq!(
        narrator.place("ml-training", &training, &["It may run on"]),
        "gpu-node"
    );

    narrator.create_pod("database", &json!({"nodeSelector": {"role": "db"}}));
    narrator.await_bound("database", "db-node");
    let what_if = "simulate --live --taint db-node critical=true:NoExecute";
    narrator.excerpt(what_if, &["EVICTED"]);
    assert_eq!(
        narrator.predict(what_if)["evictions"][0]["name"],
        "database"
    );
    narrator.taint("db-node", "critical=true:NoExecute");
    eventually("the pod is evicted", || {
        narrator.pod("database")["metadata"]["deletionTimestamp"].is_string()
    });
    narrator.step("eviction", "agrees: deletes database");

    narrator.taint("spare-node", "spare=true:PreferNoSchedule");
    assert_eq!(
        narrator.place("web-server", &json!({}), &["Only when"]),
        "spare-node"
    );
}
