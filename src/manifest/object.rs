//! Checks that a node is a Kubernetes object, and reduces it to what a lock holds.

use base64::{Engine, engine::general_purpose::STANDARD};
use serde_json::{Map, Value};

use super::{
    problem::{Parsed, Problem},
    tree::Node,
};
use crate::model::{Code, LAST_APPLIED, ObjectId, limits, split_api_version};

const SERVER_SET: [&str; 8] = [
    "uid",
    "resourceVersion",
    "generation",
    "creationTimestamp",
    "deletionTimestamp",
    "deletionGracePeriodSeconds",
    "managedFields",
    "selfLink",
];
const QUOTE_IT: &str =
    "put the value in quotes: unquoted, words like `yes` and `on` and all numbers are not strings";

#[derive(Clone, Copy)]
pub struct Type<'a> {
    pub api_version: &'a str,
    pub kind: &'a str,
}

/// The type that a node declares, or else the one that it inherits from a typed list.
pub fn type_of<'a>(node: &'a Node, inherited: Option<Type<'a>>, file: &str) -> Parsed<Type<'a>> {
    let line = node.line;
    if node.entries().is_none() {
        let hint = "a manifest is a mapping with apiVersion, kind and metadata; separate several with `---`";
        return Err(Problem::object(
            line,
            "this is a list or plain text, not a Kubernetes object",
            hint,
        ));
    }
    if node
        .get("sops")
        .is_some_and(|sops| sops.get("mac").is_some())
    {
        let hint = "give `lock` or `deploy` the file as sops wrote it, after `kubectl ceremony init --tool sops`";
        return Err(Problem::new(
            line,
            Code::EncryptedFile,
            "this is encrypted with SOPS",
            hint,
        ));
    }
    let (api_version, kind) = (identifier(node, "apiVersion")?, identifier(node, "kind")?);
    let file_name = file.rsplit('/').next().unwrap_or(file).to_ascii_lowercase();
    let is_kustomization = match (api_version, kind) {
        (Some(api_version), _) => split_api_version(api_version).0 == "kustomize.config.k8s.io",
        (None, Some(kind)) => kind == "Kustomization",
        (None, None) => file_name.split('.').next() == Some("kustomization"),
    };
    let leave_out = "name the manifests with -f and leave this file out; give a chart to --chart";
    let stray = |cause| Err(Problem::new(line, Code::NotAManifest, cause, leave_out));
    match (api_version, kind, inherited) {
        _ if is_kustomization => Err(Problem::new(
            line,
            Code::NotAManifest,
            "this is a kustomization, not a manifest",
            "build its folder with -k DIR",
        )),
        (Some(api_version), Some(kind), _) => checked(Type { api_version, kind }, line),
        (None, None, Some(inherited)) => Ok(inherited),
        (None, None, None) => stray(
            "no apiVersion and no kind: this looks like a values or settings file, not a manifest",
        ),
        (Some(_), None, _) if file_name == "chart.yaml" => {
            stray("this describes a Helm chart and is not a manifest")
        }
        (Some(_), None, _) => Err(Problem::object(
            line,
            "the object has no kind",
            "add `kind`",
        )),
        (None, Some(_), _) => Err(Problem::object(
            line,
            "the object has no apiVersion",
            "add `apiVersion`",
        )),
    }
}

fn checked(declared: Type, line: usize) -> Parsed<Type> {
    let word = |text: &str| {
        is_path_segment(text)
            && text
                .bytes()
                .all(|byte| byte.is_ascii_alphanumeric() || b"-._".contains(&byte))
    };
    if !declared.api_version.splitn(2, '/').all(word) {
        return Err(Problem::object(
            line,
            "apiVersion is not VERSION or GROUP/VERSION",
            "write it like `v1` or `apps/v1`",
        ));
    }
    if !word(declared.kind) || declared.kind.contains('.') {
        return Err(Problem::object(
            line,
            "kind is not a single word",
            "write it like `Deployment`; the group belongs in apiVersion",
        ));
    }
    Ok(declared)
}

/// A field that names something. Null and the empty string mean that it is absent.
fn identifier<'a>(parent: &'a Node, field: &str) -> Parsed<Option<&'a str>> {
    let Some(node) = parent.get(field).filter(|node| !node.is_null()) else {
        return Ok(None);
    };
    match node.text() {
        Some(text) if text.contains("{{") => Err(Problem::template(node.line)),
        Some(text) => Ok(Some(text).filter(|text| !text.is_empty())),
        None => Err(Problem::object(
            node.line,
            format!("{field} is not a string"),
            QUOTE_IT,
        )),
    }
}

fn is_path_segment(text: &str) -> bool {
    !matches!(text, "" | "." | "..")
        && !text.contains(|c: char| matches!(c, '/' | '%') || c.is_control())
}

/// What was found in an object besides its value.
#[derive(Default)]
pub struct Findings {
    pub problems: Vec<Problem>,
    pub warnings: Vec<(usize, String)>,
}

