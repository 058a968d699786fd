//! Which proxy to go through, by the rules of Go's `httpproxy`, which kubectl follows.
//!
//! kube and hyper-util each have rules of their own, and both proxy loopback.

use std::{env, net::IpAddr};

use http::Uri;
use ipnet::IpNet;

use super::options::ConnectError;

/// `configured` is the kubeconfig's `proxy-url`, to which no exception applies.
pub(super) fn for_server(
    server: &Uri,
    configured: Option<&str>,
) -> Result<Option<Uri>, ConnectError> {
    let variable = |name: &str| {
        let values = [name.to_uppercase(), name.to_owned()].map(env::var);
        values.into_iter().flatten().find(|value| !value.is_empty())
    };
    let name = format!("{}_proxy", server.scheme_str().unwrap_or_default());
    let (source, proxy) = match (configured, variable(&name)) {
        (Some(proxy), _) => ("the kubeconfig's proxy-url".into(), proxy.to_owned()),
        (None, Some(proxy)) if !is_exempt(server, &variable("no_proxy").unwrap_or_default()) => {
            (name.to_uppercase(), proxy)
        }
        _ => return Ok(None),
    };
    let scheme = if proxy.contains("://") { "" } else { "http://" };
    let url = format!("{scheme}{proxy}").parse::<Uri>().ok();
    let url = url.filter(|url| {
        matches!(
            url.scheme_str(),
            Some("http" | "https" | "socks5" | "socks5h")
        )
    });
    // The text may hold a password.
    let problem = format!("{source} is not an http, https or socks5 URL; correct it, or unset it");
    url.map(Some).ok_or(ConnectError::Unusable(problem))
}

fn is_exempt(server: &Uri, no_proxy: &str) -> bool {
    let host = server.host().unwrap_or_default().to_lowercase();
    let host = host.trim_matches(['[', ']']);
    let address = host.parse::<IpAddr>().ok();
    let default_port = if server.scheme_str() == Some("http") {
        80
    } else {
        443
    };
    let port = server.port_u16().unwrap_or(default_port).to_string();
    let matches = |entry: &str| {
        if let Ok(network) = entry.parse::<IpNet>() {
            return address.is_some_and(|address| network.contains(&address));
        }
        let (name, only_port) = match entry.rsplit_once(':') {
            Some(parts) if entry.parse::<IpAddr>().is_err() => parts,
            _ => (entry, ""),
        };
        let name = name.trim_matches(['[', ']']);
        let names_the_host = match (address, name.trim_start_matches('*')) {
            (Some(address), _) => name.parse() == Ok(address),
            (None, "") => false,
            (None, suffix) if suffix.starts_with('.') => host.ends_with(suffix),
            (None, _) => host == name || host.ends_with(&format!(".{name}")),
        };
        entry == "*" || names_the_host && (only_port.is_empty() || only_port == port)
    };
    host == "localhost"
        || address.is_some_and(|address| address.is_loopback())
        || no_proxy
            .to_lowercase()
            .split(',')
            .map(str::trim)
            .any(matches)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn addresses_are_exempt_by_network_and_by_port() {
        for (server, no_proxy, exempt) in [
            ("https://[::1]:6443", "", true),
            ("https://[fd00::7]:6443", "fd00::/8", true),
            ("https://[fd00::7]:6443", "fd00::7", true),
            ("https://[fd00::7]:6443", "[fd00::7]:6443", true),
            ("https://[fd00::7]:6443", "[fd00::7]:443", false),
            ("https://192.0.2.7", "192.0.2.7:443", true),
            ("http://192.0.2.7", "192.0.2.7:443", false),
            ("https://192.0.2.7", ".2.7,192.0.3.0/24", false),
        ] {
            let server = Uri::from_static(server);
            assert_eq!(is_exempt(&server, no_proxy), exempt, "{server} {no_proxy}");
        }
    }
}
