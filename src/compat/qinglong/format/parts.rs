//! The pieces that several of QingLong's documents share.

use serde::{Deserialize, Serialize};

use super::{Checked, FIELD_MANAGER, HEAD_NAME, patterns, require};
use crate::{
    document::{Origin, Provenance},
    model::{Digest, ObjectId, limits::MIB, split_api_version},
};

pub const MOST_OBJECTS: usize = 2048;
const MOST_TARGETS: usize = 64;

/// One object of an inventory.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Item {
    pub api_version: String,
    pub kind: String,
    pub namespace: Option<String>,
    pub name: String,
}

impl Item {
    pub fn id(&self) -> ObjectId {
        let (group, _) = split_api_version(&self.api_version);
        ObjectId::new(
            group,
            &self.kind,
            self.namespace.as_deref().unwrap_or_default(),
            &self.name,
        )
    }
}

pub fn check_inventory(items: &[Item]) -> Checked {
    require(
        (1..=MOST_OBJECTS).contains(&items.len()),
        format!("an inventory has 1 to {MOST_OBJECTS} objects"),
    )?;
    let is_whole = |item: &Item| {
        [&item.api_version, &item.kind, &item.name]
            .into_iter()
            .chain(&item.namespace)
            .all(|text| !text.is_empty())
    };
    require(
        items.iter().all(is_whole),
        "a listed object has an empty apiVersion, kind, namespace or name",
    )?;
    let keys = items
        .iter()
        .map(|item| serde_json::to_string(item).unwrap_or_default());
    require(
        keys.is_sorted_by(|a, b| a < b),
        "a list of objects is out of order, or repeats one",
    )
}

pub fn check_targets(targets: &[Item]) -> Checked {
    require(
        (1..=MOST_TARGETS).contains(&targets.len()),
        format!("a retirement has 1 to {MOST_TARGETS} targets"),
    )?;
    check_inventory(targets)?;
    targets.iter().map(Item::id).try_for_each(|id| {
        let guarded = ["PersistentVolumeClaim", "Secret", "ServiceAccount"]
            .iter()
            .any(|kind| id.is("", kind));
        let is_head = id.is("", "ConfigMap") && id.name == HEAD_NAME;
        require(
            !guarded && !is_head && !id.namespace.is_empty(),
            format!("{id} is protected, and cannot be a target"),
        )
    })
}

/// A retired object, as it was last seen.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Retired {
    #[serde(flatten)]
    pub item: Item,
    pub uid: String,
    pub resource_version: String,
}

pub fn check_retired(retired: &[Retired]) -> Checked {
    let was_seen =
        |each: &Retired| patterns::is_uuid(&each.uid) && !each.resource_version.is_empty();
    require(
        retired.iter().all(was_seen),
        "a retired object has no uid or resourceVersion",
    )?;
    check_targets(
        &retired
            .iter()
            .map(|each| each.item.clone())
            .collect::<Vec<_>>(),
    )
}

/// Where a head stands. At generation 0 there is none.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Snapshot {
    pub generation: u64,
    pub deployment_digest: Option<Digest>,
    pub lock_digest: Option<Digest>,
    pub state_digest: Option<Digest>,
}

impl Snapshot {
    pub(super) fn check(&self) -> Checked {
        let digests = [self.deployment_digest, self.lock_digest, self.state_digest];
        let fits = digests
            .iter()
            .all(|digest| digest.is_some() == (self.generation > 0));
        require(fits, "a head has three digests, or at generation 0 none")
    }

    pub fn placed(self, namespace: &str) -> PlacedSnapshot {
        PlacedSnapshot {
            namespace: namespace.into(),
            name: HEAD_NAME.into(),
            snapshot: self,
        }
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct PlacedSnapshot {
    pub namespace: String,
    name: String,
    #[serde(flatten)]
    pub snapshot: Snapshot,
}

impl PlacedSnapshot {
    pub(super) fn check(&self) -> Checked {
        require(
            patterns::is_name(&self.namespace) && self.name == HEAD_NAME,
            "it misnames the head",
        )?;
        self.snapshot.check()
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Target {
    pub context: String,
    pub cluster_uid: String,
    pub kubeconfig_digest: Digest,
    field_manager: String,
}

impl Target {
    pub(super) fn check(&self) -> Checked {
        let named = patterns::is_name(&self.context) && patterns::is_uuid(&self.cluster_uid);
        require(
            named && self.field_manager == FIELD_MANAGER,
            "`target` has a wrong context, uid or field manager",
        )
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Tool {
    name: String,
    pub executable_digest: Digest,
}

impl Tool {
    pub(super) fn check(&self, name: &str) -> Checked {
        require(self.name == name, format!("its tool is not {name}"))
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Step {
    pub name: String,
    status: i64,
    pub argv_digest: Digest,
    stdout_digest: Digest,
    stdout_bytes: u64,
    stderr_digest: Digest,
    stderr_bytes: u64,
}

pub fn check_steps(steps: &[Step], retirement: bool) -> Checked {
    let work: &[&str] = match retirement {
        true => &["resource_precondition_delete", "retirement_absence_read"],
        false => &[
            "server_side_dry_run",
            "server_side_apply",
            "server_side_convergence_read",
        ],
    };
    let names = [
        &["cluster_identity_before"],
        work,
        &["cluster_identity_after"],
    ]
    .concat();
    require(
        steps.iter().map(|step| step.name.as_str()).eq(names),
        "its steps are not those of a whole transition",
    )?;
    steps.iter().try_for_each(|step| {
        let is_sound = step.status == 0 && step.stdout_bytes.max(step.stderr_bytes) <= 4 * MIB;
        require(
            is_sound,
            format!("step {} failed, or printed more than a step may", step.name),
        )
    })
}

pub fn check_origin(origin: &Origin) -> Checked {
    let is_third = semver::Version::parse(&origin.version).is_ok_and(|version| version.major == 3);
    require(
        is_third,
        "`release.version` is not a semantic version of QingLong 3",
    )?;
    require(
        patterns::is_hex(&origin.source_revision, 40),
        "`release.sourceRevision` is not a commit",
    )?;
    require(
        origin.source_ref == format!("refs/tags/v{}", origin.version),
        "`release.sourceRef` is not its tag",
    )?;
    require(
        ["cluster", "all"].contains(&origin.scope.as_str()),
        "`release.scope` is neither cluster nor all",
    )
}

pub fn check_provenance(lock: &Provenance) -> Checked {
    check_origin(&lock.release)?;
    require(
        patterns::is_role_list(&lock.required_images),
        "`requiredImages` is not a list of roles in their order",
    )?;
    let account = patterns::catalog_account(
        &lock.catalog_immutable_reference,
        lock.catalog_manifest_digest,
    );
    require(
        account.is_some(),
        "the catalog's reference does not name the catalog's digest",
    )
}
