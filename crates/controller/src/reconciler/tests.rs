//! The reconciler, fed objects directly, on a paused clock.

use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use taintgate_gate::{Gate, Health, MAX_POD_WATCHES, PodQuery};
use taintgate_model::{
    Str,
    object::{Agent, Node, TaintGate},
    time::Timestamp,
};
use tokio::{sync::mpsc, time::advance};

use super::*;

const TAINT: &str = "t";

fn parse<T: DeserializeOwned>(object: Value) -> T {
    serde_json::from_value(object).unwrap()
}

fn query() -> PodQuery {
    PodQuery {
        namespace: Some("ns".into()),
        selector: "app=agent".into(),
    }
}

fn pod_requirement(app: &str) -> Value {
    json!([{"pod": {"namespace": "ns", "selector": {"matchLabels": {"app": app}}}}])
}

struct Harness(Reconciler);

impl Harness {
    /// One gate that waits for an agent, and every watch synced and empty.
    fn new(retaint: Value) -> Self {
        let spec = json!({"taint": {"key": TAINT}, "requires": pod_requirement("agent"), "retaint": retaint});
        let reporter = Reporter::new(mpsc::channel(1).0);
        let mut harness = Self(Reconciler::new(
            Some(Gate::from_spec("g", &spec)),
            false,
            true,
            reporter,
        ));
        harness.apply([Update::Gates(WatchEvent::Absent)]);
        harness.apply([WatchEvent::Listing, WatchEvent::Synced].map(Update::Nodes));
        harness.apply(
            [WatchEvent::Listing, WatchEvent::Synced].map(|event| Update::Pods(query(), event)),
        );
        harness
    }

    /// Three open nodes whose agents have failed, under a cap of `max_nodes`.
    fn failing(max_nodes: usize) -> Self {
        let mut harness =
            Self::new(json!({"when": ["Failure"], "after": "0s", "maxNodes": max_nodes}));
        for name in ["a", "b", "c"] {
            harness
                .node(name, 1, None)
                .agent(name, true)
                .agent(name, false);
        }
        harness
    }

    fn apply(&mut self, updates: impl IntoIterator<Item = Update>) -> &mut Self {
        updates
            .into_iter()
            .for_each(|update| self.0.apply(update, Now::read()));
        self
    }

    /// `taint` is the taint's value, if the node has it.
    fn node(&mut self, name: &str, version: u32, taint: Option<&str>) -> &mut Self {
        self.apply([Update::Nodes(WatchEvent::Applied(node(
            name, version, taint,
        )))])
    }

    fn agent(&mut self, node: &str, ready: bool) -> &mut Self {
        self.apply([Update::Pods(
            query(),
            WatchEvent::Applied(agent(node, ready)),
        )])
    }

    fn next(&mut self) -> Option<Write> {
        self.0.wake(Now::read());
        self.0.next_write(Now::read())
    }

    /// Ends the next write with this status, and returns its node.
    fn answer(&mut self, code: u16) -> Option<Str> {
        let write = self.next()?;
        let node = write.node.clone();
        let result = if code == 200 {
            Ok(())
        } else {
            Err(ApiError::status(code, ""))
        };
        self.0.finish(write, result, Now::read());
        Some(node)
    }
}

fn node(name: &str, version: u32, taint: Option<&str>) -> Node {
    let taints = taint.map(|value| json!([{"key": TAINT, "value": value, "effect": "NoSchedule"}]));
    parse(json!({
        "metadata": {"name": name, "uid": name, "resourceVersion": version.to_string(), "creationTimestamp": "2020-01-01T00:00:00Z"},
        "spec": {"taints": taints},
    }))
}

fn agent(node: &str, ready: bool) -> Agent {
    parse(json!({
        "metadata": {"name": node, "uid": node, "creationTimestamp": "2020-01-01T00:00:00Z"},
        "spec": {"nodeName": node},
        "status": {"conditions": [{"type": "Ready", "status": if ready { "True" } else { "False" }}]},
    }))
}

#[tokio::test(start_paused = true)]
async fn a_queued_node_is_decided_again_before_it_is_written() {
    let mut harness = Harness::new(Value::Null);
    harness
        .node("a", 1, Some(""))
        .agent("a", true)
        .agent("a", false);
    assert!(harness.next().is_none());
}

#[tokio::test(start_paused = true)]
async fn a_written_node_waits_for_the_watch() {
    let mut harness = Harness::new(Value::Null);
    assert!(
        harness
            .node("a", 1, Some(""))
            .agent("a", true)
            .answer(200)
            .is_some()
    );
    advance(Duration::from_secs(600)).await;
    assert!(harness.agent("a", true).next().is_none());
    assert!(
        harness.node("a", 3, Some("")).next().is_some(),
        "someone put the taint back"
    );
}

