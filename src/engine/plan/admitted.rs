//! What admission changes in a new object, as the plan shows it.

use serde_json::Value;

use crate::{diff, document::FieldChange};

const VARIES: &str = "(differs each time)";

/// `again` repeats the dry run. A name or a value that is random must not make a saved plan stale.
pub fn changes(
    sent: &Value,
    returned: &Value,
    masked: &[diff::FieldPath],
    again: impl FnOnce() -> Option<Value>,
) -> Vec<FieldChange> {
    let first = diff::admitted(sent, returned, masked);
    if first.is_empty() {
        return first;
    }
    let Some(second) = again().map(|returned| diff::admitted(sent, &returned, masked)) else {
        return first;
    };
    let steady = |field: FieldChange| {
        if second.contains(&field) {
            return field;
        }
        let has_one_path = second.iter().any(|other| other.path == field.path);
        // A random name is in the path, as the key of a list's item.
        let path = match field.path.rsplit_once('[') {
            Some((list, _)) if !has_one_path => format!("{list}[...]"),
            _ => field.path,
        };
        FieldChange {
            path,
            after: Some(VARIES.into()),
            ..field
        }
    };
    first.into_iter().map(steady).collect()
}
