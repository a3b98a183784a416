//! kubectl's spellings of kinds, without a server to ask.

use std::collections::HashMap;

use serde_json::Value;

use crate::model::{Json, ObjectId, ObjectRef};

/// Per group, the namespaced kinds and the cluster-scoped ones. A short name follows its kind after a colon.
const BUILT_IN: &[(&str, &str, &str)] = &[
    (
        "",
        "Binding ConfigMap:cm Endpoints:ep Event:ev LimitRange:limits PersistentVolumeClaim:pvc Pod:po PodTemplate \
         ReplicationController:rc ResourceQuota:quota Secret Service:svc ServiceAccount:sa",
        "ComponentStatus:cs Namespace:ns Node:no PersistentVolume:pv",
    ),
    (
        "admissionregistration.k8s.io",
        "",
        "MutatingAdmissionPolicy MutatingAdmissionPolicyBinding MutatingWebhookConfiguration \
         ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding ValidatingWebhookConfiguration",
    ),
    (
        "apiextensions.k8s.io",
        "",
        "CustomResourceDefinition:crd:crds",
    ),
    ("apiregistration.k8s.io", "", "APIService"),
    (
        "apps",
        "ControllerRevision DaemonSet:ds Deployment:deploy ReplicaSet:rs StatefulSet:sts",
        "",
    ),
    ("autoscaling", "HorizontalPodAutoscaler:hpa", ""),
    ("batch", "CronJob:cj Job", ""),
    (
        "certificates.k8s.io",
        "",
        "CertificateSigningRequest:csr ClusterTrustBundle",
    ),
    ("coordination.k8s.io", "Lease", ""),
    ("discovery.k8s.io", "EndpointSlice", ""),
    ("events.k8s.io", "Event:ev", ""),
    (
        "flowcontrol.apiserver.k8s.io",
        "",
        "FlowSchema PriorityLevelConfiguration",
    ),
    (
        "networking.k8s.io",
        "Ingress:ing NetworkPolicy:netpol",
        "IngressClass IPAddress:ip ServiceCIDR",
    ),
    ("node.k8s.io", "", "RuntimeClass"),
    ("policy", "PodDisruptionBudget:pdb", ""),
    (
        "rbac.authorization.k8s.io",
        "Role RoleBinding",
        "ClusterRole ClusterRoleBinding",
    ),
    (
        "resource.k8s.io",
        "ResourceClaim ResourceClaimTemplate",
        "DeviceClass ResourceSlice",
    ),
    ("scheduling.k8s.io", "", "PriorityClass:pc"),
    (
        "storage.k8s.io",
        "CSIStorageCapacity",
        "CSIDriver CSINode StorageClass:sc VolumeAttachment VolumeAttributesClass:vac",
    ),
];

struct Known {
    group: String,
    kind: String,
    /// In lower case.
    names: Vec<String>,
    cluster_scoped: bool,
    built_in: bool,
}

static KNOWN: std::sync::LazyLock<Vec<Known>> = std::sync::LazyLock::new(|| {
    let mut known = Vec::new();
    for (group, namespaced, cluster) in BUILT_IN {
        for (kinds, cluster_scoped) in [(namespaced, false), (cluster, true)] {
            for entry in kinds.split_whitespace() {
                let mut parts = entry.split(':').map(str::to_owned);
                let kind = parts.next().unwrap_or_default();
                let names = usual_names(&kind).into_iter().chain(parts).collect();
                known.push(Known {
                    group: (*group).into(),
                    kind,
                    names,
                    cluster_scoped,
                    built_in: true,
                });
            }
        }
    }
    known
});

/// The singular, and the plural that nearly every kind has.
pub fn usual_names(kind: &str) -> [String; 2] {
    let singular = kind.to_lowercase();
    let plural = match singular.strip_suffix('y') {
        Some(stem) if !stem.ends_with(['a', 'e', 'o', 'u']) => format!("{stem}ies"),
        _ if ["s", "x", "ch", "sh"]
            .iter()
            .any(|end| singular.ends_with(end)) =>
        {
            format!("{singular}es")
        }
        _ => format!("{singular}s"),
    };
    [singular, plural]
}

/// `NAME[.VERSION][.GROUP]`, in lower case.
pub struct Spelling {
    name: String,
    qualifier: Option<String>,
}

impl Spelling {
    pub fn new(text: &str) -> Self {
        let text = text.to_lowercase();
        match text.split_once('.') {
            Some((name, qualifier)) => Self {
                name: name.into(),
                qualifier: Some(qualifier.into()),
            },
            None => Self {
                name: text,
                qualifier: None,
            },
        }
    }

