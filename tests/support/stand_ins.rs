//! Playing the controllers that a bare control plane lacks.

use serde_json::{Value, json};

use super::{Lab, crd, wait_until};

/// Writes an object's status, once the object is there.
pub fn report(lab: &Lab, object: &str, status: Value) {
    let patch = format!(
        "patch {object} --subresource status --type merge -p '{}'",
        json!({"status": status})
    );
    wait_until(&format!("{object} takes a status"), || {
        lab.try_kubectl(&patch).code == Some(0)
    });
}

pub fn crd_with_status(group: &str) -> String {
    let status =
        "properties: {status: {type: object, x-kubernetes-preserve-unknown-fields: true}, spec:";
    crd(group, &["size"]).replace("properties: {spec:", status) + "    subresources: {status: {}}\n"
}

pub enum PodState {
    Ready,
    Crashing,
}

/// Reports on the pods labelled `app`, whose one container is `main`, once there are `count` of them.
pub fn play_kubelet(lab: &Lab, app: &str, count: usize, state: PodState, restarts: u32) {
    let pods = || lab.kubectl(&format!("get pods -l app={app} -o name"));
    wait_until(&format!("{app} has {count} pod(s)"), || {
        pods().lines().count() == count
    });
    let (ready, state) = match state {
        PodState::Ready => (
            true,
            json!({"running": {"startedAt": "2020-01-01T00:00:00Z"}}),
        ),
        PodState::Crashing => (false, json!({"waiting": {"reason": "CrashLoopBackOff"}})),
    };
    let status = json!({
        "phase": "Running",
        "conditions": [{"type": "Ready", "status": if ready { "True" } else { "False" }}],
        "containerStatuses": [{
            "name": "main", "image": "app", "imageID": format!("app@sha256:{}", "1".repeat(64)),
            "ready": ready, "restartCount": restarts, "state": state,
        }],
    });
    for pod in pods().lines() {
        report(lab, pod, status.clone());
    }
}
