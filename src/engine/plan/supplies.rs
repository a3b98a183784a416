//! What the ceremony itself will change or bring about, which is the only reason to put off a dry run that failed.

use std::{cell::RefCell, collections::HashMap};

use serde_json::{Value, json};

use super::{holder, place::Item};
use crate::{
    cluster::{Cluster, Listing, Status},
    diff::{Rank, Stage},
    document::{Action, Change},
    engine::groundwork::Groundwork,
    model::{Json, ObjectId, quantity},
    policy, readiness,
};

const ADMISSION: &str = "admissionregistration.k8s.io";
/// Their rules are custom resources, which their webhooks name in a denial.
const POLICY_ENGINES: [&str; 3] = ["gatekeeper.sh", "kyverno.io", "kubewarden.io"];

pub struct Supplies<'a> {
    pub cluster: &'a Cluster,
    pub items: &'a [Item<'a>],
    pub groundwork: &'a [&'a Groundwork],
    pub new_namespaces: Vec<&'a str>,
    pub written: Vec<Supplier<'a>>,
    /// By quota and resource, what the writes that are deferred so far will use.
    pub promised: RefCell<HashMap<(ObjectId, String), i128>>,
}

/// An object that the plan writes.
pub struct Supplier<'a> {
    pub item: &'a Item<'a>,
    /// `None` if its own dry run failed.
    pub change: Option<&'a Change>,
}

/// Why a dry run is put off.
pub struct Cause {
    pub reason: String,
    /// What has to be written, and rolled out, before it is tried again. Empty where the usual order sees to that.
    pub after: Vec<ObjectId>,
}

impl Cause {
    pub fn in_the_usual_order(reason: String) -> Self {
        Self {
            reason,
            after: Vec::new(),
        }
    }

    /// `what` says what the suppliers do about it. `None` without any.
    fn of(suppliers: Vec<&Supplier<'_>>, what: &str) -> Option<Self> {
        let after: Vec<ObjectId> = suppliers.iter().map(|it| it.item.id().clone()).collect();
        let names = match after.as_slice() {
            [] => return None,
            [one] => one.to_string(),
            [first, rest @ ..] => format!("{first} (with {} more)", rest.len()),
        };
        let reason = format!("{names} is written first, and {what}");
        Some(Self { reason, after })
    }
}

impl Supplier<'_> {
    fn is(&self, group: &str, kind: &str) -> bool {
        self.item.id().is(group, kind)
    }

    fn name(&self) -> &str {
        &self.item.id().name
    }

    fn changed_paths(&self) -> impl Iterator<Item = &str> {
        let diff = self.change.into_iter().flat_map(|change| &change.diff);
        diff.map(|field| field.path.as_str())
    }

    /// A new label, such as a chart's version, changes nobody's answer.
    fn changes_more_than_metadata(&self) -> bool {
        self.change.is_none_or(|it| it.action == Action::Create)
            || self.changed_paths().any(|it| !it.starts_with(".metadata"))
    }
}

impl<'a> Supplies<'a> {
    pub fn crd_of(&self, id: &ObjectId) -> Option<&ObjectId> {
        let defines = |crd: &Value| {
            crd.text("/spec/group") == id.group && crd.text("/spec/names/kind") == id.kind
        };
        let mut written = self.written.iter().map(|supplier| supplier.item);
        let crd = written.find(|item| item.id().is_crd() && defines(item.source()));
        crd.map(Item::id)
    }

    /// For an object whose kind is not served yet.
    pub fn cause_of_unserved(&self, item: &Item<'_>) -> Option<Cause> {
        if let Some(crd) = self.crd_of(item.id()) {
            return Some(Cause::in_the_usual_order(format!("{crd} is written first")));
        }
        let brings_it = self.before(item, |it| item.promised_by.contains(it.item.id()));
        Cause::of(brings_it, "is expected to bring this kind").or_else(|| {
            let discovery = self.cluster.discovery().ok()?;
            let mut needed = self.groundwork.iter();
            let first = needed.find(|it| it.resource_for(item.source(), &discovery).is_some())?;
            let reason = format!("release {} brings this kind first", first.release);
            Some(Cause::in_the_usual_order(reason))
        })
    }

