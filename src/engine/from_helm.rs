//! `--from-helm`: what a Helm release has in the cluster joins the inventory, so that the usual rules apply to it.

use std::collections::HashSet;

use serde_json::Value;

use super::request::Inheritance;
use crate::{
    cluster::{Address, Cluster},
    diff::{self, Hook},
    document::{Choices, Entry, Lock, Locked, State},
    manifest::{self, HOOK_EVENTS},
    model::{Error, Json, ObjectId, Release, Result},
    source::helm::HelmRelease,
};

/// `own` is the release's inventory. `None` once Helm has no release of this name any more.
pub fn inherit(
    cluster: &Cluster,
    release: &Release,
    own: &[Entry],
    lock: &Lock,
    choices: &Choices,
) -> Result<Option<Inheritance>> {
    let Some(helm) = HelmRelease::read(cluster, release)? else {
        return Ok(None);
    };
    let (discovery, manager) = (cluster.discovery()?, release.field_manager());
    let deployed = helm
        .manifests()?
        .objects
        .into_iter()
        .map(|located| located.object);
    let is_a_test =
        |object: &Value| matches!(Hook::of(object), Ok(Some(hook)) if hook.is_only_a_test());
    // Helm does not record the CRDs of subcharts.
    let crds = lock
        .objects
        .iter()
        .filter(|object| ObjectId::of(object).is_crd());
    let objects: Vec<Value> = deployed
        .filter(|object| !is_a_test(object))
        .chain(crds.cloned())
        .collect();

    let mut known: HashSet<ObjectId> = own.iter().map(|entry| entry.object.clone()).collect();
    let (mut addresses, mut manifests) = (Vec::new(), Vec::new());
    for object in &objects {
        let Ok(mut address) = discovery.address(&ObjectId::of(object), object.text("/apiVersion"))
        else {
            continue;
        };
        address.settle_namespace(&release.namespace);
        if known.insert(address.id.clone()) {
            addresses.push(address);
            manifests.push(object);
        }
    }
    let found = cluster.read_each(
        &addresses.iter().collect::<Vec<&Address>>(),
        |index, live| {
            let id = &addresses[index].id;
            let live = live.map_err(|fault| Error::from(fault).about(id))?;
            let helms = live.filter(|live| {
                is_helms(live, release) && diff::owning_release(live, &manager).is_none()
            });
            Ok::<_, Error>(helms.map(|live| entry(id, &live, manifests[index], &manager)))
        },
    );
    let (mut inventory, mut warnings) = (own.to_vec(), warnings(release, &helm, choices));
    let mut hooks = Vec::new();
    for (entry, manifest) in found.into_iter().zip(manifests) {
        let Some(entry) = entry? else { continue };
        if manifest.annotation(HOOK_EVENTS).is_some() {
            hooks.push(entry.object.to_string());
        }
        inventory.push(entry);
    }
    if !hooks.is_empty() {
        warnings.push(format!(
            "the hooks that Helm left join the release, so `retire` deletes them: {}",
            hooks.join(", ")
        ));
    }
    for record in &helm.records {
        let id = ObjectId::of(record);
        inventory.extend(
            known
                .insert(id.clone())
                .then(|| entry(&id, record, &Value::Null, &manager)),
        );
    }
    Ok(Some(Inheritance {
        predecessor: None,
        inventory,
        warnings,
    }))
}

/// Helm marks the objects that it deploys, but not hooks, nor the CRDs of `crds/`.
fn is_helms(live: &Value, release: &Release) -> bool {
    match live.annotation("meta.helm.sh/release-name") {
        Some(name) => {
            name == release.name
                && live.annotation("meta.helm.sh/release-namespace") == Some(&release.namespace)
        }
        None if ObjectId::of(live).is_crd() => {
            diff::managers(live).any(|it| it.text("/manager").eq_ignore_ascii_case("helm"))
        }
        None => live.annotation(HOOK_EVENTS).is_some(),
    }
}

fn entry(id: &ObjectId, live: &Value, manifest: &Value, manager: &str) -> Entry {
    let locked = Locked {
        images: manifest::images(manifest)
            .into_iter()
            .map(|used| used.image)
            .collect(),
        // With this, what an autoscaler has set since is left to it.
        replicas: manifest.at("/spec/replicas").as_i64(),
        from_helm: true,
        ..Locked::default()
    };
    let mut entry = diff::entry(id, live, manager, locked);
    if diff::is_hook_run(live) {
        entry.state = State::Finished;
    }
    entry
}

fn warnings(release: &Release, helm: &HelmRelease, choices: &Choices) -> Vec<String> {
    let Release { name, namespace } = release;
    let remove = format!("`kubectl delete secrets -n {namespace} -l owner=helm,name={name}`");
    let count = helm.records.len();
    vec![
        format!(
            "this takes over revision {} of Helm's release {name}",
            helm.revision
        ),
        if choices.keep_helm_records {
            format!(
                "with --no-wait, Helm's {count} release Secret(s) stay, so `helm uninstall` would still delete the objects. \
                 Once the release works, remove them with {remove}"
            )
        } else {
            format!(
                "Helm's {count} release Secret(s) are deleted last, after success, and Helm's values and history go with them: \
                 `helm get values {name} -n {namespace}` saves the values. With --no-wait they stay, until you run {remove}"
            )
        },
    ]
}
