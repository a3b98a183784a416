//! Nulls in a manifest. To its author and to client-side apply they mean "absent", but server-side apply stores a zero
//! value or rejects them. So they are left out when an object is sent. The lock keeps them.

use serde_json::Value;

/// In these maps the key alone has a meaning, and a null is stored as an empty string.
const KEYS_MATTER: [&str; 5] = ["labels", "matchLabels", "selector", "data", "binaryData"];
/// In a CRD these hold values of its custom resources.
const SAMPLES: [&str; 2] = ["default", "example"];

pub fn has_nulls(value: &Value) -> bool {
    match value {
        Value::Object(fields) => fields.values().any(|it| it.is_null() || has_nulls(it)),
        Value::Array(items) => items.iter().any(has_nulls),
        _ => false,
    }
}

/// For an object of a built-in kind, or for any object's `metadata`.
pub fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.retain(|_, child| !child.is_null());
            for (name, child) in fields {
                if !KEYS_MATTER.contains(&name.as_str()) && !SAMPLES.contains(&name.as_str()) {
                    drop_nulls(child);
                }
            }
        }
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}

/// For a custom resource. A null stays where its schema is `nullable` or keeps unknown fields.
pub fn drop_nulls_by_schema(value: &mut Value, schema: &Value) {
    let keeps_unknown = |schema: &Value| schema["x-kubernetes-preserve-unknown-fields"] == true;
    match value {
        Value::Object(fields) => fields.retain(|name, child| {
            let described = schema["properties"].get(name);
            let Some(of_child) = described.or(schema.get("additionalProperties")) else {
                return !child.is_null() || keeps_unknown(schema);
            };
            if name == "metadata" && of_child.get("properties").is_none() || *of_child == true {
                return true;
            }
            drop_nulls_by_schema(child, of_child);
            !child.is_null() || of_child["nullable"] == true || keeps_unknown(of_child)
        }),
        Value::Array(items) => {
            if let Some(of_item) = schema.get("items") {
                (items.iter_mut()).for_each(|item| drop_nulls_by_schema(item, of_item));
            }
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_null_goes_unless_its_key_has_a_meaning() {
        let mut object = json!({
            "metadata": {"labels": {"team": null}, "annotations": {"note": null}},
            "spec": {"containers": [{"limits": {"cpu": null, "memory": "1Gi"}, "args": [null]}]},
        });
        drop_nulls(&mut object);
        assert_eq!(
            object,
            json!({
                "metadata": {"labels": {"team": null}, "annotations": {}},
                "spec": {"containers": [{"limits": {"memory": "1Gi"}, "args": [null]}]},
            })
        );
    }

    #[test]
    fn a_schema_says_where_a_null_is_a_value() {
        let schema = json!({"properties": {
            "plain": {"type": "string"},
            "nullable": {"type": "string", "nullable": true},
            "values": {"x-kubernetes-preserve-unknown-fields": true, "properties": {"known": {}}},
            "items": {"items": {"additionalProperties": {"type": "string"}}},
        }});
        let mut object = json!({
            "plain": null, "nullable": null, "items": [{"a": null}],
            "values": {"known": null, "free": null, "deep": {"free": null}},
        });
        drop_nulls_by_schema(&mut object, &schema);
        assert_eq!(
            object,
            json!({"nullable": null, "items": [{}], "values": {"free": null, "deep": {"free": null}}})
        );
    }
}
