//! The one image finder. It looks at each string of each object, and decides by where that stands and what it looks like.

use std::{
    collections::{BTreeSet, HashSet},
    ops::Range,
};

use serde_json::Value;

use super::{
    found::{Found, FoundBy, Images},
    repository, table,
    text::{self, Likeness},
};
use crate::{
    diff::FieldPath,
    document::{
        Field, Lock,
        policy::{ImageField, ImageRules, Policy},
    },
    manifest::{self, ImageName},
    model::{Json, ObjectId, pointer_segment},
    policy::kinds::{Kinds, Spelling},
};

/// Every image of a lock. One that an earlier version made lists only those of pod specs.
pub fn of_lock(lock: &Lock) -> BTreeSet<String> {
    let mut images = in_lock(lock).names();
    images.extend(lock.images.iter().cloned());
    images
}

pub fn in_lock(lock: &Lock) -> Images {
    find(&lock.objects, lock.policy.as_ref(), &lock.masked)
}

/// `masked` are the fields that depend on decrypted values.
pub fn find(objects: &[Value], policy: Option<&Policy>, masked: &[Field]) -> Images {
    let no_rules = ImageRules::default();
    let rules = policy
        .and_then(|it| it.images.as_ref())
        .unwrap_or(&no_rules);
    let in_pods: Vec<_> = objects.iter().map(manifest::images).collect();
    let registries: HashSet<String> = (in_pods.iter().flatten())
        .filter_map(|used| repository::split_host(&used.image).0.map(Into::into))
        .collect();
    let kinds = Kinds::with_definitions_in(objects);
    let mut images = Images::default();
    for (index, (object, in_pods)) in objects.iter().zip(&in_pods).enumerate() {
        let id = ObjectId::of(object);
        // A CRD's defaults and examples run nothing, and no part of a Secret may be shown.
        if id.is_crd() || id.is_secret() {
            continue;
        }
        let fields = rules.fields.iter().filter(|it| covers(it, &id, &kinds));
        let mut search = Search {
            index,
            in_pods: in_pods.iter().map(|used| used.pointer.as_str()).collect(),
            declared: fields
                .flat_map(|it| &it.paths)
                .map(String::as_str)
                .collect(),
            known: table::paths(&id),
            registries: &registries,
            pointer: String::new(),
            images: &mut images,
        };
        search.visit(object, "", false);
    }
    for field in masked {
        let value = FieldPath::from_keys(&field.path).find(&objects[field.object]);
        let text = value.map(Value::to_string).unwrap_or_default();
        let is_in_it = |it: &Found| it.object == Some(field.object) && text.contains(&it.image);
        // Both lists are shown, and a password can look like `NAME:TAG`.
        images.suspects.retain(|it| !is_in_it(it));
        images.uses.retain(|it| {
            it.by != FoundBy::Text || !is_in_it(it) || text::is_unmistakable(&it.image, &registries)
        });
    }
    images.dead_ends = dead_ends(rules, objects, &kinds, &images);
    apply_lists(rules, &mut images);
    images
}

/// `images.ignore` and `images.extra`.
fn apply_lists(rules: &ImageRules, images: &mut Images) {
    let repository = |image: &str| ImageName::parse(image).repository;
    let is_ignored = |it: &Found| {
        rules.ignore.contains(&it.image) || rules.ignore.contains(&repository(&it.image))
    };
    images
        .uses
        .retain(|it| !it.is_newly_found() || !is_ignored(it));
    for suspect in std::mem::take(&mut images.suspects) {
        let is_whole = repository(&suspect.image) != suspect.image;
        // `extra` says which version the program will add to a name that has none.
        let is_completed =
            !is_whole && rules.extra.iter().any(|it| repository(it) == suspect.image);
        if is_whole && rules.extra.contains(&suspect.image) {
            images.uses.push(Found {
                by: FoundBy::Policy,
                ..suspect
            });
        } else if !is_completed && !is_ignored(&suspect) {
            images.suspects.push(suspect);
        }
    }
    images.uses.sort_by(|a, b| {
        (a.object, &a.pointer, a.range.start).cmp(&(b.object, &b.pointer, b.range.start))
    });
    images.uses.extend(rules.extra.iter().map(|image| Found {
        image: image.clone(),
        by: FoundBy::Policy,
        object: None,
        pointer: "images.extra".into(),
        range: 0..0,
    }));
}

