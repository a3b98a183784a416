//! Fields that the release sets and then leaves to others: those of the policy's `ignore`, and the built-in exceptions.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{
    compare::removed_paths,
    delegate::REPLICAS,
    fields::{FieldSet, managers},
    mask::masked,
    path::FieldPath,
    pattern::{rest_below, with_parts_of},
    yielded::Yielded,
};
use crate::{
    document::{SharedField, policy::Ignore},
    model::{Digest, Json, ObjectId},
};

/// By group and kind: the field, and the manager of the controller that edits it.
const EXCEPTIONS: [(&str, &str, &str, &str); 4] = [
    // AKS keeps webhooks away from its own namespaces.
    (
        WEBHOOKS,
        "MutatingWebhookConfiguration",
        "/webhooks/*/namespaceSelector",
        "admissionsenforcer",
    ),
    (
        WEBHOOKS,
        "ValidatingWebhookConfiguration",
        "/webhooks/*/namespaceSelector",
        "admissionsenforcer",
    ),
    // istiod turns Ignore into Fail once its webhook answers.
    (
        WEBHOOKS,
        "ValidatingWebhookConfiguration",
        "/webhooks/*/failurePolicy",
        "pilot-discovery",
    ),
    // Argo Rollouts points a Service at one revision. The selector is one field, so that takes all of it.
    (
        "",
        "Service",
        "/spec/selector/rollouts-pod-template-hash",
        "rollouts-controller",
    ),
];
const WEBHOOKS: &str = "admissionregistration.k8s.io";

/// Scaling to zero records no manager at all, whoever does it. So this stands for "nobody" on `replicas: 0`, and only
/// an object that a ScaledObject may scale to zero allows it.
const SCALED_TO_ZERO: &str = "keda";
/// Stands for every manager that writes through the `scale` subresource.
const SCALER: &str = "(scale)";

/// The rules for one object.
#[derive(Debug, Clone, Default)]
pub struct Sharing(Vec<Ignore>);

/// A field of the live object, and who owns it.
struct Owned {
    path: FieldPath,
    is_ours: bool,
    others: Vec<String>,
}

/// By path. `replicas` is there even if nobody owns it.
fn ownership(live: &Value, ours: &str) -> BTreeMap<String, Owned> {
    let mut fields = BTreeMap::new();
    let unowned = |path: FieldPath| Owned {
        path,
        is_ours: false,
        others: Vec::new(),
    };
    for entry in managers(live) {
        for path in FieldSet::of([entry]).claims() {
            let field = fields.entry(path.to_string()).or_insert(unowned(path));
            match entry.text("/manager") {
                name if name == ours => field.is_ours = true,
                _ if entry["subresource"] == "scale" => field.others.push(SCALER.into()),
                name => field.others.push(name.into()),
            }
        }
    }
    let replicas = FieldPath::of(&REPLICAS);
    if replicas.find(live) == Some(&json!(0)) {
        fields.entry(replicas.to_string()).or_insert(Owned {
            others: vec![SCALED_TO_ZERO.into()],
            ..unowned(replicas)
        });
    }
    fields
}

fn short_digest(value: &Value) -> String {
    let digest = Digest::of_json(value).to_string();
    digest.chars().skip("sha256:".len()).take(16).collect()
}

impl SharedField {
    fn allows(&self, others: &[String]) -> bool {
        let is_allowed = |other: &String| other == SCALER || self.managers.contains(other);
        self.managers.is_empty() || others.iter().any(is_allowed)
    }

    /// The digest of what in `value` is not left to others.
    fn digest_of_the_rest(&self, value: &Value) -> String {
        short_digest(&with_parts_of(value, &self.parts, &Value::Null))
    }

    /// The digest of what in `value` is left to others.
    fn digest_of_the_parts(&self, value: &Value) -> String {
        if self.parts.is_empty() {
            return short_digest(value);
        }
        let each = |part: &String| with_parts_of(value, std::slice::from_ref(part), &Value::Null);
        let removed = |part| json!(super::compare::diff(value, &each(part)));
        short_digest(&self.parts.iter().map(removed).collect())
    }
}

