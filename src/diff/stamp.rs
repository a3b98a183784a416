//! Values that admission writes by itself, such as a time or a request id. They differ in every dry run, so a diff
//! that held them would never settle, and a saved plan would always be stale.

use serde_json::Value;

use super::{
    compare::{content, written_paths},
    fields::{FieldSet, managers},
    path::{FieldPath, Segment},
};

/// The values in `predicted` that neither the lock nor any manager sets, and that are rewritten or are new labels
/// or annotations. A mutating webhook's changes are recorded for no manager.
pub fn stamps(live: &Value, predicted: &Value, wanted: &Value) -> Vec<FieldPath> {
    let mut paths = written_paths(&content(live), &content(predicted));
    paths.retain(|path| {
        let is_scalar = |object| path.find(object).is_some_and(|value| !value.is_object() && !value.is_array());
        let is_label = matches!(&path.0[..], [.., Segment::Field(map), _] if map == "annotations" || map == "labels");
        is_scalar(predicted) && (is_label || is_scalar(live)) && path.find(wanted).is_none()
    });
    if !paths.is_empty() {
        let claims = FieldSet::of(managers(live).chain(managers(predicted))).claims();
        paths.retain(|path| !claims.iter().any(|claim| path.starts_with(claim)));
    }
    paths
}

/// What of `live` and `predicted` is left to compare.
pub fn unstamped(live: &Value, predicted: &Value, stamps: &[FieldPath]) -> (Value, Value) {
    let strip = |object: &Value| {
        let mut object = object.clone();
        for stamp in stamps {
            stamp.remove(&mut object);
            let mut parent = stamp.clone();
            while parent.0.pop().is_some()
                && parent
                    .find(&object)
                    .and_then(Value::as_object)
                    .is_some_and(|map| map.is_empty())
            {
                parent.remove(&mut object);
            }
        }
        object
    };
    (strip(live), strip(predicted))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_value_that_someone_manages_or_managed_is_no_stamp() {
        let object = |value: u8, fields: Value| {
            let metadata = json!({"annotations": {"at": value}, "managedFields": [{"fieldsV1": {"f:spec": fields}}]});
            json!({"metadata": metadata, "spec": {"locked": value, "let-go": value, "nonce": value}})
        };
        let (live, predicted) = (object(1, json!({"f:let-go": {}})), object(2, json!({})));
        let found = stamps(&live, &predicted, &json!({"spec": {"locked": 2}}));
        assert_eq!(
            found.iter().map(ToString::to_string).collect::<Vec<_>>(),
            [".metadata.annotations.at", ".spec.nonce"]
        );
    }
}
