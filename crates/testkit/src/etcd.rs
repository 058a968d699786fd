//! etcd's JSON gateway, in which keys and values are base64, and numbers are strings.

use serde_json::Value;

use crate::api::http;

/// Calls a method of the key-value service at this address, such as `range`.
pub fn call(etcd_url: &str, method: &str, body: &Value) -> Value {
    let url = format!("{etcd_url}/v3/kv/{method}");
    let (status, answer) = http("POST", &url, &body.to_string());
    assert_eq!(status, 200, "{url}: {answer}");
    serde_json::from_str(&answer).expect("etcd answers in JSON")
}
