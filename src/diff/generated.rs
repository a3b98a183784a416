//! Values that a chart makes up at each render, and how those that exist are kept.

use std::collections::BTreeMap;

use base64::{Engine, engine::general_purpose::STANDARD};
use serde_json::{Value, json};
use x509_cert::{Certificate, der::DecodePem, ext::pkix::SubjectAltName, name::Name};

use super::{
    compare::differences,
    mixed_text::{fixed_text, with_generated_parts_of},
    path::FieldPath,
};
use crate::{
    document::{Field, Generated, Lock},
    model::{Code, Digest, Error, Json, ObjectId, Result},
};

/// The fields in which two renders of the same chart and values differ.
pub fn generated(first: &[Value], second: &[Value]) -> Result<Vec<Generated>> {
    if !are_alike(first, second) {
        return Err(Error::input(
            Code::HelmFailed,
            "the chart renders other objects each time",
        )
        .hint("set the value that it chooses at random, or by the time"));
    }
    let mut found = Vec::new();
    for (index, (one, other)) in first.iter().zip(second).enumerate() {
        for path in differences(one, other) {
            // A label or an annotation is a stamp as a whole, however much of two stamps is the same.
            let is_a_stamp = path.field_names().contains(&"metadata");
            let (mut fixed, mut encoded) = (Vec::new(), false);
            if !is_a_stamp && let Some(texts) = text_at(one, &path).zip(text_at(other, &path)) {
                let inner = decoded(&texts.0).zip(decoded(&texts.1));
                let (one, other) = inner.as_ref().unwrap_or(&texts);
                fixed = fixed_text(one, other);
                encoded = inner.is_some() && !fixed.is_empty();
            }
            let field = Field {
                object: index,
                path: path.keys(),
            };
            found.push(Generated {
                field,
                fixed,
                encoded,
            });
        }
    }
    Ok(found)
}

/// Whether the objects of two renders can be paired by their places.
pub fn are_alike(first: &[Value], second: &[Value]) -> bool {
    first.len() == second.len()
        && first
            .iter()
            .zip(second)
            .all(|(a, b)| a["kind"] == b["kind"])
}

fn decoded(text: &str) -> Option<String> {
    String::from_utf8(STANDARD.decode(text).ok()?).ok()
}

fn is_encoded(object: &Value, path: &FieldPath) -> bool {
    ObjectId::of(object).is_secret() && path.parent() == FieldPath::of(&["data"])
}

/// A field's value as people would read it. `None` for a Secret's binary value.
pub(super) fn text_at(object: &Value, path: &FieldPath) -> Option<String> {
    match path.find(object)? {
        Value::String(text) if is_encoded(object, path) => decoded(text),
        Value::String(text) => Some(text.clone()),
        other => Some(format!("{other:#}")),
    }
}

fn set_text(object: &mut Value, path: &FieldPath, text: &str) -> Option<()> {
    let is_encoded = is_encoded(object, path);
    let place = path.find_mut(object)?;
    *place = match place {
        Value::String(_) if is_encoded => STANDARD.encode(text).into(),
        Value::String(_) => text.into(),
        _ => serde_json::from_str(text).ok()?,
    };
    Some(())
}

fn generated_of(lock: &Lock) -> impl Iterator<Item = (&Generated, usize, FieldPath)> {
    let all = lock.chart.iter().flat_map(|chart| &chart.generated);
    all.map(|it| (it, it.field.object, FieldPath::from_keys(&it.field.path)))
}

/// The places of the objects whose very name is generated.
fn randomly_named(lock: &Lock) -> impl Iterator<Item = usize> {
    let name = FieldPath::of(&["metadata", "name"]);
    generated_of(lock)
        .filter(move |(_, _, path)| *path == name)
        .map(|(_, index, _)| index)
}

/// The lock's objects, with each generated name as `earlier` had it. They are paired by kind, in order.
pub fn with_earlier_names(lock: &Lock, earlier: Option<&Lock>) -> Vec<Value> {
    let mut objects = lock.objects.clone();
    let Some(earlier) = earlier else {
        return objects;
    };
    let mut old: Vec<&Value> = randomly_named(earlier)
        .map(|index| &earlier.objects[index])
        .collect();
    for index in randomly_named(lock) {
        if let Some(place) = old
            .iter()
            .position(|it| it["kind"] == objects[index]["kind"])
        {
            objects[index]["metadata"]["name"] = old.remove(place).name().into();
        }
    }
    objects
}

