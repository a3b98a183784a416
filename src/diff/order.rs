//! In which order objects are written and deleted, and how they are split into batches.

use serde_json::Value;

use crate::model::{Code, Error, Json, ObjectId, Result};

pub const ORDER_ANNOTATION: &str = "kubectl-ceremony/order";

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    /// Namespaces and CRDs.
    Containers,
    /// What passes its dry run and may yet be too large to store, so that little is written before it fails.
    Oversized,
    /// Accounts, roles, configuration and whatever else a pod may need.
    Foundations,
    Bindings,
    /// Workloads and custom resources.
    Workloads,
    /// What can block other writes while its own pods are not up.
    Interceptors,
    /// What the server rejects until the rest of its wave is there.
    Postponed,
}

impl Stage {
    pub fn of(id: &ObjectId) -> Self {
        match (id.group.as_str(), id.kind.as_str()) {
            _ if id.is_container() => Self::Containers,
            ("admissionregistration.k8s.io" | "apiregistration.k8s.io", _) => Self::Interceptors,
            ("rbac.authorization.k8s.io", "RoleBinding" | "ClusterRoleBinding") => Self::Bindings,
            ("", "Pod" | "ReplicationController") | ("networking.k8s.io", "Ingress") => {
                Self::Workloads
            }
            ("" | "policy" | "rbac.authorization.k8s.io" | "networking.k8s.io", _) => {
                Self::Foundations
            }
            ("storage.k8s.io" | "scheduling.k8s.io" | "node.k8s.io", _) => Self::Foundations,
            _ => Self::Workloads,
        }
    }
}

/// Objects are written by wave, then by stage. A wave is rolled out before the next begins.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rank {
    pub wave: i64,
    pub stage: Stage,
}

impl Rank {
    /// Where a lock has Helm hooks, its namespaces and CRDs come before them.
    pub const BEFORE_HOOKS: i64 = i64::MIN;
    /// The first wave of the hooks that precede a release's objects.
    pub const PRE_HOOKS: i64 = -(1 << 48);
    /// Unordered configuration comes before every numbered wave, since an early Job needs it too.
    pub const GROUNDWORK: i64 = -(1 << 40);
    pub const POST_HOOKS: i64 = 1 << 40;

    pub fn is_wave_of_hooks(wave: i64) -> bool {
        (Self::PRE_HOOKS..Self::GROUNDWORK).contains(&wave) || wave >= Self::POST_HOOKS
    }

    pub fn of(object: &Value) -> Result<Self> {
        let id = ObjectId::of(object);
        let mut stage = Stage::of(&id);
        // The token controller deletes a token whose account does not exist yet.
        if id.is_secret() && object["type"] == "kubernetes.io/service-account-token" {
            stage = Stage::Bindings;
        }
        if stage != Stage::Containers && is_oversized(object) {
            stage = Stage::Oversized;
        }
        let wave = match object.annotation(ORDER_ANNOTATION) {
            Some(order) => order.trim().parse::<i32>().map(i64::from).map_err(|_| {
                Error::input(
                    Code::BadManifest,
                    format!("{id}: {ORDER_ANNOTATION} is {order:?}, not a whole number"),
                )
                .hint("write it as a quoted number, such as \"-1\"; lower numbers go first")
            })?,
            None if stage < Stage::Workloads => Self::GROUNDWORK,
            None => 0,
        };
        Ok(Self { wave, stage })
    }
}

/// etcd takes 1.5 MiB by default, and a dry run never reaches it. The built-in kinds that can grow have lower limits.
pub fn is_oversized(object: &Value) -> bool {
    const BYTES: usize = 1_500_000;
    object.text("/apiVersion").contains('.') && object.to_string().len() > BYTES
}

/// Deletion runs in ascending order of this: stages in reverse, with custom resources ahead of the workloads
/// that may have to run their finalizers.
pub fn retirement_rank(id: &ObjectId) -> u8 {
    match Stage::of(id) {
        // It would come back for as long as its namespace is there.
        _ if id.is_in_every_namespace() => 6,
        // Helm can take the release back for as long as these are there.
        _ if id.is_helm_record() => 7,
        Stage::Interceptors | Stage::Postponed => 0,
        Stage::Workloads if id.group.contains('.') => 1,
        Stage::Workloads => 2,
        Stage::Bindings => 3,
        Stage::Foundations | Stage::Oversized => 4,
        Stage::Containers => 5,
    }
}

/// Splits items into at most `count` batches of about equal cost.
pub fn balance<T>(mut items: Vec<(u64, T)>, count: usize) -> Vec<Vec<T>> {
    items.sort_by_key(|(cost, _)| std::cmp::Reverse(*cost));
    let mut batches: Vec<(u64, Vec<T>)> = (0..count.clamp(1, items.len().max(1)))
        .map(|_| (0, Vec::new()))
        .collect();
    for (cost, item) in items {
        if let Some((load, batch)) = batches.iter_mut().min_by_key(|(load, _)| *load) {
            *load += cost.max(1);
            batch.push(item);
        }
    }
    batches
        .into_iter()
        .map(|(_, batch)| batch)
        .filter(|batch| !batch.is_empty())
        .collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn rank(api_version: &str, kind: &str, order: Option<&str>) -> Result<Rank> {
        Rank::of(
            &json!({"apiVersion": api_version, "kind": kind, "metadata": {"annotations": {ORDER_ANNOTATION: order}}}),
        )
    }

    #[test]
    fn an_early_job_comes_after_its_configuration_and_before_the_workloads() {
        let ranks = [
            rank("v1", "Namespace", None),
            rank("v1", "ConfigMap", None),
            rank("rbac.authorization.k8s.io/v1", "RoleBinding", None),
            rank("batch/v1", "Job", Some("-1")),
            rank("apps/v1", "Deployment", None),
            rank(
                "admissionregistration.k8s.io/v1",
                "ValidatingWebhookConfiguration",
                None,
            ),
            rank("batch/v1", "Job", Some("1")),
        ];
        assert!(ranks.map(Result::unwrap).is_sorted_by(|a, b| a < b));
        assert!(rank("batch/v1", "Job", Some("first")).is_err());
    }

    #[test]
    fn batches_carry_about_the_same_cost() {
        let batches = balance([9, 1, 1, 4, 4, 1].map(|cost| (cost, cost)).to_vec(), 2);
        assert_eq!(
            batches
                .iter()
                .map(|batch| batch.iter().sum::<u64>())
                .collect::<Vec<_>>(),
            [10, 10]
        );
    }
}
