//! Taking over what the QingLong ceremony manages: its head's inventory becomes the release's.

use std::collections::{BTreeSet, HashSet};

use super::format::{self, Head};
use crate::{
    cluster::{Address, Cluster, Resource},
    diff,
    document::{Entry, Kind, Lock, Locked, Predecessor},
    engine::{Inheritance, Request},
    manifest,
    model::{Code, Error, ObjectId, Release, Result},
};

/// What `--adopt` takes over beyond the lock's objects. That happens once in a release's life.
pub fn find_inheritance(
    cluster: &Cluster,
    release: &Release,
    own: &[Entry],
    request: Request<'_>,
) -> Result<Option<Inheritance>> {
    let home = &release.namespace;
    let locked: Vec<ObjectId> = request
        .lock
        .iter()
        .flat_map(|lock| &lock.objects)
        .map(ObjectId::of)
        .collect();
    let placed = |id: &ObjectId| ObjectId {
        namespace: home.clone(),
        ..id.clone()
    };
    let ids: HashSet<ObjectId> = locked
        .iter()
        .flat_map(|id| {
            [id.clone()]
                .into_iter()
                .chain(id.namespace.is_empty().then(|| placed(id)))
        })
        .collect();
    let namespaces: BTreeSet<&String> = locked
        .iter()
        .map(|id| &id.namespace)
        .chain([home])
        .collect();
    for namespace in namespaces
        .into_iter()
        .filter(|namespace| !namespace.is_empty())
    {
        let head = match head_in(cluster, namespace) {
            Err(error) if error.code == Code::Forbidden && namespace != home => continue,
            head => head?,
        };
        // Another release may share a namespace with QingLong, and adopt things of its own.
        let is_successor = |head: &Head| {
            request
                .lock
                .is_none_or(|lock| lock.provenance.is_some() && namespace == home)
                || head.inventory().iter().any(|item| ids.contains(&item.id()))
        };
        if let Some(head) = head.filter(is_successor) {
            let takeover = inherit(cluster, release, own, &head)?;
            if request.kind == Kind::Deploy
                && let Some((lock, predecessor)) = request.lock.zip(takeover.predecessor.as_ref())
            {
                check_version(lock, predecessor)?;
            }
            return Ok(Some(takeover));
        }
    }
    Ok(None)
}

pub(super) fn head_in(cluster: &Cluster, namespace: &str) -> Result<Option<Head>> {
    let id = ObjectId::new("", "ConfigMap", namespace, format::HEAD_NAME);
    cluster
        .read(&Address {
            id,
            resource: Resource::configmaps(),
        })?
        .as_ref()
        .map(Head::of)
        .transpose()
}

fn check_version(lock: &Lock, predecessor: &Predecessor) -> Result<()> {
    let (Some(ours), theirs) = (&lock.provenance, &predecessor.active) else {
        return Ok(());
    };
    let version = |text: &str| semver::Version::parse(text).ok();
    if ours.lock_digest == theirs.lock_digest
        || version(&ours.release.version) > version(&theirs.version)
    {
        return Ok(());
    }
    let message = format!(
        "QingLong runs {}, and this is another lock of {}",
        theirs.version, ours.release.version
    );
    Err(Error::refused(Code::VersionDown, message)
        .hint("adopt with the release that is running, or a later one"))
}

fn inherit(
    cluster: &Cluster,
    release: &Release,
    own: &[Entry],
    head: &Head,
) -> Result<Inheritance> {
    let (predecessor, discovery) = (head.committed()?, cluster.discovery()?);
    let mut warnings = vec![format!(
        "this takes over from QingLong's generation {} ({}) in namespace {}: do not run its program there again",
        predecessor.generation, predecessor.active.version, predecessor.namespace
    )];
    let mut inventory = own.to_vec();
    let mut known: HashSet<ObjectId> = inventory.iter().map(|entry| entry.object.clone()).collect();
    let mut addresses = Vec::new();
    for item in head.inventory() {
        let mut address = match discovery.address(&item.id(), &item.api_version) {
            Ok(address) => address,
            Err(error) if error.code == Code::UnknownKind => {
                warnings.push(format!(
                    "{} is in QingLong's inventory, but its kind is not served",
                    item.id()
                ));
                continue;
            }
            Err(error) => return Err(error),
        };
        // QingLong lists an object as its manifest spelled it.
        address.settle_namespace(&predecessor.namespace);
        addresses.extend(known.insert(address.id.clone()).then_some(address));
    }
    let manager = release.field_manager();
    let entries = cluster.read_each(&addresses.iter().collect::<Vec<_>>(), |index, live| {
        let id = &addresses[index].id;
        Ok::<_, Error>(match live.map_err(|fault| Error::from(fault).about(id))? {
            None => Err(format!(
                "{id} is in QingLong's inventory, but not in the cluster"
            )),
            // Its head has no uids. An object that sets no field has no manager either.
            Some(live) if format::has_applied(&live) || diff::managers(&live).next().is_none() => {
                let images = manifest::images(&live)
                    .into_iter()
                    .map(|used| used.image)
                    .collect();
                Ok(diff::entry(
                    id,
                    &live,
                    &manager,
                    Locked {
                        images,
                        ..Locked::default()
                    },
                ))
            }
            Some(_) => Err(format!(
                "{id} is in QingLong's inventory, but someone else manages it now"
            )),
        })
    });
    for entry in entries {
        entry?.map_or_else(
            |warning| warnings.push(warning),
            |entry| inventory.push(entry),
        );
    }
    Ok(Inheritance {
        predecessor: Some(predecessor),
        inventory,
        warnings,
    })
}
