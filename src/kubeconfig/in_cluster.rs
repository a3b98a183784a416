//! The kubeconfig of a pod that has none: its service account, as kubectl uses it.

use std::{env, fs, path::Path};

use serde_json::{Value, json};

pub(super) const ACCOUNT_FOLDER: &str = "/var/run/secrets/kubernetes.io/serviceaccount";
const CONTEXT: &str = "in-cluster";

/// `None` outside a pod, and in one that has no token. Its paths are relative to `ACCOUNT_FOLDER`.
pub(super) fn kubeconfig() -> Option<Value> {
    let variable = |name| env::var(name).ok().filter(|value| !value.is_empty());
    let host = variable("KUBERNETES_SERVICE_HOST")?;
    let port = variable("KUBERNETES_SERVICE_PORT")?;
    let folder = Path::new(ACCOUNT_FOLDER);
    if !folder.join("token").exists() {
        return None;
    }
    let namespace = variable("POD_NAMESPACE")
        .or_else(|| fs::read_to_string(folder.join("namespace")).ok())
        .unwrap_or_default();
    Some(json!({
        "current-context": CONTEXT,
        "clusters": [{"name": CONTEXT, "cluster": {"server": url(&host, &port), "certificate-authority": "ca.crt"}}],
        "users": [{"name": CONTEXT, "user": {"tokenFile": "token"}}],
        "contexts": [{"name": CONTEXT, "context": {"cluster": CONTEXT, "user": CONTEXT, "namespace": namespace.trim()}}],
    }))
}

fn url(host: &str, port: &str) -> String {
    if host.contains(':') {
        format!("https://[{host}]:{port}")
    } else {
        format!("https://{host}:{port}")
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn an_ipv6_address_gets_brackets() {
        assert_eq!(super::url("10.96.0.1", "443"), "https://10.96.0.1:443");
        assert_eq!(super::url("fd00::1", "443"), "https://[fd00::1]:443");
    }
}
