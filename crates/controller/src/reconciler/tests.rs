//! The reconciler, fed objects directly, on a paused clock.

use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use taintgate_core::decision::{Health, MAX_POD_WATCHES, PodQuery};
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

struct Rig(Reconciler);

impl Rig {
    /// One gate that waits for an agent, and every watch synced and empty.
    fn new(retaint: Value) -> Self {
        let spec = json!({"taint": {"key": TAINT}, "requires": pod_requirement("agent"), "retaint": retaint});
        let reporter = Reporter::new(mpsc::channel(1).0);
        let mut rig = Self(Reconciler::new(
            Some(Gate::from_spec("g", &spec)),
            false,
            true,
            reporter,
        ));
        rig.apply([Update::Gates(Event::Absent)]);
        rig.apply([Event::Listing, Event::Synced].map(Update::Nodes));
        rig.apply([Event::Listing, Event::Synced].map(|event| Update::Pods(query(), event)));
        rig
    }

    /// Three open nodes whose agents have failed, under a cap of `max_nodes`.
    fn failing(max_nodes: usize) -> Self {
        let mut rig = Self::new(json!({"when": ["Failure"], "after": "0s", "maxNodes": max_nodes}));
        for name in ["a", "b", "c"] {
            rig.node(name, 1, None).agent(name, true).agent(name, false);
        }
        rig
    }

    fn apply(&mut self, updates: impl IntoIterator<Item = Update>) -> &mut Self {
        updates
            .into_iter()
            .for_each(|update| self.0.apply(update, Now::read()));
        self
    }

    /// `taint` is the taint's value, if the node has it.
    fn node(&mut self, name: &str, version: u32, taint: Option<&str>) -> &mut Self {
        self.apply([Update::Nodes(Event::Applied(node(name, version, taint)))])
    }