pub fn clean(node: &Node, declared: Type, findings: &mut Findings) -> Parsed<Value> {
    if node.size > limits::OBJECT_BYTES {
        return Err(Problem::too_large(node.line));
    }
    let (metadata, id) = identify(node, declared)?;
    let mut object = fields_except(node, &["status", "metadata"]);
    object.insert("apiVersion".into(), declared.api_version.into());
    object.insert("kind".into(), declared.kind.into());
    object.insert(
        "metadata".into(),
        clean_metadata(metadata, &id, findings).into(),
    );
    if id.is_secret() {
        fold_string_data(node, &id, &mut object, findings);
    }
    Ok(object.into())
}

fn identify<'a>(node: &'a Node, declared: Type) -> Parsed<(&'a Node, ObjectId)> {
    let nameless = || {
        let hint = "give it a metadata.name: with generateName alone it could never be found again";
        Problem::new(
            node.line,
            Code::NamelessObject,
            format!("the {} has no metadata.name", declared.kind),
            hint,
        )
    };
    let metadata = node.get("metadata").ok_or_else(nameless)?;
    let segment = |field| match identifier(metadata, field)? {
        Some(text) if !is_path_segment(text) => {
            let line = metadata.get(field).unwrap_or(metadata).line;
            let hint = "it may not be `.` or `..`, nor contain `/`, `%` or control characters";
            Err(Problem::new(
                line,
                Code::BadName,
                format!("metadata.{field} of the {} is not valid", declared.kind),
                hint,
            ))
        }
        sound => Ok(sound),
    };
    let name = segment("name")?.ok_or_else(nameless)?;
    let group = split_api_version(declared.api_version).0;
    Ok((
        metadata,
        ObjectId::new(
            group,
            declared.kind,
            segment("namespace")?.unwrap_or_default(),
            name,
        ),
    ))
}

fn fields_except(node: &Node, left_out: &[&str]) -> Map<String, Value> {
    let kept = node
        .entries()
        .into_iter()
        .flatten()
        .filter(|(key, _)| !left_out.contains(&key.as_str()));
    kept.map(|(key, node)| (key.clone(), node.to_value()))
        .collect()
}

/// An export has them, and their writers would take them back at the next change.
const SERVER_SET_ANNOTATIONS: [&str; 3] = [
    LAST_APPLIED,
    "deployment.kubernetes.io/revision",
    "deprecated.daemonset.template.generation",
];

fn clean_metadata(node: &Node, id: &ObjectId, findings: &mut Findings) -> Map<String, Value> {
    let mut metadata = fields_except(node, &SERVER_SET);
    if id.namespace.is_empty() {
        metadata.remove("namespace");
    }
    for field in ["labels", "annotations"] {
        let Some(entries) = strings(node, field, id, findings) else {
            continue;
        };
        let mut cleaned: Map<_, _> = entries
            .into_iter()
            .map(|(key, text)| (key.into(), text.into()))
            .collect();
        let written = cleaned.len();
        cleaned.retain(|key, _| {
            field != "annotations" || !SERVER_SET_ANNOTATIONS.contains(&key.as_str())
        });
        if written > 0 && cleaned.is_empty() {
            metadata.remove(field);
        } else {
            metadata.insert(field.into(), cleaned.into());
        }
    }
    metadata
}

/// The server never reads `stringData` back, so a key removed from it would stay in the Secret for ever.
fn fold_string_data(
    node: &Node,
    id: &ObjectId,
    object: &mut Map<String, Value>,
    findings: &mut Findings,
) {
    let (encoded, plain) = (
        strings(node, "data", id, findings),
        strings(node, "stringData", id, findings),
    );
    object.remove("stringData");
    if encoded.is_some() || plain.is_some() {
        let encoded = encoded
            .into_iter()
            .flatten()
            .map(|(key, text)| (key, text.to_owned()));
        let plain = plain
            .into_iter()
            .flatten()
            .map(|(key, text)| (key, STANDARD.encode(text)));
        object.insert("data".into(), encoded.chain(plain).collect());
    }
}

/// A mapping of strings, in which the server reads null as the empty string.
fn strings<'a>(
    parent: &'a Node,
    field: &str,
    id: &ObjectId,
    findings: &mut Findings,
) -> Option<Vec<(&'a str, &'a str)>> {
    let node = parent.get(field).filter(|node| !node.is_null())?;
    let Some(entries) = node.entries() else {
        findings.problems.push(Problem::object(
            node.line,
            format!("{id}: {field} is not a mapping"),
            "write it as `key: value` lines",
        ));
        return None;
    };
    // After a slip such as `{password:x}`, even a key of a Secret holds its value.
    let secret = matches!(field, "data" | "stringData");
    let mut strings = Vec::new();
    for (key, value) in entries {
        if value.is_null() && secret {
            findings.warnings.push((
                value.line,
                format!("{id}: a key in {field} has no value, so it will be empty"),
            ));
        } else if !value.is_null() && value.text().is_none() {
            let what = if secret {
                "a value".into()
            } else {
                format!("{key:?}")
            };
            findings.problems.push(Problem::object(
                value.line,
                format!("{id}: {what} in {field} is not a string"),
                QUOTE_IT,
            ));
        }
        strings.push((key.as_str(), value.text().unwrap_or_default()));
    }
    Some(strings)
}
