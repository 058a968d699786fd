//! Files as people save them, files that are wrong, and YAML beside the real kubectl.

#![allow(clippy::unwrap_used, reason = "a panic is how a test fails")]

use std::{fs::File, path::PathBuf};

use serde::Deserialize;
use serde_json::{Value, json};
use taintgate_manifest::{Found, Inputs, MAX_INPUT_BYTES, Problem, Records, Tree};
use taintgate_testkit::{Sandbox, binary, kubelet};

/// The objects, as text to compare; or the error.
fn read_paths(paths: &[PathBuf]) -> Result<Vec<String>, String> {
    let mut objects = Vec::new();
    let collect = |_, found: Found<Result<Records, Problem>>| {
        match found {
            Found::Object(records) => {
                objects.extend(records?.iter().map(|record| format!("{:?}", record.object)))
            }
            Found::Warning(problem) => objects.push(format!("warning: {problem}")),
            Found::Unreadable(problem) => return Err(problem),
        }
        Ok(())
    };
    let read = Inputs::find(paths)
        .and_then(|inputs| inputs.read(|_, manifest| manifest.sound_records(), collect, |_| ()));
    read.map(|()| objects).map_err(|error| error.to_string())
}

/// The trees of a text's objects.
fn trees(text: &str) -> Vec<Tree> {
    let (sandbox, mut trees) = (Sandbox::default(), Vec::new());
    let collect = |_, found| match found {
        Found::Object(tree) => {
            trees.push(tree);
            Ok(())
        }
        Found::Warning(problem) | Found::Unreadable(problem) => Err(problem),
    };
    let inputs = Inputs::find(&[sandbox.write("f", text)]).unwrap();
    inputs
        .read(|_, manifest| manifest.tree().clone(), collect, |_| ())
        .unwrap();
    trees
}

fn read(contents: impl AsRef<[u8]>) -> Result<Vec<String>, String> {
    let sandbox = Sandbox::default();
    read_paths(&[sandbox.write("f", contents)])
        .map_err(|error| error.replace(&format!("{}/", sandbox.path().display()), ""))
}

fn objects() -> [Value; 2] {
    let mut node = kubelet::node("n1", &json!({"city": "Zürich 🏔"}), &["a=1:NoSchedule"]);
    node["status"]["conditions"] = Value::Null;
    [
        node,
        kubelet::pod(
            "p",
            &json!({}),
            &json!({"tolerations": [{"key": "a", "value": "true", "tolerationSeconds": 60}]}),
        ),
    ]
}

#[test]
fn every_way_of_saving_gives_the_same_objects() {
    let [node, pod] = objects();
    let yaml = |value: &Value| serde_saphyr::to_string(value).unwrap();
    let list = json!({"apiVersion": "v1", "kind": "List", "items": [node, pod]});
    let typed = |kind: &str, item: &Value| {
        let mut item = item.clone();
        item.as_object_mut()
            .unwrap()
            .retain(|key, _| key != "kind" && key != "apiVersion");
        format!(r#"{{"kind": "{kind}List", "apiVersion": "v1", "items": [{item}]}}"#)
    };
    let unknown = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: c}\ndata: {a: 1}\n";
    let expected = read(format!("{}---\n{}", yaml(&node), yaml(&pod))).unwrap();
    assert_eq!(expected.len(), 2);
    for text in [
        format!(
            "---\n# Source: chart/templates/empty.yaml\n---\n\n--- # é\n{}...\n---\n{unknown}---\nreplicas: 1\n---\n{}---",
            yaml(&node),
            yaml(&pod)
        ),
        yaml(&list),
        yaml(&json!({"apiVersion": "v1", "kind": "List", "items": [list]})),
        format!("{list:#}"),
        format!("{node}\n{pod}"),
        format!("{node}\n---\n{pod}"),
        format!("# a comment makes it YAML\n{list:#}"),
        json!([node, pod]).to_string(),
        list.to_string()
            .replacen("\"spec\":", "\"spec\":{},\"spec\":", 1),
        typed("Node", &node) + &typed("Pod", &pod),
        format!("{}\n---\n{}", typed("Node", &node), typed("Pod", &pod)),
        format!(
            r#"{{"spec": {}, "status": {}, "metadata": {}, "kind": "Node", "apiVersion": "v1"}}{pod}"#,
            node["spec"], node["status"], node["metadata"]
        ),
    ] {
        let utf16 = |text: &str, order: fn(u16) -> [u8; 2]| {
            text.encode_utf16().flat_map(order).collect::<Vec<u8>>()
        };
        let (windows, marked) = (text.replace('\n', "\r\n"), format!("\u{feff}{text}"));
        let saved = [
            utf16(&marked, u16::to_le_bytes),
            utf16(&marked, u16::to_be_bytes),
            utf16(&format!("\u{feff}{windows}"), u16::to_le_bytes),
        ];
        for bytes in saved
            .into_iter()
            .chain([text.clone(), windows, marked].map(String::into_bytes))
        {
            assert_eq!(read(bytes).as_ref(), Ok(&expected), "{text}");
        }
    }
}