/// The generated fields of `lock` whose value in `live` is another. `live` has a place for each of its objects.
pub fn would_change(lock: &Lock, live: &[Option<Value>]) -> Vec<(usize, FieldPath)> {
    let differs = |index: usize, path: &FieldPath| {
        let existing = live[index].as_ref().and_then(|live| path.find(live));
        existing.is_some_and(|value| path.find(&lock.objects[index]) != Some(value))
    };
    let all = generated_of(lock).map(|(_, index, path)| (index, path));
    all.filter(|(index, path)| differs(*index, path)).collect()
}

/// What there is to keep.
pub struct Existing<'a> {
    /// By an object's place in the lock.
    pub live: &'a [Option<Value>],
    /// The release's last lock, for the objects that are not live.
    pub earlier: Option<&'a Lock>,
    /// Then nothing but what is generated can differ from what exists.
    pub has_same_inputs: bool,
}

/// `objects` are the lock's, from [`with_earlier_names`]. Gives each generated field the value that it has already.
pub fn keep_generated(
    lock: &Lock,
    mut objects: Vec<Value>,
    existing: &Existing<'_>,
) -> Result<Vec<Value>> {
    let (mut kept, mut fresh) = (Vec::new(), Vec::new());
    for (generated, index, path) in generated_of(lock) {
        let id = ObjectId::of(&objects[index]);
        let earlier = existing
            .earlier
            .iter()
            .flat_map(|lock| &lock.objects)
            .filter(|it| ObjectId::of(it) == id);
        let mut sources = existing.live[index].iter().chain(earlier);
        let Some((source, value)) = sources.find_map(|it| Some((it, path.find(it)?))) else {
            fresh.push((index, path));
            continue;
        };
        let new = text_at(&lock.objects[index], &path);
        let is_for_others = || {
            let old = text_at(source, &path);
            let [new, old] = [&new, &old].map(|it| it.as_deref().and_then(certified_names));
            new.is_some() && old.is_some() && new != old
        };
        if !existing.has_same_inputs && is_for_others() {
            return Err(cannot_keep(format!(
                "{id} {path} is a certificate for other names than the chart now asks for"
            )));
        }
        if generated.fixed.is_empty() || existing.has_same_inputs {
            if let Some(place) = path.find_mut(&mut objects[index]) {
                place.clone_from(value);
            }
        } else {
            let texts = new.clone().zip(text_at(source, &path));
            let mixed = texts.and_then(|(new, old)| mix(generated, &new, &old));
            mixed.and_then(|text| set_text(&mut objects[index], &path, &text)).ok_or_else(|| {
                cannot_keep(format!("{id} {path} mixes a generated value with text that changes, and the two cannot be told apart"))
            })?;
        }
        kept.extend(new.zip(text_at(&objects[index], &path)));
    }
    for (index, path) in fresh {
        follow_the_kept(&mut objects[index], &path, &kept)?;
    }
    renew_checksums(lock, &mut objects, existing.live);
    Ok(objects)
}

/// The text of `new`, with the generated parts of `old`.
fn mix(generated: &Generated, new: &str, old: &str) -> Option<String> {
    if !generated.encoded {
        return with_generated_parts_of(&generated.fixed, new, old);
    }
    let mixed = with_generated_parts_of(&generated.fixed, &decoded(new)?, &decoded(old)?)?;
    Some(STANDARD.encode(mixed))
}

/// The subject and the alternative names of a certificate in PEM, or in PEM in base64.
fn certified_names(text: &str) -> Option<(Name, Option<SubjectAltName>)> {
    let pem = decoded(text).unwrap_or_else(|| text.into());
    let certificate = Certificate::from_pem(pem.trim()).ok()?;
    let signed = certificate.tbs_certificate();
    let alternatives = signed.get_extension::<SubjectAltName>().ok()?;
    Some((
        signed.subject().clone(),
        alternatives.map(|(_, names)| names),
    ))
}

/// A chart restarts pods with a checksum of what they read. One that covers a generated value is generated too, and
/// has been kept. It still has to change when the rest of what it covers does.
fn renew_checksums(lock: &Lock, objects: &mut [Value], live: &[Option<Value>]) {
    let mut changing = BTreeMap::new();
    for (_, index, _) in generated_of(lock) {
        let data = &objects[index]["data"];
        if live[index]
            .as_ref()
            .is_some_and(|live| live["data"] != *data)
        {
            changing.insert(objects[index].name().to_owned(), data.clone());
        }
    }
    let annotations = FieldPath::of(&["spec", "template", "metadata", "annotations"]);
    for (_, index, path) in generated_of(lock) {
        let Some(kept) = text_at(&objects[index], &path) else {
            continue;
        };
        let is_a_hash = kept.len() >= 32 && kept.bytes().all(|it| it.is_ascii_hexdigit());
        if path.parent() != annotations || !is_a_hash {
            continue;
        }
        let pod = objects[index].at("/spec/template/spec").to_string();
        let is_read = |(name, _): &(&String, &Value)| pod.contains(&format!("\"{name}\""));
        let read: Vec<_> = changing.iter().filter(is_read).collect();
        if !read.is_empty() {
            let renewed = Digest::of_json(&json!([kept, read])).hex();
            set_text(&mut objects[index], &path, &renewed);
        }
    }
}