    pub fn cause(&self, item: &Item<'_>, status: &Status) -> Option<Cause> {
        if let Some(reason) = self.missing_object(item, status) {
            return Some(Cause::in_the_usual_order(reason));
        }
        self.limits(item, status)
            .or_else(|| self.admission(item, status))
            .or_else(|| {
                let lets_go = |it: &Supplier<'_>| {
                    it.change.is_some() && holder::lets_go(self.cluster, it.item, item, status)
                };
                Cause::of(self.before(item, lets_go), "gives up what this takes")
            })
    }

    /// The written objects that `matches` picks, and that `item` can wait for without breaking an order that was asked for.
    fn before(
        &self,
        item: &Item<'_>,
        matches: impl Fn(&Supplier<'_>) -> bool,
    ) -> Vec<&Supplier<'a>> {
        let latest_wave = match item.rank.wave {
            Rank::GROUNDWORK => 0,
            wave => wave,
        };
        let is_in_time = |it: &&Supplier<'_>| it.item.rank.wave <= latest_wave;
        let others = (self.written.iter()).filter(|it| it.item.id() != item.id());
        others.filter(is_in_time).filter(|it| matches(it)).collect()
    }

    fn missing_object(&self, item: &Item<'_>, status: &Status) -> Option<String> {
        let id = item.id();
        if self.new_namespaces.contains(&&*id.namespace)
            && status.is_absence_of("namespaces", &id.namespace)
        {
            return Some(format!("namespace {} does not exist yet", id.namespace));
        }
        if status.is_invalid() && !status.is_denial() {
            if let Some(crd) = self.crd_of(id) {
                return Some(format!("{crd} changes first"));
            }
            if let Some(first) = self.groundwork.iter().find(|it| it.crd_of(id).is_some()) {
                return Some(format!("release {} changes its CRD first", first.release));
            }
        }
        let needed = |supplier: &&Item<'_>| {
            let (kind, name) = (supplier.id().kind.as_str(), supplier.id().name.as_str());
            let in_reach =
                supplier.id().namespace.is_empty() || supplier.id().namespace == id.namespace;
            let bound = item.source().text("/roleRef/kind") == kind
                && item.source().text("/roleRef/name") == name;
            let missed = match kind {
                "ServiceAccount" => {
                    status.mentions(&format!("serviceaccount \"{name}\" not found"))
                }
                "PriorityClass" => {
                    status.mentions(&format!("no PriorityClass with name {name} was found"))
                }
                "RuntimeClass" => status.mentions(&format!("RuntimeClass \"{name}\" not found")),
                _ => {
                    bound
                        && (status.code == 404 && status.mentions(&format!("\"{name}\" not found"))
                            || status.mentions("not currently held"))
                }
            };
            in_reach && missed && supplier.rank < item.rank
        };
        let mut written = self.written.iter().map(|supplier| supplier.item);
        let supplier = written.find(needed)?;
        Some(format!("{} is written first", supplier.id()))
    }

    /// Quotas, limit ranges, and the other built-in checks that go by another object.
    fn limits(&self, item: &Item<'_>, status: &Status) -> Option<Cause> {
        let lifts_it = |it: &Supplier<'_>| {
            let is_here = it.item.id().namespace == item.id().namespace;
            let is_limited = [" usage per ", " request ratio", "must specify"];
            let applies = if it.is("", "ResourceQuota") {
                is_here && status.names("quota: ", it.name()) && self.reserve(it.item, status)
            } else if it.is("", "LimitRange") {
                is_here
                    && status.code == 403
                    && is_limited.iter().any(|it| status.mentions(it))
                    && !still_forbids(it.item.source(), status)
            } else {
                it.is("storage.k8s.io", "StorageClass")
                    && it.item.source()["allowVolumeExpansion"] == true
                    && item.source().text("/spec/storageClassName") == it.name()
                    && status.mentions("can be resized")
            };
            applies && it.changes_more_than_metadata()
        };
        Cause::of(self.before(item, lifts_it), "changes what is allowed")
    }

    /// Whether the locked quota has room for what is requested, beside what is used and promised. If so, that is promised too.
    fn reserve(&self, quota: &Item<'_>, status: &Status) -> bool {
        let (requested, used) = (status.amounts("requested: "), status.amounts("used: "));
        let mut promised = self.promised.borrow_mut();
        requested.iter().all(|(resource, more)| {
            let total = promised
                .entry((quota.id().clone(), resource.to_string()))
                .or_default();
            *total += more;
            let used = used.get(resource).copied().unwrap_or_default();
            quantity(&quota.source()["spec"]["hard"][resource])
                .is_none_or(|hard| hard >= used + *total)
        })
    }

    fn admission(&self, item: &Item<'_>, status: &Status) -> Option<Cause> {
        let deciders = self.deciders(status);
        let changes_the_answer = |it: &Supplier<'_>| {
            let id = it.item.id();
            if id.is_namespace() && id.name == item.id().namespace {
                return it
                    .changed_paths()
                    .any(|path| is_asked(path, status, &deciders));
            }
            let is_a_rule = POLICY_ENGINES.iter().any(|group| id.group.ends_with(group))
                && status.is_denial()
                && status.names("", &id.name);
            let decides = |decider: &Value| {
                ObjectId::of(decider) == *id || is_parameter(it.item, decider, &deciders)
            };
            (is_a_rule || deciders.iter().any(decides)) && it.changes_more_than_metadata()
        };
        let rules = self.before(item, changes_the_answer);
        Cause::of(rules, "changes what is admitted").or_else(|| {
            let services: Vec<&Item<'_>> = (deciders.iter())
                .filter_map(|decider| self.service_of(decider, status))
                .collect();
            let serves = |it: &Supplier<'_>| {
                let is_behind = |service: &&Item<'_>| is_behind(it.item, service);
                services.iter().any(is_behind) && it.changes_more_than_metadata()
            };
            Cause::of(
                self.before(item, serves),
                "serves the webhook that rejects this now",
            )
        })
    }

    /// The policy and binding, or the webhook's configuration, that `status` names: as locked, or else as they are live.
    fn deciders(&self, status: &Status) -> Vec<Value> {
        let is_named = |object: &Value| match object.text("/kind") {
            "ValidatingAdmissionPolicy" => status.names("AdmissionPolicy '", object.name()),
            "ValidatingAdmissionPolicyBinding" => status.names("binding '", object.name()),
            _ => named_webhook(object, status).is_some(),
        };
        let kinds: &[&str] = if status.mentions("ValidatingAdmissionPolicy '") {
            &[
                "ValidatingAdmissionPolicy",
                "ValidatingAdmissionPolicyBinding",
            ]
        } else if status.mentions(" webhook \"") {
            &[
                "MutatingWebhookConfiguration",
                "ValidatingWebhookConfiguration",
            ]
        } else {
            &[]
        };
        let mut found = Vec::new();
        for kind in kinds {
            let locked = self.items.iter().filter(|it| it.id().is(ADMISSION, kind));
            let locked: Vec<Value> = locked.map(Item::placed).collect();
            // A webhook that the lock removes from its configuration is only in the live one.
            let live = self.list(kind).into_iter();
            found.extend(locked.into_iter().chain(live).filter(is_named));
        }
        found
    }

    /// Empty for a user who may not list them, whose release then has none that could change.
    fn list(&self, kind: &str) -> Vec<Value> {
        let listed = || {
            let discovery = self.cluster.discovery().ok()?;
            let resource = discovery.versions(ADMISSION, kind).first()?;
            self.cluster.list(resource, "", Listing::default()).ok()
        };
        listed().unwrap_or_default()
    }

    fn service_of(&self, configuration: &Value, status: &Status) -> Option<&Item<'a>> {
        let service = named_webhook(configuration, status)?.at("/clientConfig/service");
        let id = ObjectId::new(
            "",
            "Service",
            service.text("/namespace"),
            service.text("/name"),
        );
        self.items.iter().find(|item| *item.id() == id)
    }
}