#[test]
fn every_layout_gives_the_same_objects_at_every_size() {
    // The padding makes the last size more than the reader holds at once, or keeps in memory.
    for (count, padding) in [(1, 0), (300, 0), (40, 500_000)] {
        let items: Vec<Value> = (0..count)
            .map(|n| json!({"metadata": {"name": format!("n{n}"), "annotations": {"a": "é".repeat(padding / 2)}}}))
            .collect();
        let whole = items.iter().map(|item| {
            json!({"apiVersion": "v1", "kind": "Node", "metadata": item["metadata"]}).to_string()
        });
        let (whole, bare): (Vec<_>, Vec<_>) = (
            whole.collect(),
            items.iter().map(Value::to_string).collect(),
        );
        let expected = read(whole.join("\n")).unwrap();
        assert_eq!(expected.len(), count);
        for text in [
            whole.concat(),
            whole.join("\n---\n"),
            format!(
                r#"{{"apiVersion": "v1", "items": [{}], "kind": "List"}}"#,
                whole.join(",")
            ),
            format!(
                r#"{{"apiVersion": "v1", "items": [{}], "kind": "NodeList"}}"#,
                bare.join(",")
            ),
            format!(
                r#"{{"kind": "NodeList", "items": [{}], "apiVersion": "v1"}}"#,
                bare.join(",")
            ),
            format!(
                "apiVersion: v1\nitems:\n- {}\nkind: NodeList\n",
                bare.join("\n- ")
            ),
            // JSON for most of the way, and then only YAML.
            format!(
                r#"{{"apiVersion": "v1", "kind": "NodeList", "items": [{},]}}"#,
                bare.join(",")
            ),
            format!(
                "{{\"items\": [{} # all\n], kind: NodeList, apiVersion: v1}}",
                bare.join(",")
            ),
            format!(
                "[{{\"items\": [{}], \"apiVersion\": \"v1\", \"kind\": 'NodeList'}}]",
                bare.join(",")
            ),
        ] {
            assert!(
                read(&text).as_ref() == Ok(&expected),
                "{count}: {text:.200}: {:.300}",
                format!("{:?}", read(&text))
            );
        }
    }
}

#[test]
fn files_that_were_joined_without_a_marker_get_a_warning() {
    let list =
        |kind: &str| format!("apiVersion: v1\nitems:\n- metadata: {{name: x}}\nkind: {kind}List\n");
    let mut found = read(list("Node") + &list("Pod")).unwrap();
    assert!(
        found
            .pop()
            .unwrap()
            .starts_with("warning: the key items is repeated")
    );
    assert_eq!(
        Ok(found),
        read(format!("{}---\n{}", list("Node"), list("Pod")))
    );

    let node = |name| format!("apiVersion: v1\nkind: Node\nmetadata: {{name: {name}}}\n");
    let found = read(node("a") + &node("b")).unwrap();
    assert!(found[0].starts_with("warning: the key kind is repeated"));
    assert_eq!(found[1..], read(node("b")).unwrap());
}

#[test]
fn json_and_yaml_give_the_same_tree_with_the_same_places() {
    let text = format!(
        "{:#}",
        json!({"é": [1, -2.5, true, null, "a\"\\\n\u{1f3d4}", {}, []], "node": objects()[0]})
    );
    // Only the second is not JSON.
    let [json, yaml] =
        ["\n}", ",\n}"].map(|end| trees(&format!("{}{end}", text.strip_suffix("\n}").unwrap())));
    assert_eq!((json.len(), json), (1, yaml));
}

#[test]
fn aliases_are_bounded_over_all_documents() {
    let document = format!(
        "a: &a [{}]\nb: [{}]\n---\n",
        "0,".repeat(500),
        "*a,".repeat(500)
    );
    assert_eq!(read(document.repeat(2)), Ok(vec![]));
    assert!(
        read(document.repeat(40))
            .unwrap_err()
            .contains("aliases expand")
    );
}

