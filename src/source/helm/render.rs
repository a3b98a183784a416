//! Rendering a chart as `helm upgrade --install` would on one cluster.
//!
//! Helm is told to keep its releases in memory, and is given the revision before this one there. It then renders with
//! the right `.Release`, prints the NOTES, and asks the cluster for nothing but capabilities and lookups.

use std::path::PathBuf;

use serde_json::{Value, json};

use super::{
    archive::Archive,
    output::{Described, by_source},
    program::{Call, Helm},
    relay::Relay,
    values::Values,
};
use crate::{
    cluster::{Cluster, Resource},
    document::Capabilities,
    manifest::{self, Manifests, Reader},
    model::{Code, Error, Release, Result, parse_json},
    process::{Handover, Role},
};

const HINT: &str = "correct the values or the chart; if a dependency is missing, `helm dependency build` fetches it";

/// What a chart is rendered for.
pub struct Setting<'a> {
    pub release: &'a Release,
    /// Without them helm goes by its own defaults, and can only render an install.
    pub capabilities: Option<Capabilities>,
    /// Without one, `lookup` finds nothing.
    pub cluster: Option<&'a Cluster>,
    pub skip_crds: bool,
}

pub struct Renderer<'a> {
    helm: &'a Helm<'a>,
    release: &'a Release,
    chart: PathBuf,
    relay: Relay<'a>,
    has_capabilities: bool,
    /// The files of `crds/`, each with its name. They are not templates, so they are the same in every render.
    crds: Vec<(String, String)>,
}

pub struct Rendered {
    pub manifests: Manifests,
    pub name: String,
    pub version: String,
    pub notes: String,
}

impl<'a> Renderer<'a> {
    pub fn new(
        helm: &'a Helm<'a>,
        archive: &Archive,
        values: &Values,
        setting: Setting<'a>,
    ) -> Result<Self> {
        let capabilities = setting.capabilities.clone().unwrap_or_default();
        let mut renderer = Self {
            helm,
            release: setting.release,
            chart: archive.write(helm, values.template_for_integers())?,
            relay: Relay::new(capabilities.clone(), setting.cluster, helm.secrets),
            has_capabilities: setting.capabilities.is_some(),
            crds: Vec::new(),
        };
        if setting.skip_crds || !archive.may_have_crds() {
            return Ok(renderer);
        }
        // Helm installs these before it renders, so a template sees their kinds.
        let args = vec![
            "show".into(),
            "crds".into(),
            renderer.chart.display().to_string(),
        ];
        let all = helm.run(Call {
            purpose: "read the chart's CRDs",
            args,
            hint: HINT,
            ..Call::default()
        })?;
        renderer.take_crds(
            &capabilities,
            vec![("crds/".into(), String::from_utf8_lossy(&all).into())],
        )?;
        // Only a render tells which subcharts are switched on.
        if archive.may_have_crds_in_subcharts() {
            let printed = renderer.run(&["template", "--include-crds"], &values.merged, 1)?;
            let printed = String::from_utf8_lossy(&printed);
            let enabled = by_source(&printed).filter(|(file, _)| is_in_crds(file));
            renderer.take_crds(
                &capabilities,
                enabled
                    .map(|(file, text)| (file.into(), text.into()))
                    .collect(),
            )?;
        }
        Ok(renderer)
    }

    fn take_crds(
        &mut self,
        capabilities: &Capabilities,
        files: Vec<(String, String)>,
    ) -> Result<()> {
        self.relay.capabilities = capabilities.clone();
        for (name, text) in &files {
            for crd in manifest::rendered_values(name, text.as_bytes())? {
                Resource::add_to(&mut self.relay.capabilities, &crd);
            }
        }
        self.crds = files;
        Ok(())
    }

