//! A release that Helm has made, as its Secrets record it.

use base64::{Engine, engine::general_purpose::STANDARD};
use serde_json::Value;

use super::output::Described;
use crate::{
    cluster::{Cluster, Listing, Resource, unpack},
    document::Chart,
    manifest::{Manifests, Reader},
    model::{Code, Error, Json, ObjectId, Release, Result, parse_json},
};

pub struct HelmRelease {
    pub revision: u64,
    /// The Secret of each revision.
    pub records: Vec<Value>,
    latest: Described,
}

impl HelmRelease {
    /// `None` if Helm has no release of this name. One whose last revision is not deployed is refused.
    pub fn read(cluster: &Cluster, release: &Release) -> Result<Option<Self>> {
        let Release { name, namespace } = release;
        let labels = format!("owner=helm,name={name}");
        let listing = Listing {
            labels: Some(&labels),
            ..Listing::default()
        };
        let mut records = cluster.list(&Resource::secrets(), namespace, listing)?;
        records.retain(|record| {
            record["type"] == "helm.sh/release.v1" && ObjectId::of(record).is_helm_record()
        });
        let revision = |record: &&Value| {
            record
                .label("version")
                .and_then(|it| it.parse::<u64>().ok())
        };
        let Some(newest) = records.iter().max_by_key(revision) else {
            return Ok(None);
        };
        let latest = decode(newest).ok_or_else(|| {
            Error::refused(Code::HelmRelease, format!("Helm's record {} cannot be read", newest.name()))
                .hint(format!("see whether `helm status {name} -n {namespace}` can; otherwise deploy the chart with --adopt"))
        })?;
        let status = latest.info.status.as_str();
        if status != "deployed" {
            let hint = match status {
                "uninstalled" => {
                    "nothing of it runs, so deploy the chart without --from-helm".into()
                }
                _ => format!(
                    "if no helm is at work on it, bring it to `deployed` with `helm rollback {name} -n {namespace}` or `helm upgrade`"
                ),
            };
            let message = format!(
                "revision {} of Helm's release {name} is {status}: {}",
                latest.version,
                cluster.secrets.redact(&latest.info.description)
            );
            return Err(Error::refused(Code::HelmRelease, message).hint(hint));
        }
        Ok(Some(Self {
            revision: latest.version,
            records,
            latest,
        }))
    }

    /// Whether it was given values of its own, beside the chart's.
    pub fn has_values(&self) -> bool {
        self.latest
            .config
            .as_object()
            .is_some_and(|values| !values.is_empty())
    }

    /// The chart's own CRDs, its objects and its hooks.
    pub fn manifests(&self) -> Result<Manifests> {
        let mut reader = Reader::for_charts();
        for file in self.latest.chart.files.iter().flatten() {
            let is_a_manifest = [".yaml", ".yml", ".json"]
                .iter()
                .any(|end| file.name.ends_with(end));
            if file.name.starts_with("crds/") && is_a_manifest {
                reader.read(
                    &file.name,
                    &STANDARD
                        .decode(file.data.as_deref().unwrap_or_default())
                        .unwrap_or_default(),
                );
            }
        }
        self.latest.read_into(&mut reader);
        reader
            .finish()
            .map_err(|error| error.about("Helm's release"))
    }

    pub fn chart(&self, namespace: &str) -> Chart {
        let metadata = &self.latest.chart.metadata;
        Chart {
            name: metadata.name.clone(),
            version: metadata.version.clone(),
            namespace: namespace.into(),
            revision: self.revision,
            ..Chart::default()
        }
    }
}

/// Helm compresses the release and encodes it, and the Secret encodes that once more.
fn decode(record: &Value) -> Option<Described> {
    let packed = STANDARD
        .decode(STANDARD.decode(record.text("/data/release")).ok()?)
        .ok()?;
    parse_json(&unpack(&packed)?).ok()
}