#[tokio::test(start_paused = true)]
async fn a_failed_write_is_retried_within_five_seconds_for_ever() {
    let mut harness = Harness::new(Value::Null);
    harness.node("a", 1, Some("")).agent("a", true);
    for code in [403, 409, 429, 500].repeat(100) {
        assert!(harness.answer(code).is_some());
        assert!(harness.next().is_none());
        assert!(harness.0.next_alarm().is_some());
        advance(Duration::from_secs(5)).await;
    }
}

#[tokio::test(start_paused = true)]
async fn writes_are_concurrent_but_bounded_and_fewer_after_a_429() {
    let mut harness = Harness::new(Value::Null);
    for name in (0..200).map(|n| n.to_string()) {
        harness.node(&name, 1, Some("")).agent(&name, true);
    }
    let writes: Vec<Write> = std::iter::from_fn(|| harness.next()).collect();
    assert_eq!(writes.len(), 32);
    for write in writes {
        harness
            .0
            .finish(write, Err(ApiError::status(429, "")), Now::read());
    }
    advance(Duration::from_secs(1)).await;
    assert_eq!(std::iter::from_fn(|| harness.next()).count(), 2);
}

#[tokio::test(start_paused = true)]
async fn nothing_is_written_on_a_partial_view() {
    let failed = || ApiError::status(403, "");
    for update in [
        Update::Gates(WatchEvent::Failed(failed())),
        Update::Pods(query(), WatchEvent::Failed(failed())),
        Update::Pods(query(), WatchEvent::Interrupted),
    ] {
        let mut harness = Harness::new(Value::Null);
        assert!(
            harness
                .node("a", 1, Some(""))
                .agent("a", true)
                .apply([update])
                .next()
                .is_none()
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_relist_drops_what_it_does_not_mention() {
    let mut harness = Harness::new(Value::Null);
    harness
        .node("a", 1, Some(""))
        .agent("a", true)
        .node("b", 1, Some(""))
        .agent("b", true);
    let restarted = [
        WatchEvent::Listing,
        WatchEvent::Applied(agent("a", true)),
        WatchEvent::Listing,
    ];
    let events = restarted
        .into_iter()
        .chain([WatchEvent::Applied(agent("b", true)), WatchEvent::Synced]);
    harness.apply(events.map(|event| Update::Pods(query(), event)));
    assert_eq!(
        (harness.answer(200), harness.answer(200)),
        (Some("b".into()), None)
    );
}

#[tokio::test(start_paused = true)]
async fn twenty_thousand_nodes_come_and_go_and_leave_nothing() {
    let mut harness = Harness::new(Value::Null);
    for name in (0..20_000).map(|n| n.to_string()) {
        assert!(
            harness
                .node(&name, 1, Some(""))
                .agent(&name, true)
                .answer(403)
                .is_some()
        );
        harness.apply([Update::Nodes(WatchEvent::Deleted(node(&name, 2, None)))]);
        assert!(!harness.0.reporter.is_denied(&name));
        harness.apply([Update::Pods(
            query(),
            WatchEvent::Deleted(agent(&name, true)),
        )]);
    }
    let Reconciler {
        cache,
        tracked,
        queue,
        cap,
        ..
    } = &harness.0;
    assert!(cache.nodes.is_empty() && cache.facts.pods[&query()].is_empty());
    assert!(tracked.is_empty() && queue.is_empty() && cap.tallies.is_empty());
}

#[tokio::test(start_paused = true)]
async fn taints_are_added_one_at_a_time_up_to_the_cap() {
    let mut harness = Harness::failing(2);
    let first = harness.next().unwrap();
    assert!(harness.next().is_none());
    harness.0.finish(first, Ok(()), Now::read());
    assert_eq!(
        (harness.answer(200), harness.answer(200)),
        (Some("b".into()), None)
    );
    assert_eq!(
        harness
            .0
            .node_verdicts("g")
            .filter(|(_, kept)| kept.limited)
            .count(),
        1
    );

    harness
        .node("a", 2, Some("taintgate"))
        .node("b", 2, Some("taintgate"));
    assert_eq!(
        (harness.agent("a", true).answer(200), harness.answer(200)),
        (Some("a".into()), None)
    );
    assert_eq!(harness.node("a", 3, None).answer(200), Some("c".into()));
}

#[tokio::test(start_paused = true)]
async fn an_unanswered_add_keeps_its_place_and_a_refused_one_does_not() {
    for (code, next) in [(504, None), (403, Some("b".into()))] {
        let mut harness = Harness::failing(1);
        harness.answer(code);
        harness.agent("a", true);
        advance(Duration::from_secs(5)).await;
        assert_eq!(harness.answer(200), next);
    }
    let mut harness = Harness::failing(1);
    harness.answer(504);
    advance(Duration::from_secs(5)).await;
    assert_eq!(
        harness.answer(200),
        Some("a".into()),
        "the node may use its own place"
    );
}

#[tokio::test(start_paused = true)]
async fn a_new_leader_relists_before_it_adds_but_not_before_it_removes() {
    let mut harness = Harness::failing(1);
    harness.0.set_leading(false, Now::read());
    assert!(
        harness
            .node("new", 1, Some(""))
            .agent("new", true)
            .next()
            .is_none()
    );
    harness.0.set_leading(true, Now::read());
    assert!(harness.0.orders_relist());
    assert_eq!(
        (harness.answer(200), harness.answer(200)),
        (Some("new".into()), None)
    );

    harness
        .apply([Update::Nodes(WatchEvent::Listing)])
        .node("a", 1, None)
        .node("b", 2, Some("taintgate"));
    assert!(
        harness
            .apply([Update::Nodes(WatchEvent::Synced)])
            .next()
            .is_none(),
        "the old leader used the cap"
    );
    assert_eq!(harness.node("b", 3, None).answer(200), Some("a".into()));
}

#[tokio::test(start_paused = true)]
async fn watches_are_shared_limited_and_dropped_with_their_gates() {
    let gate = |name: &str, app: &str| -> Box<_> {
        let metadata = json!({"name": name, "creationTimestamp": "2020-01-01T00:00:00Z"});
        parse(
            json!({"metadata": metadata, "spec": {"taint": {"key": "k"}, "requires": pod_requirement(app)}}),
        )
    };
    let mut harness = Harness::new(Value::Null);
    harness.apply([Update::Gates(WatchEvent::Applied(gate("same", "agent")))]);
    assert_eq!(harness.0.cache.watches.len(), 3);

    let names = (0..MAX_POD_WATCHES).map(|n| format!("x{n:03}"));
    harness.apply(names.map(|name| Update::Gates(WatchEvent::Applied(gate(&name, &name)))));
    assert_eq!(harness.0.cache.watches.len(), 2 + MAX_POD_WATCHES);
    let failed = harness
        .0
        .cache
        .facts
        .health
        .iter()
        .filter(|(_, h)| matches!(h, Health::Failed(_)));
    let failed: Vec<_> = failed.map(|(source, _)| source.to_string()).collect();
    assert_eq!(failed, ["pods labelled app=x099 in ns"]);

    harness.apply([Update::Gates(WatchEvent::Absent)]);
    assert_eq!(
        (
            harness.0.cache.watches.len(),
            harness.0.cache.facts.health.len()
        ),
        (3, 1)
    );
}

impl Harness {
    /// Applies the update as if `second` seconds had passed since 2030 began.
    fn at(&mut self, second: i64, update: Update) -> &mut Self {
        let (wall, mono) = (in_2030(second), Instant::now());
        self.0.apply(update, Now { wall, mono });
        self
    }

    fn gauge(&self, second: i64, series: &str) -> u64 {
        let page = crate::metrics::render(&self.0, in_2030(second)).unwrap();
        let value = page.lines().find_map(|line| line.strip_prefix(series));
        value.unwrap().trim().parse().unwrap()
    }
}

fn in_2030(second: i64) -> Timestamp {
    Timestamp::from_second(1_893_456_000 + second).unwrap()
}

#[tokio::test(start_paused = true)]
async fn the_longest_hold_is_one_nodes_however_many_others_come_and_go() {
    let series = r#"taintgate_longest_hold_seconds{gate="g"}"#;
    let seen =
        |name, version, taint| Update::Nodes(WatchEvent::Applied(node(name, version, taint)));
    let mut harness = Harness::new(Value::Null);
    assert_eq!(harness.gauge(0, series), 0);
    harness
        .at(0, seen("a", 1, Some("")))
        .at(60, seen("b", 1, Some("")))
        .at(70, seen("a", 2, Some("")));
    assert_eq!(harness.gauge(100, series), 100);
    assert_eq!(harness.at(110, seen("a", 3, None)).gauge(120, series), 60);
    assert_eq!(harness.at(130, seen("b", 2, None)).gauge(140, series), 0);
}

#[tokio::test(start_paused = true)]
async fn a_watch_is_silent_until_it_is_synced_and_hears_from_the_server() {
    let series = r#"taintgate_watch_silence_seconds{resource="nodes",watch="nodes"}"#;
    let denied = || WatchEvent::Failed(ApiError::status(403, ""));
    let mut harness = Harness::new(Value::Null);
    harness.0 = Reconciler::new(None, false, true, Reporter::new(mpsc::channel(1).0));
    for (second, event, silence) in [
        (0, denied(), 0),
        // It may list, but not watch.
        (10, WatchEvent::Listing, 10),
        (11, WatchEvent::Applied(node("a", 1, None)), 11),
        (12, denied(), 12),
        (20, WatchEvent::Synced, 0),
        (30, WatchEvent::Applied(node("a", 2, None)), 0),
        (60, WatchEvent::Resumed, 0),
        (95, denied(), 35),
    ] {
        harness.at(second, Update::Nodes(event));
        assert_eq!(
            harness.gauge(second + 1, series),
            silence + 1,
            "at {second}"
        );
    }
}

fn stored(name: &str) -> Box<TaintGate> {
    let spec = json!({"taint": {"key": TAINT}, "requires": pod_requirement("agent")});
    parse(json!({"metadata": {"name": name, "uid": name}, "spec": spec}))
}

#[tokio::test(start_paused = true)]
async fn a_key_that_gains_a_gate_waits_three_seconds_from_the_last_change() {
    let mut harness = Harness::new(Value::Null);
    harness.node("a", 1, Some("")).agent("a", true);
    for name in ["x", "y"] {
        harness.apply([Update::Gates(WatchEvent::Applied(stored(name)))]);
        assert_eq!(
            harness.0.next_alarm(),
            Some(Instant::now() + Duration::from_secs(3))
        );
        advance(Duration::from_millis(2900)).await;
        assert!(harness.next().is_none());
    }
    advance(Duration::from_millis(100)).await;
    assert!(harness.next().is_some());
}

#[tokio::test(start_paused = true)]
async fn a_key_that_loses_a_gate_also_waits_to_hear_that_the_crd_stays() {
    let mut harness = Harness::new(Value::Null);
    let before = Instant::now();
    advance(Duration::from_secs(1)).await;
    harness.apply(
        [
            WatchEvent::Applied(stored("x")),
            WatchEvent::Deleted(stored("x")),
        ]
        .map(Update::Gates),
    );
    harness.node("a", 1, Some("")).agent("a", true);
    advance(Duration::from_secs(60)).await;
    for (terminating, asked) in [(false, before), (true, Instant::now())] {
        harness.0.crd_was_read(terminating, asked, Now::read());
        assert!(harness.next().is_none() && harness.0.awaits_the_crd());
    }
    harness.0.crd_was_read(false, Instant::now(), Now::read());
    assert!(harness.next().is_some());
}

#[tokio::test(start_paused = true)]
async fn the_gates_of_the_first_list_are_no_change() {
    let mut harness = Harness(Reconciler::new(
        None,
        false,
        true,
        Reporter::new(mpsc::channel(1).0),
    ));
    let list = |name| {
        [
            WatchEvent::Listing,
            WatchEvent::Applied(stored(name)),
            WatchEvent::Synced,
        ]
        .map(Update::Gates)
    };
    harness
        .apply([Update::Gates(WatchEvent::Failed(ApiError::status(500, "")))])
        .apply(list("x"));
    harness.apply([WatchEvent::Listing, WatchEvent::Synced].map(Update::Nodes));
    harness
        .apply([WatchEvent::Listing, WatchEvent::Synced].map(|event| Update::Pods(query(), event)));
    assert!(
        harness
            .node("a", 1, Some(""))
            .agent("a", true)
            .next()
            .is_some()
    );
    assert!(
        harness
            .apply(list("x"))
            .node("b", 1, Some(""))
            .agent("b", true)
            .next()
            .is_some()
    );
    assert!(
        harness
            .apply(list("y"))
            .node("c", 1, Some(""))
            .agent("c", true)
            .next()
            .is_none()
    );
}

#[tokio::test(start_paused = true)]
async fn slow_writes_give_up_their_places_up_to_a_bound() {
    let mut harness = Harness::new(Value::Null);
    for name in (0..600).map(|n| n.to_string()) {
        harness.node(&name, 1, Some("")).agent(&name, true);
    }
    let mut started = Vec::new();
    for _ in 0..17 {
        started.push(std::iter::from_fn(|| harness.next()).count());
        advance(Duration::from_millis(500)).await;
    }
    assert_eq!(started, [&[32; 16][..], &[0]].concat());
}

#[tokio::test(start_paused = true)]
async fn an_add_that_goes_unanswered_keeps_its_place_and_yields_its_turn() {
    let mut harness = Harness::failing(2);
    for expected in [Some("a"), Some("b"), None] {
        assert_eq!(harness.next().map(|write| write.node).as_deref(), expected);
        assert!(harness.next().is_none());
        advance(Duration::from_secs(10)).await;
    }
}