    pub fn render(&self, values: &Value, revision: u64) -> Result<Rendered> {
        let command = if revision > 1 { "upgrade" } else { "install" };
        let printed = self.run(&[command, "--output=json"], values, revision)?;
        let described: Described = parse_json(&printed).map_err(|_| {
            Error::input(
                Code::HelmFailed,
                "helm did not print the release that it rendered",
            )
            .hint("pin Helm 4 with `kubectl ceremony init --repin --tool helm=PATH`")
        })?;
        let mut reader = Reader::for_charts();
        self.crds
            .iter()
            .for_each(|(name, text)| reader.read(name, text.as_bytes()));
        described.read_into(&mut reader);
        let manifests = reader.finish().map_err(|error| match error.code {
            Code::EmptyInput => Error::input(Code::EmptyInput, "the chart renders no objects")
                .hint("check its values; `retire --all` removes a release"),
            _ => Error {
                message: self.helm.secrets.redact(&error.message),
                ..error
            },
        })?;
        let metadata = described.chart.metadata;
        Ok(Rendered {
            manifests,
            name: metadata.name,
            version: metadata.version,
            notes: described.info.notes,
        })
    }

    /// The version of Kubernetes that helm assumes without capabilities, if the chart could depend on that.
    pub fn assumed_version(&self, archive: &Archive) -> Result<Option<String>> {
        if !archive.may_ask_for_capabilities() {
            return Ok(None);
        }
        let args = vec!["version".into(), "--template={{.KubeClientVersion}}".into()];
        let call = Call {
            purpose: "tell which Kubernetes it assumes",
            args,
            hint: "pass --capabilities",
            ..Call::default()
        };
        Ok(Some(
            String::from_utf8_lossy(&self.helm.run(call)?).trim().into(),
        ))
    }

    fn run(&self, command: &[&str], values: &Value, revision: u64) -> Result<Vec<u8>> {
        let Release { name, namespace } = self.release;
        let before = json!({"name": name, "namespace": namespace, "version": revision.saturating_sub(1),
            "info": {"status": "deployed"}, "chart": {"metadata": {"name": name}}});
        let history = if revision > 1 {
            json!([before])
        } else {
            json!([])
        };
        let history = self.helm.write("history", history.to_string().as_bytes())?;
        let mut args: Vec<String> = command.iter().map(ToString::to_string).collect();
        args.extend([
            format!(
                "--dry-run={}",
                if self.has_capabilities {
                    "server"
                } else {
                    "client"
                }
            ),
            format!("--namespace={namespace}"),
            "--values=-".into(),
            // It asks for each API version by itself.
            "--qps=1000".into(),
            "--burst-limit=1000".into(),
            name.clone(),
            self.chart.display().to_string(),
        ]);
        self.relay.serve(|kubeconfig| {
            let kubeconfig =
                Handover::new(Role::Kubeconfig, kubeconfig.to_string().as_bytes(), || {
                    Ok(self.helm.tool.scratch().clone())
                })?;
            self.helm.run(Call {
                purpose: "render the chart",
                args,
                stdin: &as_yaml(values),
                variables: vec![
                    ("HELM_DRIVER", "memory".into()),
                    ("HELM_MEMORY_DRIVER_DATA", history.display().to_string()),
                ],
                kubeconfig: Some(&kubeconfig),
                hint: HINT,
            })
        })
    }
}

/// JSON is YAML, but for the characters that YAML forbids or takes for the end of a line.
fn as_yaml(values: &Value) -> Vec<u8> {
    let mut text = String::new();
    for letter in values.to_string().chars() {
        match letter {
            '\u{7f}'..='\u{9f}'
            | '\u{2028}'
            | '\u{2029}'
            | '\u{feff}'
            | '\u{fffe}'
            | '\u{ffff}' => text += &format!("\\u{:04x}", u32::from(letter)),
            _ => text.push(letter),
        }
    }
    text.into()
}

/// Whether a path such as `app/charts/db/crds/a.yaml` is in the `crds/` of the chart or of a subchart.
fn is_in_crds(path: &str) -> bool {
    let mut folders = path.split('/').skip(1).step_by(2);
    folders.find(|folder| *folder != "charts") == Some("crds")
}
