//! Which kinds the server serves, and under which names.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use serde_json::Value;

use super::{
    Address, Resource,
    api::{Api, json, request},
    side_by_side,
};
use crate::{
    document::ServedKind,
    kubectl::Method,
    model::{Code, Error, Json, ObjectId, ObjectRef, Result, split_api_version},
};

const AGGREGATED: &str = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList,\
                          application/json;g=apidiscovery.k8s.io;v=v2beta1;as=APIGroupDiscoveryList,application/json";

#[derive(Debug, Default)]
pub struct Discovery {
    /// The preferred version of each kind, in the server's order of priority.
    preferred: Vec<Arc<Resource>>,
    versions: HashMap<(String, String), Vec<Arc<Resource>>>,
    /// Groups whose APIService does not answer. Their kinds are unknown, not absent.
    pub unavailable: Vec<String>,
}

impl Discovery {
    pub(super) fn fetch(api: &Api, concurrency: usize) -> Result<Self> {
        let mut discovery = Self::default();
        let fetch = |_, path: &&str| {
            json(&api.call(&crate::kubectl::Request {
                accept: AGGREGATED,
                ..request(Method::Get, path, None)
            })?)
        };
        for root in side_by_side(&["/api", "/apis"], concurrency, fetch) {
            let root = root?;
            if root["kind"] != "APIGroupDiscoveryList" {
                return Err(Error::refused(
                    Code::ServerTooOld,
                    "the server does not offer aggregated discovery",
                )
                .hint("kubectl ceremony needs Kubernetes 1.27 or later"));
            }
            for group in root.list("/items") {
                group
                    .list("/versions")
                    .iter()
                    .for_each(|version| discovery.add(group.name(), version));
            }
        }
        Ok(discovery)
    }

    fn add(&mut self, group: &str, version: &Value) {
        if version["freshness"] == "Stale" && !self.unavailable.iter().any(|known| known == group) {
            self.unavailable.push(group.into());
        }
        for entry in version.list("/resources") {
            let has = |name: &str| {
                entry
                    .list("/subresources")
                    .iter()
                    .any(|sub| sub["subresource"] == name)
            };
            let can = |verb: &str| entry.list("/verbs").iter().any(|known| known == verb);
            let aliases = entry
                .list("/shortNames")
                .iter()
                .chain([&entry["singularResource"]]);
            let resource = Arc::new(Resource {
                group: group.into(),
                version: version.text("/version").into(),
                kind: entry.text("/responseKind/kind").into(),
                plural: entry.text("/resource").into(),
                aliases: aliases.filter_map(Value::as_str).map(Into::into).collect(),
                namespaced: entry["scope"] == "Namespaced",
                has_status: has("status"),
                has_scale: has("scale"),
                collectable: can("list") && can("delete"),
                is_guessed: false,
            });
            let versions = self
                .versions
                .entry((group.into(), resource.kind.clone()))
                .or_default();
            if versions
                .first()
                .is_none_or(|first| first.version == resource.version)
            {
                self.preferred.push(resource.clone());
            }
            // Of two resources with one kind, kubectl takes the last.
            versions.retain(|other| other.version != resource.version);
            versions.push(resource);
        }
    }

    /// The versions at which a kind is served, the preferred one first.
    pub fn versions(&self, group: &str, kind: &str) -> &[Arc<Resource>] {
        self.versions
            .get(&(group.into(), kind.into()))
            .map_or(&[], Vec::as_slice)
    }

    pub fn exact(&self, api_version: &str, kind: &str) -> Option<&Arc<Resource>> {
        let (group, version) = split_api_version(api_version);
        self.versions(group, kind)
            .iter()
            .find(|resource| resource.version == version)
    }

    /// At `api_version` if that is still served, and else at the preferred version.
    pub fn address(&self, id: &ObjectId, api_version: &str) -> Result<Address> {
        let resource = self
            .exact(api_version, &id.kind)
            .or(self.versions(&id.group, &id.kind).first());
        let resource = resource.ok_or_else(|| self.unknown(&id.group, &id.kind).about(id))?;
        Ok(Address {
            id: id.clone(),
            resource: resource.clone(),
        })
    }

    pub fn unknown(&self, group: &str, kind: &str) -> Error {
        if self.unavailable.iter().any(|down| down == group) {
            return Error::refused(
                Code::ApiUnavailable,
                format!("the APIService of {group} does not answer"),
            )
            .hint("mend it first: `kubectl get apiservices` shows which is not available");
        }
        let served: Vec<String> = self
            .versions(group, kind)
            .iter()
            .map(|resource| resource.api_version())
            .collect();
        if served.is_empty() {
            let message = format!("the cluster serves no kind {kind} in group {group:?}");
            let hint = match self.resolve(kind) {
                Some(like) => format!(
                    "if you mean kind {} of apiVersion {}, write that; or else install its CRD first",
                    like.kind,
                    like.api_version()
                ),
                None => "install its CRD first, or add the CRD to the manifests".into(),
            };
            return Error::refused(Code::UnknownKind, message).hint(hint);
        }
        Error::refused(
            Code::UnknownKind,
            format!("the cluster serves {kind} only as {}", served.join(", ")),
        )
        .hint("change the manifest's apiVersion")
    }

    /// The kind that one of kubectl's spellings means: `cm`, `deployments.apps`, `Service`.
    pub fn resolve(&self, spelling: &str) -> Option<&Arc<Resource>> {
        self.preferred
            .iter()
            .find(|resource| resource.answers_to(spelling))
    }

    /// Whether `reference` names `id`. As for kubectl, a kind without a group is that of the first group to serve it.
    pub fn names(&self, reference: &ObjectRef, id: &ObjectId, home: &str) -> bool {
        let meant = self.resolve(&reference.kind);
        meant.is_none_or(|resource| id.is(&resource.group, &resource.kind))
            && self.may_name(reference, id, home)
    }

    /// The same, but a kind without a group may be that of any.
    pub fn may_name(&self, reference: &ObjectRef, id: &ObjectId, home: &str) -> bool {
        let unserved = Resource {
            group: id.group.clone(),
            kind: id.kind.clone(),
            ..Resource::default()
        };
        let served = self.versions(&id.group, &id.kind).iter().map(Arc::as_ref);
        (served.chain([&unserved])).any(|resource| resource.is_named_by(reference, id, home))
    }

    /// Every kind that is served, by API version.
    pub fn apis(&self) -> BTreeMap<String, Vec<ServedKind>> {
        let mut apis = BTreeMap::<String, Vec<ServedKind>>::new();
        for resource in self.versions.values().flatten() {
            apis.entry(resource.api_version())
                .or_default()
                .push(resource.served_kind());
        }
        apis.values_mut()
            .for_each(|kinds| kinds.sort_by(|a, b| a.kind.cmp(&b.kind)));
        apis
    }

    pub fn serves_group(&self, group: &str) -> bool {
        self.preferred
            .iter()
            .any(|resource| resource.group == group)
    }

    /// Every stored kind. Events are left out: they outlive what they describe.
    pub fn collectable(&self) -> impl Iterator<Item = &Arc<Resource>> {
        let is_event = |resource: &Resource| {
            resource.kind == "Event" && matches!(&*resource.group, "" | "events.k8s.io")
        };
        self.preferred
            .iter()
            .filter(move |resource| resource.collectable && !is_event(resource))
    }
}