impl Sharing {
    /// `ignored` are the policy's rules that are for this object. `may_idle`: KEDA may scale it to zero.
    pub fn new(id: &ObjectId, mut ignored: Vec<Ignore>, may_idle: bool) -> Self {
        let rule = |path: &str, manager: &str| Ignore {
            object: None,
            paths: vec![path.into()],
            managers: vec![manager.into()],
        };
        for (group, kind, path, manager) in EXCEPTIONS {
            ignored.extend(id.is(group, kind).then(|| rule(path, manager)));
        }
        ignored.extend(may_idle.then(|| rule("/spec/replicas", SCALED_TO_ZERO)));
        Self(ignored)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether `manager` may set `path`, which the manifest need not have.
    pub fn allows(&self, path: &FieldPath, manager: &str, live: &Value) -> bool {
        let rules = self.rules_for(path, live);
        (rules.iter()).any(|field| field.parts.is_empty() && field.allows(&[manager.into()]))
    }

    /// At most two: one for the whole field, and one for parts of it, where the server keeps it as one value.
    fn rules_for(&self, path: &FieldPath, manifest: &Value) -> Vec<SharedField> {
        let mut found: Vec<SharedField> = Vec::new();
        for rule in &self.0 {
            let everything = rule.paths.is_empty().then(String::new);
            let rests = (rule.paths.iter()).filter_map(|it| rest_below(it, path, manifest));
            for rest in rests.chain(everything) {
                let parts = Vec::from_iter(Some(rest).filter(|rest| !rest.is_empty()));
                let is_alike =
                    |field: &&mut SharedField| field.parts.is_empty() == parts.is_empty();
                match found.iter_mut().find(is_alike) {
                    Some(field) => {
                        field.parts.extend(parts);
                        if field.managers.is_empty() || rule.managers.is_empty() {
                            field.managers.clear();
                        } else {
                            field.managers.extend(rule.managers.iter().cloned());
                        }
                    }
                    None => found.push(SharedField {
                        path: path.to_string(),
                        parts,
                        managers: rule.managers.clone(),
                        locked: None,
                        live: None,
                    }),
                }
            }
        }
        found
    }

    /// Each field that `manifest` sets and a rule covers.
    fn covered(&self, manifest: &Value, live: &Value, ours: &str) -> Vec<(Owned, SharedField)> {
        if self.is_empty() {
            return Vec::new();
        }
        let mut fields = ownership(live, ours);
        for path in removed_paths(manifest, live) {
            let (is_ours, others) = (false, Vec::new());
            if path.find(live).is_none() {
                let removed = Owned {
                    path,
                    is_ours,
                    others,
                };
                fields.entry(removed.path.to_string()).or_insert(removed);
            }
        }
        // No digest may cover a Secret's values.
        let (is_secret, public) = (ObjectId::of(live).is_secret(), masked(live));
        let mut covered = Vec::new();
        for Owned {
            path,
            is_ours,
            others,
        } in fields.into_values()
        {
            let Some(locked) = path.find(manifest) else {
                continue;
            };
            for mut field in self.rules_for(&path, manifest) {
                let is_watched = !field.managers.is_empty() || !field.parts.is_empty();
                if is_watched && !is_ours && others.is_empty() {
                    continue;
                }
                field.locked = (!is_secret).then(|| field.digest_of_the_parts(locked));
                let value = path.find(&public).unwrap_or(&Value::Null);
                field.live = is_watched.then(|| field.digest_of_the_rest(value));
                let (path, others) = (path.clone(), others.clone());
                let owned = Owned {
                    path,
                    is_ours,
                    others,
                };
                covered.push((owned, field));
            }
        }
        covered
    }

    /// What the inventory keeps, so that drift can be told without the lock.
    pub fn fields(&self, manifest: &Value, live: &Value, ours: &str) -> Vec<SharedField> {
        let covered = self.covered(manifest, live, ours);
        covered.into_iter().map(|(_, field)| field).collect()
    }

    /// Adds the fields whose live value is to stay. Where `is_unchanged` says that the manifests have changed one, the
    /// new value is sent, and so conflicts with the other's.
    pub fn yield_to_others(
        &self,
        yielded: &mut Yielded,
        manifest: &Value,
        live: &Value,
        ours: &str,
        is_unchanged: impl Fn(&FieldPath, &SharedField) -> bool,
    ) {
        for (owned, field) in self.covered(manifest, live, ours) {
            let (locked, now) = (owned.path.find(manifest), owned.path.find(live));
            // A forced write of the rest of a field has made the other's part ours too.
            let is_inherited = owned.is_ours && !field.parts.is_empty();
            let is_allowed = field.allows(&owned.others) || is_inherited;
            if locked == now || !is_allowed || yielded.has(&owned.path) {
                continue;
            }
            if !is_unchanged(&owned.path, &field) {
                continue;
            }
            let wanted = match (locked, now) {
                (Some(locked), Some(now)) if !field.parts.is_empty() => {
                    Some(with_parts_of(locked, &field.parts, now))
                }
                _ => now.cloned(),
            };
            match wanted {
                Some(value) if owned.is_ours || Some(&value) != now => {
                    yielded.kept.push((owned.path, value));
                }
                // We set a zero value, which the server does not write back.
                None if owned.is_ours || !field.parts.is_empty() => {}
                _ => yielded.omitted.push(owned.path),
            }
        }
    }

    /// The fields in which a write would undo another's part with no conflict, since an earlier write has made the
    /// whole field the release's. `earlier` is the manifest of that write.
    pub fn overridden(
        &self,
        manifest: &Value,
        earlier: &Value,
        live: &Value,
        ours: &str,
        yielded: &Yielded,
    ) -> Vec<FieldPath> {
        let mut paths = Vec::new();
        for (owned, field) in self.covered(manifest, live, ours) {
            let differs_from_live = |object: &Value| {
                let values = owned.path.find(object).zip(owned.path.find(live));
                values.is_some_and(|(locked, now)| {
                    with_parts_of(locked, &field.parts, now) != *locked
                })
            };
            if owned.is_ours
                && !yielded.has(&owned.path)
                && differs_from_live(earlier)
                && differs_from_live(manifest)
            {
                paths.push(owned.path);
            }
        }
        paths
    }
}

/// Whether every shared field is as it was left, or has been changed only by those who may.
pub fn are_in_order(shared: &[SharedField], live: &Value, ours: &str) -> bool {
    let is_free = |field: &SharedField| field.live.is_none();
    if shared.iter().all(is_free) {
        return true;
    }
    let (fields, public) = (ownership(live, ours), masked(live));
    let is_in_order = |field: &SharedField| {
        let Some(owned) = fields.get(&field.path) else {
            return is_free(field);
        };
        let value = owned.path.find(&public).unwrap_or(&Value::Null);
        let is_as_left = field.live == Some(field.digest_of_the_rest(value));
        match (owned.is_ours, field.parts.is_empty()) {
            _ if is_free(field) => true,
            (true, _) => is_as_left,
            (false, true) => field.allows(&owned.others),
            (false, false) => is_as_left && field.allows(&owned.others),
        }
    };
    // One of a field's two rules is enough.
    shared
        .chunk_by(|a, b| a.path == b.path)
        .all(|rules| rules.iter().any(is_in_order))
}