/// A field that does not exist yet may repeat a value that is kept. `kept` has each as rendered, and as kept.
fn follow_the_kept(object: &mut Value, path: &FieldPath, kept: &[(String, String)]) -> Result<()> {
    /// A shorter value may be in other text by chance.
    const DISTINCT: usize = 8;
    let Some(new) = text_at(object, path) else {
        return Ok(());
    };
    let mut text = new.clone();
    for (rendered, kept) in kept
        .iter()
        .filter(|(it, _)| it.len() >= DISTINCT || *it == new)
    {
        text = text
            .replace(rendered, kept)
            .replace(&STANDARD.encode(rendered), &STANDARD.encode(kept));
    }
    if text != new {
        set_text(object, path, &text);
    } else if is_pem(&new)
        && kept
            .iter()
            .any(|(rendered, kept)| rendered != kept && is_pem(kept))
    {
        let id = ObjectId::of(object);
        return Err(cannot_keep(format!(
            "{id} {path} is a new certificate or key, which would not fit those that are kept"
        )));
    }
    Ok(())
}

/// The second is the same in base64, as in a `caBundle`.
fn is_pem(text: &str) -> bool {
    text.contains("-----BEGIN") || text.starts_with("LS0tLS1CRUdJT")
}

fn cannot_keep(message: String) -> Error {
    Error::refused(Code::GeneratedValues, message).hint(
        "set that value in the chart's values, or add --regenerate to renew every generated value",
    )
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::document::Chart;

    fn map(name: &str, value: &str) -> Value {
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": {"key": value}})
    }

    fn lock(first: Vec<Value>, second: &[Value]) -> Lock {
        let mut lock: Lock =
            serde_json::from_value(json!({"schema": "", "name": "web", "version": null,
            "sources": [], "images": [], "objects": first}))
            .unwrap();
        lock.chart = Some(Chart {
            generated: generated(&lock.objects, second).unwrap(),
            ..Chart::default()
        });
        lock
    }

    fn kept(lock: &Lock, live: &[Option<Value>]) -> Result<Vec<Value>> {
        keep_generated(
            lock,
            lock.objects.clone(),
            &Existing {
                live,
                earlier: None,
                has_same_inputs: false,
            },
        )
    }

    #[test]
    fn a_new_field_repeats_the_value_that_is_kept() {
        let render = |password: &str| {
            vec![
                map("old", password),
                map("new", &format!("db://app:{password}@db")),
            ]
        };
        let lock = lock(render("aaaaaaaa"), &render("bbbbbbbb"));
        let live = [Some(map("old", "existing")), None];
        assert_eq!(would_change(&lock, &live).len(), 1);
        assert_eq!(kept(&lock, &live).unwrap(), render("existing"));
    }

    #[test]
    fn a_certificate_is_not_kept_beside_a_new_one_of_the_same_render() {
        let render = |n: u8| {
            vec![
                map("ca", &format!("-----BEGIN ca{n}")),
                map("leaf", &format!("-----BEGIN leaf{n}")),
            ]
        };
        let lock = lock(render(1), &render(2));
        let error = kept(&lock, &[Some(render(0).remove(0)), None]).unwrap_err();
        assert!(
            error
                .message
                .contains("ConfigMap/leaf .data.key is a new certificate"),
            "{error}"
        );
        assert_eq!(kept(&lock, &[None, None]).unwrap(), render(1));
    }

    #[test]
    fn a_generated_name_is_taken_from_the_last_lock() {
        let earlier = lock(vec![map("a-old", "1")], &[map("a-x", "1")]);
        let lock = lock(
            vec![map("fixed", "1"), map("a-new", "1")],
            &[map("fixed", "1"), map("a-y", "1")],
        );
        assert_eq!(
            with_earlier_names(&lock, Some(&earlier)),
            [map("fixed", "1"), map("a-old", "1")]
        );
    }
}