#[test]
fn a_long_dump_reads_the_same_wherever_the_window_cuts_it() {
    let [mut node, pod] = objects();
    let expected = read(json!([node, pod]).to_string()).unwrap();
    node["decoys"] = json!([node, pod, pod, 1]);
    let items = format!("{node},\n{pod},").repeat(1200);
    for shift in 0..12 {
        let text = format!(
            "{}{{\"items\": [{items}null], \"kind\": \"List\"}}",
            " ".repeat(shift * 97)
        );
        assert!(text.len() > 1 << 20);
        let objects = read(&text).unwrap();
        assert!(objects.len() == 2400 && objects.chunks(2).all(|pair| pair == expected));
    }
    let broken = format!(
        "{{\"items\": [{items}\n  {{\"apiVersion\": \"v1\", \"kind\": \"Pod\", \"spec\": 7}}]}}"
    );
    assert!(
        read(&broken)
            .unwrap_err()
            .starts_with(&format!("f:{}:47: ", broken.lines().count()))
    );
    assert!(
        read(&broken[..broken.len() - 200])
            .unwrap_err()
            .contains("invalid JSON")
    );
}

#[test]
fn a_yaml_dump_that_is_cut_short_among_its_items_is_refused() {
    let [_, pod] = objects();
    let list = json!({"apiVersion": "v1", "items": [pod, pod], "kind": "List"});
    let text = serde_saphyr::to_string(&list).unwrap();
    assert_eq!(read(&text).unwrap().len(), 2);
    let (start, end) = (text.find("- ").unwrap(), text.rfind("kind").unwrap());
    for cut in start + 1..=end {
        assert!(read(&text[..cut]).is_err(), "{}", &text[..cut]);
    }
    assert!(read(&text[..end]).unwrap_err().contains("cut short"));
}

#[test]
fn a_bad_file_names_its_line_and_the_cause() {
    let pod =
        |spec: &str| format!("apiVersion: v1\nkind: Pod\nmetadata: {{name: p}}\nspec:\n  {spec}\n");
    for (text, expected) in [
        (
            pod("tolerations: [{key: é, value: yes}]"),
            "f:5:33: YAML reads yes as a boolean; write \"yes\" in quotes",
        ),
        (
            pod("nodeSelector: {size: 010}"),
            "f:5:24: YAML reads 010 as a number; write \"010\" in quotes",
        ),
        (
            pod("tolerations: {key: a}"),
            "f:5:16: expected a list, but found a map",
        ),
        (
            pod("tolerations: [{tolerationSeconds: \"60\"}]"),
            "f:5:37: expected a number without quotes",
        ),
        (
            pod("overhead: {cpu: lots}"),
            "f:5:19: \"lots\" is not a quantity",
        ),
        (
            pod("nodeName: {{ .Values.node }}"),
            "render it with `helm template`",
        ),
        (pod("nodeName: [a"), "invalid YAML"),
        (
            format!("a: b\n---\n{}", pod("").replace("kind: Pod\n", "")),
            "f:3:1: the object has no kind",
        ),
        (
            pod("").replace("apiVersion: v1\n", ""),
            "f:1:1: the Pod has no apiVersion",
        ),
        (
            pod("").replace("{name: p}", "{}"),
            "f:1:1: metadata.name is missing",
        ),
        (
            kubelet::node("n", &json!({}), &["a:NO_SCHEDULE"]).to_string(),
            "f:1:1: the taint a:NO_SCHEDULE must have the effect",
        ),
        ("Error: chart not found\nsee --help".into(), "invalid YAML"),
        (
            pod("").replace("kind: Pod", "kind: pod"),
            "f:1:1: no cluster serves pod in v1",
        ),
        (
            "apiVersion: extensions/v1beta1\nkind: Deployment".into(),
            "write apiVersion: apps/v1",
        ),
        (
            "just some words".into(),
            "f:1:1: this is not a Kubernetes object",
        ),
        (
            "apiVersion: taintgate.dev/v1alpha1\nkind: Taintgate".into(),
            "f:1:1: no cluster serves Taintgate in taintgate.dev/v1alpha1; write apiVersion: taintgate.dev/v1alpha1 and kind: TaintGate",
        ),
        (
            "apiVersion: taintgate.dev/v1\nkind: TaintGate".into(),
            "no cluster serves TaintGate in taintgate.dev/v1;",
        ),
        (
            "apiVersion: taintgate.io/v1alpha1\nkind: TaintGate".into(),
            "no cluster serves TaintGate in taintgate.io",
        ),
        (
            "apiVersion: taintgate.dev/v1alpha1\nkind: Gate".into(),
            "no cluster serves Gate",
        ),
        (
            "{\"kind\": \"PodList\", \"items\": []}\n==== START logs for container c ====".into(),
            "f:2:1: this is a pod's log; run kubectl cluster-info dump with --output-directory",
        ),
        (
            "{\"items\": [{\"a\": 1},\n {\"a\": [}]}".into(),
            "f:2:9: invalid JSON",
        ),
        ("a\0:\0 \0b\0".into(), "UTF-16 with a byte order mark"),
        ("\x7fELF\0\0".into(), "f: this is not a text file"),
    ] {
        let error = read(&text).unwrap_err();
        assert!(error.contains(expected), "{text}: {error}");
    }
}