/// An entry without `object`, or for a kind that the release lacks, may be meant for another release.
fn dead_ends(rules: &ImageRules, objects: &[Value], kinds: &Kinds, images: &Images) -> Vec<String> {
    let is_for_this_release = |field: &&ImageField| {
        field.object.is_some()
            && objects
                .iter()
                .any(|it| covers(field, &ObjectId::of(it), kinds))
    };
    let paths = rules
        .fields
        .iter()
        .filter(is_for_this_release)
        .flat_map(|it| &it.paths);
    let finds_one = |path: &&String| images.uses.iter().any(|it| leads_to(path, &it.pointer));
    paths.filter(|path| !finds_one(path)).cloned().collect()
}

fn covers(field: &ImageField, id: &ObjectId, kinds: &Kinds) -> bool {
    field.object.as_ref().is_none_or(|object| {
        kinds.spells(&Spelling::new(&object.kind), id)
            && (object.name == "*" || object.name == id.name)
            && (object.namespace.as_ref())
                .is_none_or(|it| id.namespace.is_empty() || *it == id.namespace)
    })
}

/// The search of one object.
struct Search<'a> {
    index: usize,
    in_pods: HashSet<&'a str>,
    declared: Vec<&'a str>,
    known: Vec<&'a str>,
    registries: &'a HashSet<String>,
    pointer: String,
    images: &'a mut Images,
}

impl Search<'_> {
    /// `label` is what the value is called. `is_passed` says that a program gets it as an argument or a variable.
    fn visit(&mut self, value: &Value, label: &str, is_passed: bool) {
        match value {
            Value::String(text) => self.judge(text, label, is_passed),
            Value::Array(items) => {
                let mut label = label;
                for (place, item) in items.iter().enumerate() {
                    self.descend(&place.to_string(), item, label, is_passed);
                    if is_passed {
                        // As in ["--image", "NAME"].
                        let is_a_flag = |it: &&str| it.starts_with('-') && !it.contains('=');
                        label = item.as_str().filter(is_a_flag).unwrap_or_default();
                    }
                }
            }
            Value::Object(fields) => {
                self.note_split_image(value, label);
                for (key, child) in fields {
                    let label = if is_passed && key == "value" {
                        value.text("/name")
                    } else {
                        key
                    };
                    let is_passed = is_passed || matches!(key.as_str(), "args" | "command" | "env");
                    self.descend(&pointer_segment(key), child, label, is_passed);
                }
            }
            _ => {}
        }
    }

    fn descend(&mut self, step: &str, child: &Value, label: &str, is_passed: bool) {
        let length = self.pointer.len();
        self.pointer.extend(["/", step]);
        self.visit(child, label, is_passed);
        self.pointer.truncate(length);
    }

    fn judge(&mut self, text: &str, label: &str, is_passed: bool) {
        let is_at = |paths: &[&str]| paths.iter().any(|path| leads_to(path, &self.pointer));
        let (is_declared, is_known) = (is_at(&self.declared), is_at(&self.known));
        let whole = 0..text.len();
        if self.in_pods.contains(self.pointer.as_str()) {
            return self.add(text, whole, Some(FoundBy::PodSpec));
        }
        if is_declared && text::is_reference(text) {
            return self.add(text, whole, Some(FoundBy::Policy));
        }
        if is_known && text::is_reference(text) {
            // An operator may add a version of its own to a name that has none.
            let has_a_version = ImageName::parse(text).repository != text;
            return self.add(text, whole, has_a_version.then_some(FoundBy::Table));
        }
        for (range, likeness) in text::scan(text, label, self.registries) {
            let by = match likeness {
                Likeness::Sure | Likeness::Possible if is_declared => Some(FoundBy::Policy),
                Likeness::Sure if is_passed => Some(FoundBy::Text),
                _ => None,
            };
            self.add(text, range, by);
        }
    }

    /// Charts' values, and operators that copy them, give an image as `image: {repository: …, tag: …}`.
    fn note_split_image(&mut self, map: &Value, label: &str) {
        let name = map["repository"]
            .as_str()
            .or(map["name"].as_str())
            .unwrap_or_default();
        if label.to_ascii_lowercase().ends_with("image") && text::is_reference(name) {
            self.add(name, 0..name.len(), None);
        }
    }

    /// Without `by`, it is a suspect.
    fn add(&mut self, text: &str, range: Range<usize>, by: Option<FoundBy>) {
        let found = Found {
            image: text[range.clone()].into(),
            by: by.unwrap_or(FoundBy::Text),
            object: Some(self.index),
            pointer: self.pointer.clone(),
            range,
        };
        match by {
            Some(_) => self.images.uses.push(found),
            None => self.images.suspects.push(found),
        }
    }
}

fn leads_to(path: &str, pointer: &str) -> bool {
    let mut steps = pointer.split('/');
    let fits = |wanted: &str| {
        steps
            .next()
            .is_some_and(|step| wanted == "*" || wanted == step)
    };
    path.split('/').all(fits) && steps.next().is_none()
}
