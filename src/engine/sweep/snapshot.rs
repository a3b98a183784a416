//! The metadata of everything around the objects that a retirement touches, and which of it will go with them.

use std::collections::{BTreeSet, HashMap, HashSet};

use serde_json::Value;

use crate::{
    cluster::{Cluster, Fault, Listing, RELEASE_LABEL, Resource, side_by_side},
    diff,
    document::{Retirement, Sighting, Tombstone},
    model::{Json, ObjectId, Result},
    release,
};

/// What controllers make and replace as a matter of course, so that a new one need not have been reviewed.
const CHURNING: [&str; 5] = [
    "Pod",
    "ReplicaSet",
    "Job",
    "EndpointSlice",
    "ControllerRevision",
];

pub struct Neighbour {
    pub sighting: Sighting,
    owners: Vec<String>,
    /// What takes it along with no owner reference: its Namespace, its CRD, a token's account, a Service.
    hosts: Vec<ObjectId>,
    /// The release that it belongs to or is a record of, as `NAMESPACE/NAME`.
    pub release: Option<String>,
    /// Those that hold it, once it is being deleted.
    pub finalizers: Vec<String>,
    pub is_marked_to_keep: bool,
}

impl Neighbour {
    pub fn of(object: &Value, manager: &str) -> Self {
        let id = ObjectId::of(object);
        let owners: Vec<String> = object
            .list("/metadata/ownerReferences")
            .iter()
            .map(|owner| owner.text("/uid").into())
            .collect();
        let built_in = [
            ("ConfigMap", "kube-root-ca.crt"),
            ("ServiceAccount", "default"),
        ]
        .contains(&(&id.kind, &id.name));
        let writer = diff::managers(object)
            .next()
            .map(|entry| entry.text("/manager").to_owned());
        let derived = !owners.is_empty() && CHURNING.contains(&&*id.kind)
            || built_in
            || id.is("", "Endpoints") && writer.as_deref() == Some("kube-controller-manager");
        let record_of = object
            .label(RELEASE_LABEL)
            .map(|name| format!("{}/{name}", id.namespace));
        let mut finalizers = Vec::new();
        if object.is_terminating() {
            // A Namespace has further ones in its spec.
            let in_spec = object.list("/spec/finalizers").iter();
            finalizers.extend(object.finalizers().map(String::from));
            finalizers.extend(in_spec.filter_map(Value::as_str).map(String::from));
        }
        let account = if id.is_secret() {
            object.annotation("kubernetes.io/service-account.name")
        } else {
            None
        };
        let hosts = [
            Some(ObjectId::of_namespace(&id.namespace)),
            account.map(|name| ObjectId::new("", "ServiceAccount", &id.namespace, name)),
            id.is("", "Endpoints").then(|| ObjectId {
                kind: "Service".into(),
                ..id.clone()
            }),
        ];
        Self {
            hosts: hosts.into_iter().flatten().collect(),
            release: record_of.or_else(|| diff::owning_release(object, manager).map(Into::into)),
            finalizers,
            // A controller copies its owner's annotations, and the owner answers for those.
            is_marked_to_keep: !derived && release::is_marked_to_keep(object),
            sighting: Sighting {
                object: id,
                uid: object.uid().into(),
                manager: writer,
                derived,
            },
            owners,
        }
    }
}

/// A kind that could not be listed in a namespace, or anywhere when that is empty.
pub struct Gap {
    group: String,
    /// Empty when a whole group is not being served.
    kind: String,
    namespace: String,
    pub text: String,
    /// What to do about it.
    pub hint: &'static str,
}

impl Gap {
    fn is_whole_group(&self) -> bool {
        self.kind.is_empty()
    }

    fn covers(&self, group: &str, kind: &str, namespace: &str) -> bool {
        self.group == group
            && (self.is_whole_group() || self.kind == kind && self.namespace == namespace)
    }

