//! Whether a manifest is the one that its lock report describes.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use saphyr_parser::{Event, Parser};
use serde::Deserialize;
use serde_json::Value;

use super::{
    Checked, HEAD_NAME, Item, Report,
    patterns::{self, ROLES},
    require,
};
use crate::{
    document::{Provenance, policy::ImageRole},
    model::{Code, Digest, Error, Json, ObjectId, Result, pointer_segment},
};

const DEEPEST: usize = 64;
/// The one place outside a container where an image may stand: the admin's, in `data.image`.
const ADMISSION_CONFIGMAP: &str = "ql3-plugin-package-secret-action-admission";

/// A manifest and its report, found to agree.
#[derive(Debug)]
pub struct Bundle {
    pub provenance: Provenance,
    /// Where the control role runs, and so where the head lives.
    pub namespace: String,
    /// As rules of a policy, which counts containers only.
    pub roles: BTreeMap<String, ImageRole>,
    /// Each object, with a role for each image that it names.
    pub(super) objects: Vec<(Item, Vec<&'static str>)>,
}

fn mismatch(why: String) -> Error {
    Error::refused(
        Code::QinglongMismatch,
        format!("the manifest does not fit the lock report: {why}"),
    )
    .hint("use the manifest and the report of one release, both unchanged")
}

impl Report {
    pub fn check_digest_of(&self, manifest: &[u8]) -> Result<()> {
        let (
            found,
            Provenance {
                manifest_digest,
                release,
                ..
            },
        ) = (Digest::of(manifest), &self.provenance);
        let otherwise = format!(
            "it is {found}, and the manifest of {} is {manifest_digest}",
            release.version
        );
        require(found == *manifest_digest, otherwise).map_err(mismatch)
    }

    pub fn bundle(self, manifest: &[u8]) -> Result<Bundle> {
        self.check_digest_of(manifest)?;
        self.inspect(manifest).map_err(mismatch)
    }

    fn inspect(self, manifest: &[u8]) -> Checked<Bundle> {
        let (mut objects, mut homes, mut admissions) = (Vec::new(), BTreeSet::new(), 0);
        for object in documents(manifest)? {
            let id = ObjectId::of(&object);
            let roles = self
                .roles_of(&object)
                .map_err(|why| format!("{id}: {why}"))?;
            homes.extend(roles.contains(&"control").then(|| id.namespace.clone()));
            admissions += usize::from(is_admission(&object));
            let namespace = object.at("/metadata/namespace").as_str().map(Into::into);
            let item = Item {
                api_version: object.text("/apiVersion").into(),
                kind: id.kind,
                namespace,
                name: id.name,
            };
            let is_whole =
                !item.api_version.is_empty() && !item.kind.is_empty() && !item.name.is_empty();
            require(is_whole, "a document has no apiVersion, kind or name")?;
            objects.push((item, roles));
        }
        let count = |what: &str, found: usize, reported: usize| {
            require(
                found == reported,
                format!("it has {found} {what}, and the report says {reported}"),
            )
        };
        count("objects", objects.len(), self.counts.resources)?;
        let with_images = objects
            .iter()
            .filter(|(_, roles)| !roles.is_empty())
            .count();
        count(
            "objects with a role's image",
            with_images,
            self.counts.changed_resources,
        )?;
        count(
            "admission ConfigMaps",
            admissions,
            self.counts.admission_authority_count,
        )?;
        let mut roles = BTreeMap::new();
        for image in &self.images {
            let uses = objects
                .iter()
                .flat_map(|(_, roles)| roles)
                .filter(|role| **role == image.name)
                .count();
            count(
                &format!("uses of the {} image", image.name),
                uses,
                image.count,
            )?;
            let containers =
                uses.saturating_sub(if image.name == "admin" { admissions } else { 0 });
            let repository = image.reference.split('@').next().unwrap_or_default().into();
            let rule = ImageRole {
                repository,
                count: containers.try_into().ok(),
            };
            roles.extend((containers > 0).then(|| (image.name.clone(), rule)));
        }
        require(
            homes.len() == 1,
            "the control role does not run in exactly one namespace",
        )?;
        let namespace = homes.pop_first().unwrap_or_default();
        let head = ObjectId::new("", "ConfigMap", &namespace, HEAD_NAME);
        require(
            objects.iter().all(|(item, _)| item.id() != head),
            "it holds QingLong's own head",
        )?;
        Ok(Bundle {
            provenance: self.provenance,
            namespace,
            roles,
            objects,
        })
    }

    fn roles_of(&self, object: &Value) -> Checked<Vec<&'static str>> {
        let (template, places) = image_places(object)?;
        let mut mentions = Vec::new();
        find_mentions(object, "", 0, &mut mentions)?;
        let mut roles = Vec::new();
        for (pointer, text) in mentions {
            require(
                places.contains(&pointer),
                format!("{pointer} names a role's image outside a container"),
            )?;
            let role = ROLES
                .iter()
                .zip(&self.images)
                .find(|(_, image)| image.reference == text);
            roles.push(
                role.ok_or_else(|| format!("{pointer} is not the image that the report pins"))?
                    .0
                    .name,
            );
        }
        require(
            !is_admission(object) || roles == ["admin"],
            "/data/image is not the admin image",
        )?;
        if !roles.is_empty() {
            require(
                patterns::is_name(object.text("/metadata/namespace")),
                "it does not name its namespace",
            )?;
            [""].into_iter()
                .chain(template)
                .try_for_each(|place| self.check_annotations(object, place))?;
        }
        Ok(roles)
    }

