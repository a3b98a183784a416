//! The keys of `ceremony.yaml`. `environment` has the checked form.

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::text::{Located, Node};

pub type Text = Located<String>;
/// By the name of a release.
pub type Overrides = BTreeMap<String, Located<Release>>;

/// A project: its releases, and the environments that they are deployed to. Paths start in this file's folder.
#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(rename = "Project"))]
#[serde(deny_unknown_fields)]
pub struct File {
    pub schema: Option<Text>,
    #[serde(default)]
    pub releases: Vec<Located<Release>>,
    /// By name.
    #[serde(default)]
    pub environments: BTreeMap<String, Located<Environment>>,
}

/// A release, or what an environment or a context changes of it.
#[derive(Default, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Release {
    pub name: Option<Text>,
    /// The home namespace, which is created if it is missing. By default it is the context's.
    pub namespace: Option<Text>,
    /// Manifest files and folders. An override adds to them.
    pub files: Vec<Text>,
    /// Read the subfolders of `files` too.
    pub recursive: Option<Located<bool>>,
    /// A kustomization's folder.
    pub kustomize: Option<Text>,
    /// A Helm chart: a folder, an archive, an oci:// reference, or a name in `repo`.
    pub chart: Option<Text>,
    /// The repository that has the chart.
    pub repo: Option<Text>,
    pub chart_version: Option<Text>,
    /// Files of values for the chart. An override adds to them.
    pub values: Vec<Text>,
    /// Leave out the chart's crds/ folder.
    pub skip_crds: Option<Located<bool>>,
    /// Fetch the chart without TLS.
    pub plain_http: Option<Located<bool>>,
    /// The authority that signed the certificate of the chart's server.
    pub ca_file: Option<Text>,
    /// `keep` keeps the values that the chart generated earlier, such as passwords.
    pub generated: Option<Text>,
    /// The release's version. A semantic one never goes down, and never names another lock.
    pub version: Option<Text>,
    /// The releases that have to succeed first.
    pub needs: Vec<Text>,
    /// What becomes of an object that leaves the manifests.
    pub removed: Option<Text>,
    /// A policy file.
    pub policy: Option<Text>,
    /// A file that pins images to digests, or moves them to a mirror.
    pub images: Option<Text>,
    /// Leave the release out here.
    pub skip: Option<Located<bool>>,
}

#[derive(Default, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Environment {
    /// The kubeconfig contexts, in waves. The contexts of an inner list go side by side.
    #[cfg_attr(test, schemars(with = "Vec<serde_json::Value>"))]
    pub contexts: Vec<Node>,
    pub after: Option<Located<After>>,
    /// The policy file of every release.
    pub policy: Option<Text>,
    /// The images file of every release.
    pub images: Option<Text>,
    /// What this environment changes, by release.
    pub releases: Overrides,
    /// What one context changes beyond that, by context and release.
    pub per_context: BTreeMap<String, Overrides>,
}

/// The promotion gate: a new lock needs a verified receipt from every cluster of an earlier environment.
#[derive(Default, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct After {
    pub environment: Option<Text>,
    /// How long the same release must have run there.
    pub soak: Option<Text>,
    /// How old its receipt may be.
    pub max_age: Option<Text>,
    /// The lines of an OpenSSH allowed_signers file, for the receipts of `--after DIR`.
    pub signers: Option<Text>,
}