    fn hides_dependant_of(&self, tombstone: &Tombstone) -> bool {
        let owner = &tombstone.object;
        let usual = usual_dependants(owner)
            .iter()
            .any(|(group, kind)| self.covers(group, kind, &owner.namespace));
        // The server removes a Namespace or CRD only once it is empty, and then nothing can be listed in it.
        let mut known = tombstone
            .proof
            .dependants
            .iter()
            .map(|seen| &seen.object)
            .filter(|id| !tombstone.contains(id));
        usual
            || known.any(|id| {
                [&id.namespace, &owner.namespace]
                    .iter()
                    .any(|place| self.covers(&id.group, &id.kind, place))
            })
    }

    fn hides_contents_of(&self, tombstone: &Tombstone) -> bool {
        let container = &tombstone.object;
        if container.is_namespace() {
            // A group that is not being served may have anything in it.
            return self.is_whole_group() || self.namespace == container.name;
        }
        let group = container
            .name
            .split_once('.')
            .map_or("", |(_, group)| group);
        tombstone
            .proof
            .defines
            .as_ref()
            .is_some_and(|kind| self.covers(group, kind, ""))
    }
}

pub struct Snapshot {
    pub neighbours: Vec<Neighbour>,
    pub gaps: Vec<Gap>,
    /// By uid: what it owns, and what it hosts.
    children: HashMap<String, Vec<usize>>,
    guests: HashMap<String, Vec<usize>>,
    by_id: HashMap<ObjectId, usize>,
    present: HashSet<String>,
}

impl Snapshot {
    /// Lists every kind wherever a dependant of the retired objects could be, or is known to have been.
    pub fn around(cluster: &Cluster, manager: &str, retired: &[&Tombstone]) -> Result<Self> {
        let dependants = retired
            .iter()
            .flat_map(|tombstone| &tombstone.proof.dependants)
            .map(|seen| &seen.object);
        let places = retired
            .iter()
            .map(|tombstone| &tombstone.object)
            .chain(dependants)
            .collect();
        Self::take(cluster, manager, retired, places, None)
    }

    /// What matches a label selector in the namespaces of the retired objects, or anywhere if one has none.
    pub fn matching(
        cluster: &Cluster,
        manager: &str,
        retired: &[&Tombstone],
        selector: &str,
    ) -> Result<Self> {
        let places = retired.iter().map(|tombstone| &tombstone.object).collect();
        Self::take(cluster, manager, retired, places, Some(selector))
    }

    fn take(
        cluster: &Cluster,
        manager: &str,
        retired: &[&Tombstone],
        places: Vec<&ObjectId>,
        labels: Option<&str>,
    ) -> Result<Self> {
        let discovery = cluster.rediscover()?;
        let everywhere = places.iter().any(|id| id.namespace.is_empty());
        let mut namespaces: BTreeSet<&str> = places
            .iter()
            .map(|id| {
                if id.is_namespace() {
                    &*id.name
                } else {
                    &*id.namespace
                }
            })
            .collect();
        namespaces.remove("");
        let list = |resource: &Resource, namespace: &str| -> Result<Vec<Neighbour>, Fault> {
            let list = |once| {
                let listing = Listing {
                    metadata_only: true,
                    labels,
                    once,
                    ..Listing::default()
                };
                cluster.list_as(resource, namespace, listing, |object| {
                    Neighbour::of(&object, manager)
                })
            };
            // A dead APIService is not worth waiting for here; a busy or restarting server is.
            list(true).or_else(|fault| {
                if fault.status().is_none() || fault.has_code(429) {
                    list(false)
                } else {
                    Err(fault)
                }
            })
        };
        let kinds: Vec<&Resource> = discovery
            .collectable()
            .map(|kind| &**kind)
            .filter(|kind| everywhere || kind.namespaced)
            .collect();
        let lists = side_by_side(&kinds, cluster.concurrency, |_, kind| {
            let mut lists: Vec<_> = everywhere
                .then(|| ("", list(kind, "")))
                .into_iter()
                .collect();
            if kind.namespaced && lists.iter().all(|(_, listed)| listed.is_err()) {
                lists.extend(
                    namespaces
                        .iter()
                        .map(|namespace| (*namespace, list(kind, namespace))),
                );
            }
            lists
        });

        let down = |group: &String| Gap {
            group: group.clone(),
            kind: String::new(),
            namespace: String::new(),
            text: format!("all of {group} (its APIService does not answer)"),
            hint: "mend that APIService, or delete it: `kubectl get apiservices` shows which is not available",
        };
        let (mut neighbours, mut gaps): (Vec<Neighbour>, Vec<Gap>) =
            (Vec::new(), discovery.unavailable.iter().map(down).collect());
        for (kind, (namespace, listed)) in kinds
            .iter()
            .zip(lists)
            .flat_map(|(kind, lists)| lists.into_iter().map(move |list| (kind, list)))
        {
            match listed {
                Ok(mut found) => {
                    found
                        .iter_mut()
                        .for_each(|neighbour| neighbour.hosts.push(crd_of(kind)));
                    neighbours.extend(found);
                }
                // Its CRD went a moment ago, and the server has deleted its resources with it.
                Err(fault) if fault.has_code(404) && has_just_gone(cluster, kind) => {}
                Err(Fault::Rejected(status)) => {
                    let place = if namespace.is_empty() {
                        "across the cluster".into()
                    } else {
                        format!("in {namespace}")
                    };
                    let text = format!("{} {place} (HTTP {})", kind.full_name(), status.code);
                    gaps.push(Gap {
                        group: kind.group.clone(),
                        kind: kind.kind.clone(),
                        namespace: namespace.into(),
                        text,
                        hint: if status.code == 403 {
                            "get the right to list it"
                        } else {
                            "try again when the server can list it"
                        },
                    });
                }
                Err(fault) => return Err(fault.into()),
            }
        }
        Ok(Self::of(neighbours, gaps, retired))
    }

