//! What a kustomization names. kustomize downloads any of it that is a URL, not only `resources`.

use serde_json::Value;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Role {
    /// A file of objects, or another kustomization.
    Resource,
    /// The same, but its objects configure generators and transformers, and name files themselves.
    Plugin,
    Data,
}

/// kustomize matches field names as Go's JSON does: in any case.
fn folded(name: &str) -> String {
    name.to_uppercase().to_lowercase()
}

fn fields(value: &Value) -> impl Iterator<Item = (String, &Value)> {
    value
        .as_object()
        .into_iter()
        .flatten()
        .map(|(name, value)| (folded(name), value))
}

fn texts(value: &Value) -> impl Iterator<Item = &str> {
    value
        .as_array()
        .map_or(std::slice::from_ref(value), Vec::as_slice)
        .iter()
        .filter_map(Value::as_str)
}

pub fn of_kustomization(kustomization: &Value) -> Vec<(Role, &str)> {
    let mut found = Vec::new();
    for (name, value) in fields(kustomization) {
        let (role, names) = match name.as_str() {
            "resources" | "bases" | "components" => (Role::Resource, texts(value).collect()),
            "generators" | "transformers" | "validators" => (Role::Plugin, texts(value).collect()),
            "crds" | "configurations" | "patchesstrategicmerge" => {
                (Role::Data, texts(value).collect())
            }
            "patches" => (
                Role::Data,
                texts(value).chain(files_named_in(value)).collect(),
            ),
            "patchesjson6902" | "replacements" | "openapi" | "configmapgenerator"
            | "secretgenerator" => (Role::Data, files_named_in(value)),
            _ => continue,
        };
        found.extend(names.into_iter().map(|text| (role, text)));
    }
    found
}

/// Whatever may be a file's name in the settings of a patch, generator or transformer.
pub fn files_named_in(settings: &Value) -> Vec<&str> {
    let mut found: Vec<&str> = settings
        .as_array()
        .into_iter()
        .flatten()
        .flat_map(files_named_in)
        .collect();
    for (name, value) in fields(settings) {
        match name.as_str() {
            "path" | "paths" | "env" | "envs" | "targetfilepath" => found.extend(texts(value)),
            "files" => found.extend(
                texts(value).map(|text| text.split_once('=').map_or(text, |(_, file)| file)),
            ),
            "labels" | "annotations" => {}
            _ => found.extend(files_named_in(value)),
        }
    }
    found
}

pub fn inflates_a_chart(document: &Value) -> bool {
    fields(document).any(|(name, value)| match name.as_str() {
        "helmcharts" | "helmchartinflationgenerator" => {
            value.as_array().is_some_and(|charts| !charts.is_empty())
        }
        "kind" => value == "HelmChartInflationGenerator",
        _ => false,
    })
}

/// A field with which a kustomization could change what its objects refer to.
pub fn rewriting_field(kustomization: &Value) -> Option<String> {
    const INERT: [&str; 8] = [
        "apiversion",
        "kind",
        "metadata",
        "resources",
        "bases",
        "namespace",
        "nameprefix",
        "namesuffix",
    ];
    fields(kustomization)
        .map(|(name, _)| name)
        .find(|name| !INERT.contains(&name.as_str()))
}

/// A URL, or one of the spellings of a Git repository.
pub fn is_remote(reference: &str) -> bool {
    let text = reference.trim_start().to_lowercase();
    let word = |text: &str| {
        !text.is_empty()
            && text
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || "+-._".contains(c))
    };
    let is_scp = |(user, rest): (&str, &str)| {
        word(user)
            && rest
                .split_once([':', '/'])
                .is_some_and(|(host, _)| word(host))
    };
    text.split_once("://")
        .is_some_and(|(scheme, _)| word(scheme))
        || ["http:", "https:", "git::", "github.com/", "github.com:"]
            .iter()
            .any(|start| text.starts_with(start))
        || text.split_once('@').is_some_and(is_scp)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn remote_references_are_told_from_paths_and_inline_patches() {
        let remote = [
            "HTTP://a.test/x",
            "ssh://a.test/r",
            "git::a.test/r",
            "git@a.test:o/r",
            "github.com/o/r?ref=1",
        ];
        assert!(remote.into_iter().all(is_remote));
        let local = [
            "../base",
            "logo@2x.png",
            "./github.com/o/r",
            "kind: X\nurl: https://a.test\nby: a@a.test/x",
        ];
        assert!(!local.into_iter().any(is_remote));
    }
}