    fn agent(&mut self, node: &str, ready: bool) -> &mut Self {
        self.apply([Update::Pods(query(), Event::Applied(agent(node, ready)))])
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

fn node(name: &str, version: u32, taint: Option<&str>) -> taintgate_core::object::Node {
    let taints = taint.map(|value| json!([{"key": TAINT, "value": value, "effect": "NoSchedule"}]));
    parse(json!({
        "metadata": {"name": name, "uid": name, "resourceVersion": version.to_string(), "creationTimestamp": "2020-01-01T00:00:00Z"},
        "spec": {"taints": taints},
    }))
}

fn agent(node: &str, ready: bool) -> taintgate_core::object::Agent {
    parse(json!({
        "metadata": {"name": node, "uid": node, "creationTimestamp": "2020-01-01T00:00:00Z"},
        "spec": {"nodeName": node},
        "status": {"conditions": [{"type": "Ready", "status": if ready { "True" } else { "False" }}]},
    }))
}

#[tokio::test(start_paused = true)]
async fn a_queued_node_is_decided_again_before_it_is_written() {
    let mut rig = Rig::new(Value::Null);
    rig.node("a", 1, Some(""))
        .agent("a", true)
        .agent("a", false);
    assert!(rig.next().is_none());
}

#[tokio::test(start_paused = true)]
async fn a_written_node_waits_for_the_watch() {
    let mut rig = Rig::new(Value::Null);
    assert!(
        rig.node("a", 1, Some(""))
            .agent("a", true)
            .answer(200)
            .is_some()
    );
    advance(Duration::from_secs(600)).await;
    assert!(rig.agent("a", true).next().is_none());
    assert!(
        rig.node("a", 3, Some("")).next().is_some(),
        "someone put the taint back"
    );
}

#[tokio::test(start_paused = true)]
async fn a_failed_write_is_retried_within_five_seconds_for_ever() {
    let mut rig = Rig::new(Value::Null);
    rig.node("a", 1, Some("")).agent("a", true);
    for code in [403, 409, 429, 500].repeat(100) {
        assert!(rig.answer(code).is_some());
        assert!(rig.next().is_none());
        assert!(rig.0.next_alarm().is_some());
        advance(Duration::from_secs(5)).await;
    }
}

#[tokio::test(start_paused = true)]
async fn writes_are_concurrent_but_bounded_and_fewer_after_a_429() {
    let mut rig = Rig::new(Value::Null);
    for name in (0..200).map(|n| n.to_string()) {
        rig.node(&name, 1, Some("")).agent(&name, true);
    }
    let writes: Vec<Write> = std::iter::from_fn(|| rig.next()).collect();
    assert_eq!(writes.len(), 32);
    for write in writes {
        rig.0
            .finish(write, Err(ApiError::status(429, "")), Now::read());
    }
    advance(Duration::from_secs(1)).await;
    assert_eq!(std::iter::from_fn(|| rig.next()).count(), 2);
}

#[tokio::test(start_paused = true)]
async fn nothing_is_written_on_a_partial_view() {
    let failed = || ApiError::status(403, "");
    for update in [
        Update::Gates(Event::Failed(failed())),
        Update::Pods(query(), Event::Failed(failed())),
        Update::Pods(query(), Event::Interrupted),
    ] {
        let mut rig = Rig::new(Value::Null);
        assert!(
            rig.node("a", 1, Some(""))
                .agent("a", true)
                .apply([update])
                .next()
                .is_none()
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_relist_drops_what_it_does_not_mention() {
    let mut rig = Rig::new(Value::Null);
    rig.node("a", 1, Some(""))
        .agent("a", true)
        .node("b", 1, Some(""))
        .agent("b", true);
    let restarted = [
        Event::Listing,
        Event::Applied(agent("a", true)),
        Event::Listing,
    ];
    let events = restarted
        .into_iter()
        .chain([Event::Applied(agent("b", true)), Event::Synced]);
    rig.apply(events.map(|event| Update::Pods(query(), event)));
    assert_eq!((rig.answer(200), rig.answer(200)), (Some("b".into()), None));
}

#[tokio::test(start_paused = true)]
async fn twenty_thousand_nodes_come_and_go_and_leave_nothing() {
    let mut rig = Rig::new(Value::Null);
    for name in (0..20_000).map(|n| n.to_string()) {
        assert!(
            rig.node(&name, 1, Some(""))
                .agent(&name, true)
                .answer(403)
                .is_some()
        );
        rig.apply([Update::Nodes(Event::Deleted(node(&name, 2, None)))]);
        assert!(!rig.0.reporter.is_denied(&name));
        rig.apply([Update::Pods(query(), Event::Deleted(agent(&name, true)))]);
    }
    let Reconciler {
        cache,
        tracked,
        queue,
        cap,
        ..
    } = &rig.0;
    assert!(cache.nodes.is_empty() && cache.facts.pods[&query()].is_empty());
    assert!(tracked.is_empty() && queue.is_empty() && cap.tallies.is_empty());
}

#[tokio::test(start_paused = true)]
async fn taints_are_added_one_at_a_time_up_to_the_cap() {
    let mut rig = Rig::failing(2);
    let first = rig.next().unwrap();
    assert!(rig.next().is_none());
    rig.0.finish(first, Ok(()), Now::read());
    assert_eq!((rig.answer(200), rig.answer(200)), (Some("b".into()), None));
    assert_eq!(
        rig.0
            .standings("g")
            .filter(|(_, standing)| standing.limited)
            .count(),
        1
    );

    rig.node("a", 2, Some("taintgate"))
        .node("b", 2, Some("taintgate"));
    assert_eq!(
        (rig.agent("a", true).answer(200), rig.answer(200)),
        (Some("a".into()), None)
    );
    assert_eq!(rig.node("a", 3, None).answer(200), Some("c".into()));
}

#[tokio::test(start_paused = true)]
async fn an_unanswered_add_keeps_its_place_and_a_refused_one_does_not() {
    for (code, next) in [(504, None), (403, Some("b".into()))] {
        let mut rig = Rig::failing(1);
        rig.answer(code);
        rig.agent("a", true);
        advance(Duration::from_secs(5)).await;
        assert_eq!(rig.answer(200), next);
    }
    let mut rig = Rig::failing(1);
    rig.answer(504);
    advance(Duration::from_secs(5)).await;
    assert_eq!(
        rig.answer(200),
        Some("a".into()),
        "the node may use its own place"
    );
}

#[tokio::test(start_paused = true)]
async fn a_new_leader_relists_before_it_adds_but_not_before_it_removes() {
    let mut rig = Rig::failing(1);
    rig.0.set_leading(false, Now::read());
    assert!(
        rig.node("new", 1, Some(""))
            .agent("new", true)
            .next()
            .is_none()
    );
    rig.0.set_leading(true, Now::read());
    assert!(rig.0.orders_census());
    assert_eq!(
        (rig.answer(200), rig.answer(200)),
        (Some("new".into()), None)
    );

    rig.apply([Update::Nodes(Event::Listing)])
        .node("a", 1, None)
        .node("b", 2, Some("taintgate"));
    assert!(
        rig.apply([Update::Nodes(Event::Synced)]).next().is_none(),
        "the old leader used the cap"
    );
    assert_eq!(rig.node("b", 3, None).answer(200), Some("a".into()));
}

#[tokio::test(start_paused = true)]
async fn watches_are_shared_limited_and_dropped_with_their_gates() {
    let gate = |name: &str, app: &str| -> Box<_> {
        let metadata = json!({"name": name, "creationTimestamp": "2020-01-01T00:00:00Z"});
        parse(
            json!({"metadata": metadata, "spec": {"taint": {"key": "k"}, "requires": pod_requirement(app)}}),
        )
    };
    let mut rig = Rig::new(Value::Null);
    rig.apply([Update::Gates(Event::Applied(gate("same", "agent")))]);
    assert_eq!(rig.0.cache.feeds.len(), 3);

    let names = (0..MAX_POD_WATCHES).map(|n| format!("x{n:03}"));
    rig.apply(names.map(|name| Update::Gates(Event::Applied(gate(&name, &name)))));
    assert_eq!(rig.0.cache.feeds.len(), 2 + MAX_POD_WATCHES);
    let failed = rig
        .0
        .cache
        .facts
        .health
        .iter()
        .filter(|(_, h)| matches!(h, Health::Failed(_)));
    let failed: Vec<_> = failed.map(|(source, _)| source.to_string()).collect();
    assert_eq!(failed, ["pods labelled app=x099 in ns"]);

    rig.apply([Update::Gates(Event::Absent)]);
    assert_eq!(
        (rig.0.cache.feeds.len(), rig.0.cache.facts.health.len()),
        (3, 1)
    );
}

impl Rig {
    /// Applies the update as if `second` seconds had passed since 2030 began.
    fn at(&mut self, second: i64, update: Update) -> &mut Self {
        let (wall, mono) = (in_2030(second), Instant::now());
        self.0.apply(update, Now { wall, mono });
        self
    }

    fn gauge(&self, second: i64, series: &str) -> u64 {
        let page = crate::report::metrics::render(&self.0, in_2030(second)).unwrap();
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
    let seen = |name, version, taint| Update::Nodes(Event::Applied(node(name, version, taint)));
    let mut rig = Rig::new(Value::Null);
    assert_eq!(rig.gauge(0, series), 0);
    rig.at(0, seen("a", 1, Some("")))
        .at(60, seen("b", 1, Some("")))
        .at(70, seen("a", 2, Some("")));
    assert_eq!(rig.gauge(100, series), 100);
    assert_eq!(rig.at(110, seen("a", 3, None)).gauge(120, series), 60);
    assert_eq!(rig.at(130, seen("b", 2, None)).gauge(140, series), 0);
}

#[tokio::test(start_paused = true)]
async fn a_watch_is_silent_until_it_is_synced_and_hears_from_the_server() {
    let series = r#"taintgate_watch_silence_seconds{resource="nodes",watch="nodes"}"#;
    let denied = || Event::Failed(ApiError::status(403, ""));
    let mut rig = Rig::new(Value::Null);
    rig.0 = Reconciler::new(None, false, true, Reporter::new(mpsc::channel(1).0));
    for (second, event, silence) in [
        (0, denied(), 0),
        // It may list, but not watch.
        (10, Event::Listing, 10),
        (11, Event::Applied(node("a", 1, None)), 11),
        (12, denied(), 12),
        (20, Event::Synced, 0),
        (30, Event::Applied(node("a", 2, None)), 0),
        (60, Event::Resumed, 0),
        (95, denied(), 35),
    ] {
        rig.at(second, Update::Nodes(event));
        assert_eq!(rig.gauge(second + 1, series), silence + 1, "at {second}");
    }
}

fn stored(name: &str) -> Box<taintgate_core::gate::StoredGate> {
    let spec = json!({"taint": {"key": TAINT}, "requires": pod_requirement("agent")});
    parse(json!({"metadata": {"name": name, "uid": name}, "spec": spec}))
}

#[tokio::test(start_paused = true)]
async fn a_key_that_gains_a_gate_waits_three_seconds_from_the_last_change() {
    let mut rig = Rig::new(Value::Null);
    rig.node("a", 1, Some("")).agent("a", true);
    for name in ["x", "y"] {
        rig.apply([Update::Gates(Event::Applied(stored(name)))]);
        assert_eq!(
            rig.0.next_alarm(),
            Some(Instant::now() + Duration::from_secs(3))
        );
        advance(Duration::from_millis(2900)).await;
        assert!(rig.next().is_none());
    }
    advance(Duration::from_millis(100)).await;
    assert!(rig.next().is_some());
}

#[tokio::test(start_paused = true)]
async fn a_key_that_loses_a_gate_also_waits_to_hear_that_the_crd_stays() {
    let mut rig = Rig::new(Value::Null);
    let before = Instant::now();
    advance(Duration::from_secs(1)).await;
    rig.apply([Event::Applied(stored("x")), Event::Deleted(stored("x"))].map(Update::Gates));
    rig.node("a", 1, Some("")).agent("a", true);
    advance(Duration::from_secs(60)).await;
    for (terminating, asked) in [(false, before), (true, Instant::now())] {
        rig.0.crd_was_read(terminating, asked, Now::read());
        assert!(rig.next().is_none() && rig.0.awaits_the_crd());
    }
    rig.0.crd_was_read(false, Instant::now(), Now::read());
    assert!(rig.next().is_some());
}

#[tokio::test(start_paused = true)]
async fn the_gates_of_the_first_list_are_no_change() {
    let mut rig = Rig(Reconciler::new(
        None,
        false,
        true,
        Reporter::new(mpsc::channel(1).0),
    ));
    let list =
        |name| [Event::Listing, Event::Applied(stored(name)), Event::Synced].map(Update::Gates);
    rig.apply([Update::Gates(Event::Failed(ApiError::status(500, "")))])
        .apply(list("x"));
    rig.apply([Event::Listing, Event::Synced].map(Update::Nodes));
    rig.apply([Event::Listing, Event::Synced].map(|event| Update::Pods(query(), event)));
    assert!(rig.node("a", 1, Some("")).agent("a", true).next().is_some());
    assert!(
        rig.apply(list("x"))
            .node("b", 1, Some(""))
            .agent("b", true)
            .next()
            .is_some()
    );
    assert!(
        rig.apply(list("y"))
            .node("c", 1, Some(""))
            .agent("c", true)
            .next()
            .is_none()
    );
}

#[tokio::test(start_paused = true)]
async fn slow_writes_give_up_their_places_up_to_a_bound() {
    let mut rig = Rig::new(Value::Null);
    for name in (0..600).map(|n| n.to_string()) {
        rig.node(&name, 1, Some("")).agent(&name, true);
    }
    let mut started = Vec::new();
    for _ in 0..17 {
        started.push(std::iter::from_fn(|| rig.next()).count());
        advance(Duration::from_millis(500)).await;
    }
    assert_eq!(started, [&[32; 16][..], &[0]].concat());
}

#[tokio::test(start_paused = true)]
async fn an_add_that_goes_unanswered_keeps_its_place_and_yields_its_turn() {
    let mut rig = Rig::failing(2);
    for expected in [Some("a"), Some("b"), None] {
        assert_eq!(rig.next().map(|write| write.node).as_deref(), expected);
        assert!(rig.next().is_none());
        advance(Duration::from_secs(10)).await;
    }
}
