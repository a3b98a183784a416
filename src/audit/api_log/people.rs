//! Telling people's writes from controllers'.

use super::event::Write;

const CONTROL_PLANE: [&str; 4] = [
    "system:apiserver",
    "system:kube-controller-manager",
    "system:kube-scheduler",
    "system:cloud-controller-manager",
];
/// A service account that runs one of these is a pipeline, or somebody with its token.
const HAND_TOOLS: [&str; 4] = ["kubectl", "oc/", "helm/", "curl/"];

/// Not every `system:` name will do: `system:admin` is a person on k3s and OpenShift.
pub fn is_controllers(write: &Write, declared: &[String]) -> bool {
    let agent = write
        .agent
        .as_deref()
        .unwrap_or_default()
        .to_ascii_lowercase();
    let by_hand = HAND_TOOLS.iter().any(|tool| agent.starts_with(tool));
    let is_controller = |user: &String| {
        declared.contains(user)
            || CONTROL_PLANE.contains(&user.as_str())
            || user.starts_with("system:node:")
            || user.starts_with("system:serviceaccount:") && !by_hand
    };
    is_controller(&write.user) && write.impersonator.iter().all(is_controller)
}