    fn allows_group(&self, group: &str, built_in: bool) -> bool {
        let Some(qualifier) = self.qualifier.as_deref() else {
            return true;
        };
        let (first, rest) = qualifier.split_once('.').unwrap_or((qualifier, ""));
        let is_version = first
            .strip_prefix('v')
            .is_some_and(|number| number.starts_with(|c: char| c.is_ascii_digit()));
        let written = if is_version { rest } else { qualifier };
        match written {
            _ if qualifier == group || written == group => true,
            "" | "core" => group.is_empty() || (is_version && written.is_empty()),
            // kubectl completes a group from its beginning, as in `ingress.networking`.
            _ => built_in && group.starts_with(written),
        }
    }

    fn names(&self, known: &Known) -> bool {
        known.names.contains(&self.name) && self.allows_group(&known.group, known.built_in)
    }
}

/// The built-in kinds, and those that the release itself defines.
pub struct Kinds {
    defined: HashMap<(String, String), Known>,
}

impl Kinds {
    pub fn with_definitions_in(objects: &[Value]) -> Self {
        let definitions = objects
            .iter()
            .filter(|object| ObjectId::of(object).is_crd())
            .map(|crd| {
                let (group, kind) = (
                    crd.text("/spec/group").to_owned(),
                    crd.text("/spec/names/kind").to_owned(),
                );
                let short = crd
                    .list("/spec/names/shortNames")
                    .iter()
                    .filter_map(Value::as_str);
                let names = [
                    &kind,
                    crd.text("/spec/names/plural"),
                    crd.text("/spec/names/singular"),
                ];
                let names = names
                    .into_iter()
                    .chain(short)
                    .map(str::to_lowercase)
                    .collect();
                let cluster_scoped = crd.text("/spec/scope") == "Cluster";
                (
                    (group.clone(), kind.clone()),
                    Known {
                        group,
                        kind,
                        names,
                        cluster_scoped,
                        built_in: false,
                    },
                )
            });
        Self {
            defined: definitions.collect(),
        }
    }

    fn find(&self, id: &ObjectId) -> Option<&Known> {
        built_in(id).or_else(|| self.defined.get(&(id.group.clone(), id.kind.clone())))
    }

    /// A spelling without a group names a kind of that name in any group.
    pub fn spells(&self, spelling: &Spelling, id: &ObjectId) -> bool {
        match self.find(id) {
            Some(known) => spelling.names(known),
            None => {
                usual_names(&id.kind).contains(&spelling.name)
                    && spelling.allows_group(&id.group, false)
            }
        }
    }

    /// False when only the cluster can tell.
    pub fn is_cluster_scoped(&self, id: &ObjectId) -> bool {
        self.find(id).is_some_and(|known| known.cluster_scoped)
    }
}

fn built_in(id: &ObjectId) -> Option<&'static Known> {
    KNOWN.iter().find(|known| id.is(&known.group, &known.kind))
}

pub fn is_built_in(id: &ObjectId) -> bool {
    built_in(id).is_some()
}

/// The same text for `cm/x` as for `ConfigMap/x`.
pub fn identity(object: &ObjectRef) -> String {
    let spelling = Spelling::new(&object.kind);
    let known = KNOWN.iter().find(|known| spelling.names(known));
    let kind = known.map_or_else(
        || object.kind.to_lowercase(),
        |known| format!("{}.{}", known.kind, known.group),
    );
    ObjectRef {
        kind,
        ..object.clone()
    }
    .to_string()
}

pub fn check_spelling(text: &str) -> Result<(), String> {
    let allowed = text
        .chars()
        .all(|c| c.is_ascii_alphanumeric() || c == '.' || c == '-');
    if allowed && text.len() <= 320 && text.starts_with(|c: char| c.is_ascii_alphabetic()) {
        return Ok(());
    }
    Err(format!(
        "{text:?} is not a kind, such as Secret, cm or deployments.apps"
    ))
}

/// The built-in kind that this spelling narrowly misses, by a slip in its name or in its group.
pub fn probably_meant(text: &str) -> Option<String> {
    let spelling = Spelling::new(text);
    // Anyone may define a kind of any name, but only in a group with a dot.
    let custom_group =
        |group: &str| group.contains('.') && !KNOWN.iter().any(|known| known.group == group);
    if KNOWN.iter().any(|known| spelling.names(known))
        || spelling.qualifier.as_deref().is_some_and(custom_group)
    {
        return None;
    }
    let slips = |known: &Known| {
        let distances = known
            .names
            .iter()
            .map(|name| (strsim::osa_distance(name, &spelling.name), name.len()));
        // Any short name is one slip away from some other.
        let near = distances
            .filter(|(slips, length)| *slips == 0 || (*length > 3 && *slips <= 1 + length / 12));
        near.map(|(slips, _)| slips).min()
    };
    let (_, known) = KNOWN
        .iter()
        .filter_map(|known| Some((slips(known)?, known)))
        .min_by_key(|(slips, _)| *slips)?;
    Some(
        format!("{}.{}", known.kind, known.group)
            .trim_end_matches('.')
            .into(),
    )
}