    fn of(neighbours: Vec<Neighbour>, gaps: Vec<Gap>, retired: &[&Tombstone]) -> Self {
        let mut children: HashMap<String, Vec<usize>> = HashMap::new();
        for (index, neighbour) in neighbours.iter().enumerate() {
            neighbour
                .owners
                .iter()
                .for_each(|owner| children.entry(owner.clone()).or_default().push(index));
        }
        let by_id: HashMap<ObjectId, usize> = neighbours
            .iter()
            .enumerate()
            .map(|(index, neighbour)| (neighbour.sighting.object.clone(), index))
            .collect();
        let present = neighbours
            .iter()
            .map(|neighbour| neighbour.sighting.uid.clone())
            .collect();
        let retired: HashMap<&ObjectId, &String> = (retired.iter())
            .filter(|tombstone| tombstone.proof.successor.is_none())
            .map(|tombstone| (&tombstone.object, &tombstone.uid))
            .collect();
        let uid_of = |id| {
            retired
                .get(id)
                .copied()
                .or_else(|| Some(&neighbours[*by_id.get(id)?].sighting.uid))
        };
        let mut guests: HashMap<String, Vec<usize>> = HashMap::new();
        for (index, neighbour) in neighbours.iter().enumerate() {
            neighbour
                .hosts
                .iter()
                .filter_map(uid_of)
                .for_each(|host| guests.entry(host.clone()).or_default().push(index));
        }
        Self {
            neighbours,
            gaps,
            children,
            guests,
            by_id,
            present,
        }
    }

    pub fn find(&self, id: &ObjectId) -> Option<&Neighbour> {
        self.by_id.get(id).map(|index| &self.neighbours[*index])
    }

