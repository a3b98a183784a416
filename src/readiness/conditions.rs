//! Reading an object's conditions.

use jiff::Timestamp;
use serde_json::Value;

use crate::model::Json;

/// The condition of this type, if it has this status.
pub fn condition<'a>(object: &'a Value, kind: &str, status: &str) -> Option<&'a Value> {
    object
        .condition(kind)
        .filter(|condition| condition["status"] == status)
}

/// A condition's reason and message.
pub fn explanation(condition: &Value) -> String {
    match (condition.text("/reason"), condition.text("/message")) {
        ("", text) | (text, "") => text.into(),
        (reason, message) => format!("{reason}: {message}"),
    }
}

pub fn time(value: &Value) -> Option<Timestamp> {
    value.as_str()?.parse().ok()
}