    fn check_annotations(&self, object: &Value, place: &str) -> Checked {
        let lock = &self.provenance;
        [
            ("set-digest", lock.release_set_digest.to_string()),
            (
                "catalog-manifest-digest",
                lock.catalog_manifest_digest.to_string(),
            ),
            (
                "catalog-report-digest",
                lock.catalog_report_digest.to_string(),
            ),
            ("source-revision", lock.release.source_revision.clone()),
            ("version", lock.release.version.clone()),
        ]
        .iter()
        .try_for_each(|(name, value)| {
            let key = format!("qinglong.io/release-{name}");
            let fits = object.at(place).annotation(&key) == Some(value);
            require(
                fits,
                format!("annotation {key} in {place}/metadata is not {value}"),
            )
        })
    }
}

fn is_admission(object: &Value) -> bool {
    object["kind"] == "ConfigMap" && object.name() == ADMISSION_CONFIGMAP
}

/// The pod template, if there is one, and every pointer at which an image may stand.
fn image_places(object: &Value) -> Checked<(Option<&'static str>, Vec<String>)> {
    let template = match object.text("/kind") {
        "Deployment" | "StatefulSet" | "DaemonSet" | "ReplicaSet" | "Job" => Some("/spec/template"),
        "CronJob" => Some("/spec/jobTemplate/spec/template"),
        "Pod" => None,
        _ => {
            return Ok((
                None,
                is_admission(object)
                    .then(|| "/data/image".into())
                    .into_iter()
                    .collect(),
            ));
        }
    };
    let spec = format!("{}/spec", template.unwrap_or_default());
    require(
        object.pointer(&spec).is_none_or(Value::is_object),
        format!("{spec} is not a pod spec"),
    )?;
    let mut places = Vec::new();
    for list in
        ["initContainers", "containers", "ephemeralContainers"].map(|key| format!("{spec}/{key}"))
    {
        let is_list = |found: &Value| {
            found
                .as_array()
                .is_some_and(|all| all.iter().all(Value::is_object))
        };
        require(
            object.pointer(&list).is_none_or(is_list),
            format!("{list} is not a list of containers"),
        )?;
        places.extend((0..object.list(&list).len()).map(|index| format!("{list}/{index}/image")));
    }
    Ok((template, places))
}

/// Collects every string that holds the name of a role's image, with its pointer.
fn find_mentions<'a>(
    value: &'a Value,
    at: &str,
    depth: usize,
    found: &mut Vec<(String, &'a str)>,
) -> Checked {
    require(
        depth <= DEEPEST,
        format!("it is nested deeper than {DEEPEST} levels"),
    )?;
    match value {
        Value::String(text) if ROLES.iter().any(|role| text.contains(role.image)) => {
            found.push((at.into(), text))
        }
        Value::Array(items) => {
            for (index, item) in items.iter().enumerate() {
                find_mentions(item, &format!("{at}/{index}"), depth + 1, found)?;
            }
        }
        Value::Object(fields) => {
            for (key, field) in fields {
                let is_sound = !key.is_empty() && !key.contains(|c: char| c.is_ascii_control());
                require(
                    is_sound,
                    format!("a key in {at} is empty or has a control character"),
                )?;
                find_mentions(
                    field,
                    &format!("{at}/{}", pointer_segment(key)),
                    depth + 1,
                    found,
                )?;
            }
        }
        _ => {}
    }
    Ok(())
}

/// The documents as they are written: a lock's objects have lost their `status` and encoded their `stringData`.
fn documents(manifest: &[u8]) -> Checked<Vec<Value>> {
    const NOT_YAML: &str = "it is not YAML without repeated keys";
    let text = std::str::from_utf8(manifest)
        .map_err(|_| "it is not UTF-8")?
        .trim_start_matches('\u{feff}');
    let mut collections = HashSet::new();
    for event in Parser::new_from_str(text) {
        match event.map_err(|_| NOT_YAML)? {
            (Event::MappingStart(anchor, ..) | Event::SequenceStart(anchor, ..), _) => {
                collections.insert(anchor);
            }
            (Event::Alias(anchor), span) if collections.contains(&anchor) => {
                return Err(format!(
                    "line {} is an alias of a map or list",
                    span.start.line()
                ));
            }
            _ => {}
        }
    }
    let mut objects = Vec::new();
    for document in serde_yaml::Deserializer::from_str(text) {
        let yaml = serde_yaml::Value::deserialize(document).map_err(|_| NOT_YAML)?;
        objects.extend(
            Some(serde_json::to_value(yaml).map_err(|_| NOT_YAML)?)
                .filter(|object| !object.is_null()),
        );
    }
    Ok(objects)
}
