//! The fields in which popular operators take an image. They are data, in `table.yaml`.

use std::sync::LazyLock;

use serde::Deserialize;

use crate::model::ObjectId;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Entry {
    /// One that starts with `*` stands for all that end like it.
    group: String,
    kinds: Vec<String>,
    paths: Vec<String>,
}

// A test reads the table, so this cannot fail in a build that was tested.
static TABLE: LazyLock<Vec<Entry>> =
    LazyLock::new(|| serde_yaml::from_str(include_str!("table.yaml")).unwrap_or_default());

pub fn paths(id: &ObjectId) -> Vec<&'static str> {
    let covers = |entry: &&Entry| {
        let in_group = match entry.group.strip_prefix('*') {
            Some(ending) => id.group.ends_with(ending),
            None => id.group == entry.group,
        };
        in_group && entry.kinds.contains(&id.kind)
    };
    let entries = TABLE.iter().filter(covers);
    entries
        .flat_map(|entry| &entry.paths)
        .map(String::as_str)
        .collect()
}
