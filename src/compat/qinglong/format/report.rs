//! The lock report, which vouches for one manifest.

use serde::{Deserialize, Serialize};

use super::{
    Checked,
    canonical::{Ordered, read_file},
    malformed,
    parts::{MOST_OBJECTS, check_provenance},
    patterns::{self, ROLES},
    require,
};
use crate::{
    document::{Origin, Provenance},
    model::{Code, Digest, Error, Result},
};

const SCHEMA: &str = "qinglong/kubernetes-deployment-lock@v2";
const CATALOG_SCHEMA: &str = "qinglong/release-catalog-consumption-ceremony@v1";
const VERIFICATION: &str = concat!(
    r#"{"releaseSet":"standalone_structure_identity_and_self_digest","sourceRecordsReplayed":false,"#,
    r#""catalogConsumption":"offline_reconstructed","externalToolResultsReplayed":false,"#,
    r#""unknownImageAuthorities":0,"mutableQingLongImages":0,"networkAccess":false,"kubernetesMutation":false}"#,
);

#[derive(Debug)]
pub struct Report {
    pub provenance: Provenance,
    /// One for each of `ROLES`.
    pub(super) images: Vec<Occurrence>,
    pub(super) counts: Counts,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Written {
    schema_version: u64,
    schema: String,
    release: Origin,
    release_set_digest: Digest,
    catalog: Catalog,
    deployment_family: String,
    required_images: Vec<String>,
    image_occurrences: Vec<Occurrence>,
    manifest: Counts,
    verification: serde_json::Value,
    lock_digest: Digest,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Catalog {
    schema: String,
    source_repository: String,
    workflow_identity: String,
    immutable_reference: String,
    manifest_digest: Digest,
    consumption_report_digest: Digest,
    release_set_digest: Digest,
    discovery_tag_authority: String,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Occurrence {
    pub name: String,
    pub reference: String,
    pub count: usize,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct Counts {
    input_digest: Digest,
    output_digest: Digest,
    pub resources: usize,
    pub changed_resources: usize,
    pub admission_authority_count: usize,
}

impl Report {
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        let (written, ordered) =
            read_file::<Written>(bytes, SCHEMA).map_err(|why| malformed("lock report", &why))?;
        let provenance = Provenance {
            lock_digest: written.lock_digest,
            manifest_digest: written.manifest.output_digest,
            lock_report_digest: Digest::of(bytes),
            release_set_digest: written.release_set_digest,
            catalog_manifest_digest: written.catalog.manifest_digest,
            catalog_report_digest: written.catalog.consumption_report_digest,
            catalog_immutable_reference: written.catalog.immutable_reference.clone(),
            release: written.release.clone(),
            required_images: written.required_images.clone(),
        };
        check_provenance(&provenance)
            .and_then(|()| written.check(&ordered))
            .map_err(|why| {
                Error::refused(
                    Code::QinglongReport,
                    format!("the lock report is not sound: {why}"),
                )
                .hint("use the report exactly as the release published it")
            })?;
        Ok(Self {
            provenance,
            images: written.image_occurrences,
            counts: written.manifest,
        })
    }
}

impl Written {
    fn check(&self, ordered: &Ordered) -> Checked {
        ordered.check_self_digest("lockDigest", self.lock_digest)?;
        require(
            self.deployment_family == "cluster",
            "`deploymentFamily` is not cluster",
        )?;
        require(
            ordered.has("verification", VERIFICATION),
            "`verification` is not that of an offline, pinned lock",
        )?;
        self.check_catalog()?;
        self.check_images()?;
        let Counts {
            resources,
            changed_resources,
            admission_authority_count,
            ..
        } = self.manifest;
        let possible =
            (1..=resources).contains(&changed_resources) && admission_authority_count <= resources;
        require(
            possible && resources <= MOST_OBJECTS,
            "the counts in `manifest` are impossible",
        )
    }

    fn check_catalog(&self) -> Checked {
        let Catalog {
            schema,
            source_repository,
            workflow_identity,
            discovery_tag_authority,
            ..
        } = &self.catalog;
        require(
            schema == CATALOG_SCHEMA,
            format!("`catalog.schema` is not {CATALOG_SCHEMA}"),
        )?;
        require(
            patterns::is_repository(source_repository),
            "`catalog.sourceRepository` is not OWNER/NAME",
        )?;
        let tag = &self.release.source_ref;
        let workflow = format!(
            "https://github.com/{source_repository}/.github/workflows/ql3-image-release.yml@{tag}"
        );
        require(
            *workflow_identity == workflow,
            "`catalog.workflowIdentity` is not the release workflow at its tag",
        )?;
        require(
            self.catalog.release_set_digest == self.release_set_digest,
            "the catalog is of another release set",
        )?;
        require(
            discovery_tag_authority == "none",
            "`catalog.discoveryTagAuthority` lets a tag vouch for the catalog",
        )
    }

    fn check_images(&self) -> Checked {
        let complete = self.required_images.len() == ROLES.len()
            && self.image_occurrences.len() == ROLES.len();
        require(complete, "a cluster needs the images of all four roles")?;
        let account = patterns::catalog_account(
            &self.catalog.immutable_reference,
            self.catalog.manifest_digest,
        );
        ROLES
            .iter()
            .zip(&self.image_occurrences)
            .try_for_each(|(role, found)| {
                let publisher =
                    patterns::published(&found.reference, role.image).map(|(account, _)| account);
                let fits = found.name == role.name && publisher.is_some() && publisher == account;
                require(
                    fits,
                    format!(
                        "the {} image is not {} by digest, from the catalog's account",
                        role.name, role.image
                    ),
                )?;
                require(
                    (1..=16 * MOST_OBJECTS).contains(&found.count),
                    format!("the {} count is impossible", role.name),
                )
            })
    }
}
