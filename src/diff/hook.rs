//! Helm's hook annotations, which say when an object is written and whether it is deleted afterwards.

use serde_json::Value;

use super::order::ORDER_ANNOTATION;
use crate::{
    document::Occasion,
    manifest::HOOK_EVENTS as EVENTS,
    model::{Code, Error, Json, ObjectId, Result},
};

const WEIGHT: &str = "helm.sh/hook-weight";
const DELETE_POLICY: &str = "helm.sh/hook-delete-policy";

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Timing {
    Before,
    After,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Hook {
    install: Option<Timing>,
    upgrade: Option<Timing>,
    rollback: Option<Timing>,
    delete: Option<Timing>,
    pub weight: i32,
    /// Helm would delete it once it has succeeded.
    pub temporary: bool,
    /// Helm would delete it if it fails.
    pub deleted_on_failure: bool,
}

/// Whether it is a hook that runs to an end, once for each lock.
pub fn is_hook_run(object: &Value) -> bool {
    let id = ObjectId::of(object);
    (id.is_job() || id.is("", "Pod")) && object.annotation(EVENTS).is_some()
}

fn words<'a>(object: &'a Value, annotation: &str) -> impl Iterator<Item = String> + 'a {
    object
        .annotation(annotation)
        .unwrap_or_default()
        .split(',')
        .map(|word| word.trim().to_lowercase())
}

impl Hook {
    /// `None` for an ordinary object.
    pub fn of(object: &Value) -> Result<Option<Self>> {
        if object.annotation(EVENTS).is_none() {
            return Ok(None);
        }
        let refuse = |why: String, hint: &str| {
            Err(Error::input(
                Code::HelmHook,
                format!("{} is a Helm hook {why}", ObjectId::of(object)),
            )
            .hint(hint))
        };
        let has_policy = |name: &str| words(object, DELETE_POLICY).any(|policy| policy == name);
        let mut hook = Self {
            temporary: has_policy("hook-succeeded"),
            deleted_on_failure: has_policy("hook-failed"),
            ..Self::default()
        };
        for event in words(object, EVENTS) {
            let (slot, timing) = match event.as_str() {
                "pre-install" => (&mut hook.install, Timing::Before),
                "post-install" => (&mut hook.install, Timing::After),
                "pre-upgrade" => (&mut hook.upgrade, Timing::Before),
                "post-upgrade" => (&mut hook.upgrade, Timing::After),
                "test" | "test-success" | "test-failure" => continue,
                "pre-rollback" => (&mut hook.rollback, Timing::Before),
                "post-rollback" => (&mut hook.rollback, Timing::After),
                "pre-delete" => (&mut hook.delete, Timing::Before),
                "post-delete" => (&mut hook.delete, Timing::After),
                _ => {
                    return refuse(
                        format!("for the unknown event {event:?}"),
                        "use pre- or post- with install, upgrade, rollback or delete, or remove helm.sh/hook",
                    );
                }
            };
            if slot.is_some_and(|other| other != timing) && is_hook_run(object) {
                return refuse(
                    "that would run twice in one deploy".into(),
                    "make it two hooks, with a name each",
                );
            }
            *slot = Some(slot.map_or(timing, |other| other.min(timing)));
        }
        if hook.is_only_a_test() {
            return Ok(Some(hook));
        }
        if object.annotation(ORDER_ANNOTATION).is_some() {
            return refuse(
                format!("and has {ORDER_ANNOTATION} too"),
                "order it by one of the two",
            );
        }
        let weight = object
            .annotation(WEIGHT)
            .map(str::trim)
            .filter(|weight| !weight.is_empty())
            .unwrap_or("0");
        match weight.parse() {
            Ok(weight) => Ok(Some(Self { weight, ..hook })),
            Err(_) => refuse(
                format!("whose weight {weight:?} is not a whole number"),
                "write it like \"-5\"",
            ),
        }
    }

    pub fn is_only_a_test(&self) -> bool {
        [self.install, self.upgrade, self.rollback, self.delete] == [None; 4]
    }

    /// `None` when it does not fire. On a repeat, this only orders the hooks that the lock has already written.
    pub fn timing(&self, occasion: Occasion) -> Option<Timing> {
        match occasion {
            Occasion::Install => self.install,
            Occasion::Upgrade => self.upgrade,
            Occasion::Repeat => self.upgrade.or(self.install).or(self.rollback),
            Occasion::Rollback => self.rollback,
            Occasion::Delete => self.delete,
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn hook(kind: &str, events: &str, weight: &str) -> Result<Option<Hook>> {
        let metadata = json!({"name": "x", "annotations": {EVENTS: events, WEIGHT: weight}});
        Hook::of(&json!({"apiVersion": "v1", "kind": kind, "metadata": metadata}))
    }

    #[test]
    fn each_occasion_has_its_own_timing() {
        let migration = hook("Pod", "post-install, Pre-Upgrade,test", "-5")
            .unwrap()
            .unwrap();
        let timings = [Occasion::Install, Occasion::Upgrade, Occasion::Rollback]
            .map(|now| migration.timing(now));
        assert_eq!(
            (timings, migration.weight),
            ([Some(Timing::After), Some(Timing::Before), None], -5)
        );
        let account = hook("ServiceAccount", "post-install,pre-install", "")
            .unwrap()
            .unwrap();
        assert_eq!(account.timing(Occasion::Install), Some(Timing::Before));
        assert!(
            hook("Pod", "test-success", "x")
                .unwrap()
                .unwrap()
                .is_only_a_test()
        );
    }

    #[test]
    fn what_cannot_be_honoured_is_refused_by_name() {
        for (events, weight, cause) in [
            ("crd-install", "", "unknown event"),
            ("", "", "unknown event"),
            ("pre-upgrade,post-upgrade", "", "twice"),
            ("pre-upgrade", "first", "whole number"),
        ] {
            assert!(
                hook("Pod", events, weight)
                    .unwrap_err()
                    .message
                    .contains(cause),
                "{events}"
            );
        }
    }
}
