//! Kinds that the cluster does not serve yet, and that the release's own controllers will bring.

use serde_json::Value;

use crate::{
    cluster::{Discovery, Resource},
    diff::Rank,
    model::{Json, ObjectId, split_api_version},
    policy, readiness,
};

pub struct Promise<'a> {
    /// Unless a definition names them, the plural and the scope are the usual ones. They are checked before the write.
    pub resource: Resource,
    /// The locked objects that bring the kind.
    pub by: Vec<&'a Value>,
}

pub fn promise<'a>(
    object: &Value,
    locked: &'a [Value],
    discovery: &Discovery,
) -> Option<Promise<'a>> {
    let id = ObjectId::of(object);
    if !id.group.contains('.') || discovery.unavailable.contains(&id.group) {
        return None;
    }
    let version = split_api_version(object.text("/apiVersion")).1;
    let [_, plural] = policy::usual_names(&id.kind);
    let mut resource = Resource {
        group: id.group.clone(),
        version: version.into(),
        kind: id.kind.clone(),
        plural,
        namespaced: !id.namespace.is_empty() || !id.kind.starts_with("Cluster"),
        has_status: true,
        collectable: true,
        is_guessed: true,
        ..Resource::default()
    };
    if let Some(definition) = locked.iter().find(|it| define(it, &mut resource)) {
        let by = vec![definition];
        return Some(Promise { resource, by });
    }
    // In a group that is served, an unknown kind is far more likely a slip.
    if discovery.serves_group(&id.group) {
        return None;
    }
    let wave = |object: &Value| Rank::of(object).map_or(0, |rank| rank.wave);
    let installs_crds = locked.iter().any(|role| may_install(role, &id.group));
    let may_bring_it = |other: &&Value| {
        readiness::is_proved_by_pods(&ObjectId::of(other))
            && (installs_crds || wave(other) < wave(object))
    };
    let by: Vec<&Value> = locked.iter().filter(may_bring_it).collect();
    (!by.is_empty()).then_some(Promise { resource, by })
}

/// Whether `definition` brings this kind. If so, it fills in what it says of it.
fn define(definition: &Value, resource: &mut Resource) -> bool {
    let (id, spec) = (ObjectId::of(definition), &definition["spec"]);
    if id.is("apiregistration.k8s.io", "APIService") {
        return spec["group"] == *resource.group
            && spec["version"] == *resource.version
            && spec["service"].is_object();
    }
    if id.is("templates.gatekeeper.sh", "ConstraintTemplate")
        && resource.group == "constraints.gatekeeper.sh"
        && spec.text("/crd/spec/names/kind") == resource.kind
    {
        (resource.plural, resource.namespaced) = (resource.kind.to_lowercase(), false);
        return true;
    }
    // Crossplane's definitions, and others that are shaped like a CRD.
    let is_claim = spec["claimNames"]["kind"] == *resource.kind;
    let names = &spec[if is_claim { "claimNames" } else { "names" }];
    if id.is_crd() || spec["group"] != *resource.group || names["kind"] != *resource.kind {
        return false;
    }
    if let Some(plural) = names["plural"].as_str() {
        resource.plural = plural.into();
    }
    resource.namespaced = is_claim || spec["scope"] == "Namespaced";
    true
}

/// An operator that installs its own CRDs may create them, and has rights in their group.
fn may_install(role: &Value, group: &str) -> bool {
    let has = |rule: &Value, key: &str, wanted: &[&str]| {
        let mut items = rule.list(key).iter().filter_map(Value::as_str);
        items.any(|item| wanted.contains(&item))
    };
    let creates_crds = |rule: &Value| {
        has(rule, "/apiGroups", &["apiextensions.k8s.io"])
            && has(rule, "/resources", &["customresourcedefinitions", "*"])
            && has(rule, "/verbs", &["create", "*"])
    };
    let rules = role.list("/rules");
    role["kind"] == "ClusterRole"
        && rules.iter().any(creates_crds)
        && rules.iter().any(|rule| has(rule, "/apiGroups", &[group]))
}