fn named_webhook<'v>(configuration: &'v Value, status: &Status) -> Option<&'v Value> {
    let mut webhooks = configuration.list("/webhooks").iter();
    webhooks.find(|webhook| status.names("webhook \"", webhook.text("/name")))
}

/// Whether `item` is this Service, or runs the pods that it selects.
fn is_behind(item: &Item<'_>, service: &Item<'_>) -> bool {
    let pod = json!({"metadata": item.source().at("/spec/template/metadata")});
    item.id() == service.id()
        || item.id().namespace == service.id().namespace
            && item.rank.stage == Stage::Workloads
            && readiness::is_proved_by_pods(item.id())
            && policy::selects(service.source().at("/spec/selector"), &pod) == Some(true)
}

fn is_parameter(item: &Item<'_>, binding: &Value, deciders: &[Value]) -> bool {
    let reference = binding.at("/spec/paramRef");
    let is_of_the_kind = |policy: &Value| policy.text("/spec/paramKind/kind") == item.id().kind;
    let is_in_reach =
        reference["namespace"].is_null() || reference["namespace"] == *item.id().namespace;
    let is_picked = reference["name"] == *item.id().name
        || policy::selects(&reference["selector"], item.source()) == Some(true);
    is_picked && is_in_reach && deciders.iter().any(is_of_the_kind)
}

/// Whether the label or annotation of a namespace at `path` bears on this denial.
fn is_asked(path: &str, status: &Status, deciders: &[Value]) -> bool {
    let maps = [".metadata.labels.", ".metadata.annotations."];
    let Some(key) = maps.iter().find_map(|map| path.strip_prefix(map)) else {
        return false;
    };
    let rules = |it: &Value| format!("{}{}", it["spec"], it["webhooks"]);
    status.mentions("violates PodSecurity") && key.starts_with("pod-security.")
        || deciders.iter().any(|it| rules(it).contains(key))
}

/// Whether the locked LimitRange too is broken by a "maximum cpu usage per Pod is 1, but limit is 2" in `status`.
fn still_forbids(range: &Value, status: &Status) -> bool {
    status.words().windows(11).any(|words| {
        let [
            bound,
            resource,
            "usage",
            "per",
            kind,
            "is",
            _,
            "but",
            _,
            "is",
            asked,
        ] = words
        else {
            return false;
        };
        let asked = quantity(&(*asked).into());
        let mut limits = range
            .list("/spec/limits")
            .iter()
            .filter(|it| it["type"] == *kind);
        limits.any(|limit| match *bound {
            "maximum" => quantity(&limit["max"][resource]).is_some_and(|most| asked > Some(most)),
            _ => quantity(&limit["min"][resource]).is_some_and(|least| asked < Some(least)),
        })
    })
}
