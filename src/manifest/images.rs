//! The container images that an object uses.

use serde_json::Value;

use crate::model::{Json, ObjectId, pointer_segment};

const CONTAINER_LISTS: [&str; 3] = ["containers", "initContainers", "ephemeralContainers"];

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ImageUse {
    /// The JSON pointer to the image string.
    pub pointer: String,
    pub image: String,
}

/// Pod specs are known by their shape, so those in custom resources count too.
pub fn images(object: &Value) -> Vec<ImageUse> {
    let mut found = Vec::new();
    // A CRD's defaults and examples may look like pods, but run nothing.
    if !ObjectId::of(object).is_crd() {
        collect(object, &mut String::new(), &mut found);
    }
    found
}

fn collect(value: &Value, pointer: &mut String, found: &mut Vec<ImageUse>) {
    let Some(fields) = value.as_object() else {
        for (index, item) in value.as_array().into_iter().flatten().enumerate() {
            descend(item, &index.to_string(), pointer, found);
        }
        return;
    };
    for (key, child) in fields {
        let inside = match key.as_str() {
            "volumes" => Some("/image/reference"),
            key => CONTAINER_LISTS.contains(&key).then_some("/image"),
        };
        if let (Some(inside), Some(items)) = (inside, child.as_array()) {
            let named = items
                .iter()
                .map(|item| item.text(inside))
                .enumerate()
                .filter(|(_, image)| !image.is_empty());
            found.extend(named.map(|(index, image)| ImageUse {
                pointer: format!("{pointer}/{key}/{index}{inside}"),
                image: image.into(),
            }));
        }
        descend(child, key, pointer, found);
    }
}

fn descend(child: &Value, key: &str, pointer: &mut String, found: &mut Vec<ImageUse>) {
    if child.is_object() || child.is_array() {
        let length = pointer.len();
        pointer.extend(["/", &pointer_segment(key)]);
        collect(child, pointer, found);
        pointer.truncate(length);
    }
}

/// `REPOSITORY[:TAG][@DIGEST]`, split but not validated.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ImageName {
    /// As written: no default registry is added.
    pub repository: String,
    pub tag: Option<String>,
    pub digest: Option<String>,
}

impl ImageName {
    pub fn parse(image: &str) -> Self {
        let (name, digest) = image
            .split_once('@')
            .map_or((image, None), |(name, digest)| (name, Some(digest)));
        // A colon before the last slash is a registry's port.
        let tagged = name.rsplit_once(':').filter(|(_, tag)| !tag.contains('/'));
        let (repository, tag) =
            tagged.map_or((name, None), |(repository, tag)| (repository, Some(tag)));
        Self {
            repository: repository.into(),
            tag: tag.map(Into::into),
            digest: digest.map(Into::into),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn images_are_found_in_pod_specs_at_any_depth() {
        let pod = json!({
            "containers": [{"name": "patched"}, {"image": "a"}],
            "ephemeralContainers": [{"image": "b"}],
            "initContainers": [{"image": "c"}],
            "volumes": [{"rbd": {"image": "disk"}}, {"image": {"reference": "d"}}],
        });
        let mut object = json!({"apiVersion": "x.test/v1", "kind": "Fleet", "spec": {"a/b~": [{"spec": pod}], "image": "no"}});
        let found = images(&object);
        assert_eq!(
            found
                .iter()
                .map(|used| used.image.as_str())
                .collect::<Vec<_>>(),
            ["a", "b", "c", "d"]
        );
        assert!(
            found
                .iter()
                .all(|used| object.text(&used.pointer) == used.image)
        );

        object["apiVersion"] = "apiextensions.k8s.io/v1".into();
        object["kind"] = "CustomResourceDefinition".into();
        assert_eq!(images(&object), []);
    }

    #[test]
    fn names_split_into_repository_tag_and_digest() {
        for (image, parts) in [
            ("nginx", ("nginx", None, None)),
            ("host:5000/app", ("host:5000/app", None, None)),
            ("host:5000/app:1.2", ("host:5000/app", Some("1.2"), None)),
            ("app@sha256:ab", ("app", None, Some("sha256:ab"))),
            ("app:1@sha256:ab", ("app", Some("1"), Some("sha256:ab"))),
        ] {
            let name = ImageName::parse(image);
            assert_eq!(
                (
                    name.repository.as_str(),
                    name.tag.as_deref(),
                    name.digest.as_deref()
                ),
                parts
            );
        }
    }
}