#[test]
fn limits_are_refused() {
    let nested = |depth: usize| format!("{}{}", "[".repeat(depth - 1), "]".repeat(depth - 1));
    for (before, after) in [("{\"a\": ", "}"), ("a: ", "")] {
        assert_eq!(read(format!("{before}{}{after}", nested(128))), Ok(vec![]));
        for depth in [129, 100_000] {
            let error = read(format!("{before}{}{after}", nested(depth))).unwrap_err();
            assert!(error.contains("more than 128 deep"), "{error}");
        }
    }
    let chain = |count: usize, body: &dyn Fn(usize) -> String| -> String {
        (1..count)
            .map(|n| format!("a{n}: &a{n} [{}]\n", body(n - 1)))
            .collect()
    };
    let deep = format!("a0: &a0 x\n{}", chain(200, &|n| format!("*a{n}")));
    assert!(read(deep).unwrap_err().contains("more than 128 deep"));
    let bomb = format!("a0: &a0 x\n{}", chain(30, &|n| format!("*a{n},").repeat(9)));
    assert!(read(bomb).unwrap_err().contains("aliases expand"));
    assert_eq!(
        read(format!(
            "a: &a {{b: c}}\nb: [{}]\n{}",
            "*a,".repeat(5000),
            "---\na: b\n".repeat(5000)
        )),
        Ok(vec![])
    );

    let sandbox = Sandbox::default();
    let sparse = sandbox.path().join("huge.json");
    File::create(&sparse)
        .unwrap()
        .set_len(MAX_INPUT_BYTES + 1)
        .unwrap();
    assert!(
        read_paths(&[sparse])
            .unwrap_err()
            .contains("over the limit of 2 GiB")
    );
}

#[test]
fn a_folder_stands_for_the_manifests_below_it() {
    let (sandbox, [node, pod]) = (Sandbox::default(), objects());
    for folder in ["deep/er", ".git"] {
        std::fs::create_dir_all(sandbox.path().join(folder)).unwrap();
    }
    sandbox.write("a.JSON", node.to_string());
    sandbox.write("deep/er/b.yml", pod.to_string());
    sandbox.write("README.md", "[not YAML");
    sandbox.write(".git/c.yaml", "[not YAML");
    std::os::unix::fs::symlink(sandbox.path(), sandbox.path().join("deep/loop")).unwrap();
    assert_eq!(
        read_paths(&[sandbox.path().into()]),
        read(json!([node, pod]).to_string())
    );
}

#[test]
fn yaml_means_what_it_means_to_kubectl() {
    let scalars = "y Y yes Yes YES yEs n N no nO on On oN off OFF true True tRue false ~ null Null nUll 0 -0 +1 010 08 0o17 0x1F 0X1F 0b11 -0b11 \
                   -0x1 1_0 _1 1_ 0x_1 1e3 1E-3 1.0 1.5 .5 -.5 5. 1.2.3 1e 0x 1:30 2001-01-02 2001-01-02T03:04:05Z 9223372036854775807 \
                   inf -inf .Nan = 1Gi 100m \"yes\" 'no' +";
    let mut cases: Vec<String> = scalars.split_whitespace().map(String::from).collect();
    cases.extend(
        [
            "!!str 1",
            "!!int \"1\"",
            "",
            "{a: 1, a: 2}",
            "{1: a, yes: b, 0x10: c}",
            "{x: &m {a: 1, b: 1}, before: {a: 2, <<: *m}, after: {<<: *m, a: 2}, both: {<<: [{b: 3}, *m]}}",
            "{\"<<\": {a: 1}}",
            "|\n    two\n    lines",
            ">-\n    folded\n    text",
            "\"\\u00e9\\t\\x41\"",
            "[a,\n  b]",
        ]
        .map(String::from),
    );
    let fields: String = cases
        .iter()
        .enumerate()
        .map(|(index, case)| format!("  f{index}: {case}\n"))
        .collect();
    let text =
        format!("apiVersion: example.com/v1\nkind: Sample\nmetadata: {{name: s}}\nspec:\n{fields}");

    let sandbox = Sandbox::default();
    let mut kubectl = sandbox.command(binary("kubectl"));
    let output = kubectl
        .args(["label", "--local", "a=b", "-o", "json", "-f"])
        .arg(sandbox.write("f.yaml", &text))
        .output()
        .unwrap();
    assert!(output.status.success(), "{output:?}");
    let theirs: Value = serde_json::from_slice(&output.stdout).unwrap();
    let ours = Value::deserialize(&trees(&text)[0]).unwrap();
    for (index, case) in cases.iter().enumerate() {
        let field = format!("f{index}");
        assert_eq!(ours["spec"][&field], theirs["spec"][&field], "{case}");
    }
}
