//! A release as Helm describes it, whether it has just rendered it or stored it long ago.

use serde::Deserialize;

use crate::manifest::Reader;

#[derive(Deserialize)]
pub struct Described {
    #[serde(default)]
    pub info: Info,
    pub chart: ChartFiles,
    #[serde(default)]
    pub config: serde_json::Value,
    #[serde(default)]
    manifest: String,
    hooks: Option<Vec<HookManifest>>,
    pub version: u64,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Info {
    pub status: String,
    pub description: String,
    pub notes: String,
}

#[derive(Deserialize)]
pub struct ChartFiles {
    pub metadata: Metadata,
    pub files: Option<Vec<File>>,
}

#[derive(Deserialize)]
pub struct Metadata {
    pub name: String,
    pub version: String,
}

#[derive(Deserialize)]
pub struct File {
    pub name: String,
    /// In base64.
    pub data: Option<String>,
}

#[derive(Deserialize)]
struct HookManifest {
    path: String,
    manifest: String,
}

impl Described {
    /// Its objects, and then its hooks.
    pub fn read_into(&self, reader: &mut Reader) {
        let hooks = self
            .hooks
            .iter()
            .flatten()
            .map(|hook| (hook.path.as_str(), hook.manifest.as_str()));
        for (template, text) in by_source(&self.manifest).chain(hooks) {
            reader.read(&format!("{template} (as rendered)"), text.as_bytes());
        }
    }
}

/// Helm prints each document after a comment that names its file.
pub fn by_source(manifest: &str) -> impl Iterator<Item = (&str, &str)> {
    const MARK: &str = "---\n# Source: ";
    let starts_a_line = |index: &usize| *index == 0 || manifest[..*index].ends_with('\n');
    let starts: Vec<usize> = manifest
        .match_indices(MARK)
        .map(|(index, _)| index)
        .filter(starts_a_line)
        .collect();
    let bounds = [&[0], &starts[..], &[manifest.len()]].concat();
    (1..bounds.len()).map(move |end| {
        let document = &manifest[bounds[end - 1]..bounds[end]];
        let named = document
            .strip_prefix(MARK)
            .map(|rest| rest.split_once('\n').unwrap_or((rest, "")));
        named.unwrap_or(("the manifest", document))
    })
}
