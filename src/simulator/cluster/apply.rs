//! Server-side apply, simplified: a map has a field for each key, and a list is one field.

use serde_json::{Map, Value, json};

use crate::model::Json;

type Path = Vec<String>;

pub struct Conflict {
    pub manager: String,
    pub field: String,
}

struct Manager {
    name: String,
    fields: Vec<Path>,
}

/// What `manager` makes of `live` by applying `wanted`.
pub fn merge(
    live: Option<&Value>,
    wanted: &Value,
    manager: &str,
    force: bool,
) -> Result<Value, Vec<Conflict>> {
    let mut merged = live.cloned().unwrap_or_else(|| identity(wanted));
    let mut claimed = leaves(wanted, "");
    claimed.retain(|path| !is_identity(path));
    let (ours, mut managers): (Vec<Manager>, Vec<Manager>) = managers_of(&merged)
        .into_iter()
        .partition(|known| known.name == manager);

    let mut conflicts = Vec::new();
    for other in &mut managers {
        let is_contested =
            |path: &mut Path| claimed.contains(path) && find(&merged, path) != find(wanted, path);
        for path in other.fields.extract_if(.., is_contested) {
            conflicts.push(Conflict {
                manager: other.name.clone(),
                field: format!(".{}", path.join(".")),
            });
        }
    }
    if !conflicts.is_empty() && !force {
        return Err(conflicts);
    }
    for path in ours.iter().flat_map(|ours| &ours.fields) {
        if !claimed.contains(path) && managers.iter().all(|other| !other.fields.contains(path)) {
            remove(&mut merged, path);
        }
    }
    for path in &claimed {
        *path.iter().fold(&mut merged, |value, key| &mut value[key]) = find(wanted, path).clone();
    }
    managers.insert(
        0,
        Manager {
            name: manager.into(),
            fields: claimed,
        },
    );
    managers.retain(|manager| !manager.fields.is_empty());
    merged["metadata"]["managedFields"] = managers.iter().map(Manager::entry).collect();
    Ok(merged)
}

impl Manager {
    fn entry(&self) -> Value {
        let mut tree = json!({});
        for path in &self.fields {
            *path
                .iter()
                .fold(&mut tree, |node, key| &mut node[format!("f:{key}")]) = json!({});
        }
        let mut entry = json!({"manager": self.name, "operation": "Apply"});
        entry["fieldsV1"] = tree;
        entry
    }
}

fn managers_of(object: &Value) -> Vec<Manager> {
    let manager = |entry: &Value| Manager {
        name: entry.text("/manager").into(),
        fields: leaves(&entry["fieldsV1"], "f:"),
    };
    object
        .list("/metadata/managedFields")
        .iter()
        .map(manager)
        .collect()
}

fn identity(wanted: &Value) -> Value {
    let mut object = json!({"apiVersion": wanted["apiVersion"], "kind": wanted["kind"], "metadata": {"name": wanted.name()}});
    if let Some(namespace) = wanted["metadata"].get("namespace") {
        object["metadata"]["namespace"] = namespace.clone();
    }
    object
}

fn is_identity(path: &[String]) -> bool {
    match path {
        [key] => key == "apiVersion" || key == "kind",
        [parent, key] => {
            parent == "metadata"
                && matches!(
                    key.as_str(),
                    "name" | "namespace" | "uid" | "resourceVersion"
                )
        }
        _ => false,
    }
}

/// The paths of a tree that end in anything but a map with keys. Each key loses `prefix`.
fn leaves(tree: &Value, prefix: &str) -> Vec<Path> {
    fn collect(map: &Map<String, Value>, prefix: &str, path: &mut Path, found: &mut Vec<Path>) {
        for (key, child) in map {
            let Some(key) = key.strip_prefix(prefix) else {
                continue;
            };
            path.push(key.into());
            match child.as_object() {
                Some(map) if !map.is_empty() => collect(map, prefix, path, found),
                _ => found.push(path.clone()),
            }
            path.pop();
        }
    }
    let mut found = Vec::new();
    if let Some(map) = tree.as_object() {
        collect(map, prefix, &mut Vec::new(), &mut found);
    }
    found
}

fn find<'a>(object: &'a Value, path: &[String]) -> &'a Value {
    path.iter().fold(object, |value, key| &value[key])
}

/// A map that this leaves empty goes too.
fn remove(object: &mut Value, path: &[String]) {
    let (Some(map), [key, rest @ ..]) = (object.as_object_mut(), path) else {
        return;
    };
    let Some(child) = map.get_mut(key) else {
        return;
    };
    remove(child, rest);
    if rest.is_empty() || child.as_object().is_some_and(Map::is_empty) {
        map.remove(key);
    }
}