    /// What the cluster deletes once the `doomed` uids are gone, at any depth: each with the doomed uid that
    /// it hangs from. An object with an owner that stays, stays.
    pub fn dependants<'a>(&'a self, doomed: &HashSet<&'a str>) -> Vec<(&'a str, &'a Neighbour)> {
        let (mut going, mut found) = (doomed.clone(), Vec::new());
        let mut open: Vec<(&str, &str)> = doomed.iter().map(|uid| (*uid, *uid)).collect();
        open.sort_unstable();
        while let Some((root, uid)) = open.pop() {
            let listed = |edges: &'a HashMap<String, Vec<usize>>| {
                edges
                    .get(uid)
                    .into_iter()
                    .flatten()
                    .map(|index| &self.neighbours[*index])
            };
            let owned = listed(&self.children).map(|child| (child, &child.owners[..]));
            for (child, owners) in owned.chain(listed(&self.guests).map(|guest| (guest, &[][..]))) {
                let held = owners
                    .iter()
                    .any(|owner| !going.contains(&**owner) && self.present.contains(owner));
                if !held && going.insert(&child.sighting.uid) {
                    open.push((root, &child.sighting.uid));
                    found.push((root, child));
                }
            }
        }
        found
    }

    pub fn inside<'a>(&'a self, removal: &'a Retirement) -> impl Iterator<Item = &'a Neighbour> {
        let candidates = if removal.object.is_container() {
            &self.neighbours[..]
        } else {
            &[]
        };
        candidates
            .iter()
            .filter(|neighbour| removal.contains(&neighbour.sighting.object))
    }

    /// The gaps that could hide a dependant which the retired objects are known or bound to have.
    pub fn gaps_hiding_dependants(&self, retired: &[&Tombstone]) -> Vec<&Gap> {
        self.gaps
            .iter()
            .filter(|gap| {
                retired
                    .iter()
                    .any(|tombstone| gap.hides_dependant_of(tombstone))
            })
            .collect()
    }

    pub fn gap_hiding_claims(&self, namespace: &str) -> Option<&Gap> {
        self.gaps
            .iter()
            .find(|gap| gap.covers("", "PersistentVolumeClaim", namespace))
    }

    /// The gaps that could hide anything that a delete would take along. Nothing is deleted while there is one.
    pub fn gaps_forbidding_delete(&self, retired: &[&Tombstone]) -> Vec<&Gap> {
        let hides = |gap: &Gap, tombstone| {
            gap.hides_dependant_of(tombstone) || gap.hides_contents_of(tombstone)
        };
        self.gaps
            .iter()
            .filter(|gap| retired.iter().any(|tombstone| hides(gap, tombstone)))
            .collect()
    }
}

fn crd_of(kind: &Resource) -> ObjectId {
    ObjectId::new(
        "apiextensions.k8s.io",
        "CustomResourceDefinition",
        "",
        &kind.full_name(),
    )
}

fn has_just_gone(cluster: &Cluster, kind: &Resource) -> bool {
    let crd = cluster
        .discovery()
        .and_then(|discovery| discovery.address(&crd_of(kind), "apiextensions.k8s.io/v1"));
    kind.group.contains('.') && crd.is_ok_and(|crd| matches!(cluster.read(&crd), Ok(None)))
}

fn usual_dependants(id: &ObjectId) -> &'static [(&'static str, &'static str)] {
    match (id.group.as_str(), id.kind.as_str()) {
        ("apps", "Deployment") => &[("apps", "ReplicaSet"), ("", "Pod")],
        ("apps", "StatefulSet" | "DaemonSet" | "ReplicaSet")
        | ("batch", "Job")
        | ("", "ReplicationController") => &[("", "Pod")],
        ("batch", "CronJob") => &[("batch", "Job"), ("", "Pod")],
        ("", "Service") => &[("", "Endpoints"), ("discovery.k8s.io", "EndpointSlice")],
        _ => &[],
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn dependants_are_found_at_any_depth_but_not_when_another_owner_stays() {
        let neighbour = |uid: &str, owners: &[&str]| {
            let owners: Vec<Value> = owners.iter().map(|uid| json!({"uid": uid})).collect();
            Neighbour::of(
                &json!({"kind": "Pod", "metadata": {"name": uid, "uid": uid, "ownerReferences": owners}}),
                "",
            )
        };
        let neighbours = [
            ("set", &["top"][..]),
            ("pod", &["set"]),
            ("stays", &[]),
            ("shared", &["top", "stays"]),
            ("loop", &["pod", "set"]),
        ];
        let snapshot = Snapshot::of(
            neighbours
                .map(|(uid, owners)| neighbour(uid, owners))
                .into(),
            vec![],
            &[],
        );
        let found = snapshot.dependants(&HashSet::from(["top"]));
        assert_eq!(
            found
                .iter()
                .map(|(root, found)| (*root, &*found.sighting.uid))
                .collect::<Vec<_>>(),
            [("top", "set"), ("top", "pod"), ("top", "loop")]
        );
    }
}
