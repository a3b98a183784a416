//! Makes the JSON Schemas from the types, and adds what their derives cannot know.

use std::borrow::Cow;

use schemars::{
    JsonSchema, Schema, SchemaGenerator, generate::SchemaSettings, json_schema, transform,
};
use serde_json::{Value, json};

use crate::{
    document::{
        Bundle, Index, Lock, Plan, Receipt,
        command::{Command, ExactPath},
        policy::{Assertion, Policy, Span, WrittenAssertion},
    },
    model::{Digest, ObjectId, ObjectRef},
    project,
    text::Located,
};

/// Stands in for `jiff::Timestamp`.
pub struct Time;

/// Stands in for a locked object.
pub struct Object;

macro_rules! describe {
    ($($name:ident: $schema:tt)*) => {$(
        impl JsonSchema for $name {
            fn schema_name() -> Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(_: &mut SchemaGenerator) -> Schema {
                json_schema!($schema)
            }
        }
    )*};
}

const OBJECT_NAME: &str = "^([^/]+/)?[^/]+/[^/]+$";

describe! {
    Time: {"type": "string", "format": "date-time"}
    Digest: {"type": "string", "pattern": "^sha256:[0-9a-f]{64}$"}
    ObjectId: {"type": "string", "pattern": OBJECT_NAME, "description": "`[NAMESPACE/]Kind[.group]/NAME`"}
    ObjectRef: {"type": "string", "pattern": OBJECT_NAME, "description": "`[NAMESPACE/]KIND/NAME`, in kubectl's spellings."}
    Span: {"type": "string", "pattern": "^(([0-9]+\\.?[0-9]*|\\.[0-9]+)(ms|s|m|h|d))+$", "description": "Like `500ms`, `90s`, `1h30m` or `7d`."}
    ExactPath: {"type": "string", "pattern": "^(/[^/]+)+$", "not": {"pattern": "/\\.\\.?(/|$)"}, "description": "An absolute, normalised path."}
    Object: {
        "type": "object",
        "required": ["apiVersion", "kind", "metadata"],
        "properties": {
            "apiVersion": {"type": "string"},
            "kind": {"type": "string"},
            "metadata": {"type": "object", "required": ["name"], "properties": {"name": {"type": "string"}}},
        },
    }
}

impl JsonSchema for Assertion {
    fn schema_name() -> Cow<'static, str> {
        "Assertion".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let mut assertion = WrittenAssertion::json_schema(generator).to_value();
        assertion["description"] = "One test of one object, or `none` of a kind.".into();
        assertion["properties"]["exists"]["const"] = true.into();
        assertion["properties"]["absent"]["const"] = true.into();
        let shape = |required: &[&str], optional: &[&str]| {
            let keys = [required, optional, &["namespace", "eventually"]].concat();
            json!({"required": required, "propertyNames": {"enum": keys}})
        };
        assertion["anyOf"] = json!([
            shape(&["object", "exists"], &["path"]),
            shape(&["object", "absent"], &[]),
            shape(&["object", "path", "equals"], &[]),
            shape(&["object", "path", "atLeast"], &["atMost"]),
            shape(&["object", "path", "atMost"], &[]),
            shape(&["object", "condition"], &[]),
            shape(&["object", "maxRestarts"], &[]),
            shape(&["none"], &[]),
        ]);
        assertion.try_into().unwrap()
    }
}

impl<T: JsonSchema> JsonSchema for Located<T> {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        T::schema_name()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        generator.subschema_for::<T>()
    }
}

/// The files of `schemas/` that are newer than the golden documents.
pub fn without_goldens() -> [(&'static str, Value); 3] {
    [
        ("project", project()),
        ("index", derived::<Index>(reading())),
        ("bundle", derived::<Bundle>(reading())),
    ]
}

fn project() -> Value {
    let mut schema = derived::<project::File>(
        reading().with_transform(transform::RecursiveTransform(forbid_empty)),
    );
    schema["required"] = json!(["schema", "releases", "environments"]);
    schema["properties"]["schema"] = json!({"const": "ceremony/project/v1"});
    let sources = ["files", "kustomize", "chart"].map(|key| json!({"required": [key]}));
    let entry = schema["properties"]["releases"]["items"].take();
    schema["properties"]["releases"]["items"] = json!({"allOf": [entry], "required": ["name"], "not": {"required": ["skip"]}, "oneOf": sources});

    let types = &mut schema["definitions"];
    let (word, release) = (
        json!({"type": ["string", "number"]}),
        &mut types["Release"]["properties"],
    );
    release["removed"]["enum"] = json!(["retire", "keep"]);
    release["generated"]["enum"] = json!(["keep"]);
    for key in ["version", "chartVersion"] {
        release[key]["type"] = word["type"].clone();
    }
    for key in ["needs", "values"] {
        release[key]["minItems"] = 0.into();
    }
    types["Environment"]["required"] = json!(["contexts"]);
    types["Environment"]["properties"]["contexts"]["items"] =
        json!({"anyOf": [word, {"type": "array", "items": word, "minItems": 1}]});
    types["After"]["required"] = json!(["environment"]);
    schema
}

/// Each other file of `schemas/`, by the first word of its name.
pub fn all() -> [(&'static str, Value); 5] {
    [
        ("policy", policy()),
        ("command", command()),
        ("lock", derived::<Lock>(reading())),
        ("plan", derived::<Plan>(reading())),
        ("receipt", derived::<Receipt>(reading())),
    ]
}

/// Draft 7 is the one that editors and validators all know.
fn reading() -> SchemaSettings {
    let settings = SchemaSettings::draft07().with_transform(transform::RestrictFormats::default());
    settings.with_transform(transform::RecursiveTransform(speak_json))
}

/// Descriptions are doc comments, which are written for Rust.
fn speak_json(schema: &mut Schema) {
    if let Some(Value::String(text)) = schema.get_mut("description") {
        *text = text.replace("`None`", "Null").replace('\n', " ");
    }
}

fn derived<T: JsonSchema>(settings: SchemaSettings) -> Value {
    settings
        .into_generator()
        .into_root_schema_for::<T>()
        .to_value()
}

/// A command file has exactly the keys that would be written, null ones included.
fn command() -> Value {
    let mut schema = derived::<Command>(reading().for_serialize());
    schema["properties"]["operation"] = json!({"type": "string"});
    schema["properties"]["request"] = json!({"type": "object"});
    schema["additionalProperties"] = false.into();
    schema
}

/// The file that people write, which is stricter than the policy that a lock stores.
fn policy() -> Value {
    let mut schema =
        derived::<Policy>(reading().with_transform(transform::RecursiveTransform(forbid_empty)));
    let types = &mut schema["definitions"];
    types["ApprovalRules"]["required"] = json!(["signers"]);
    types["ApprovalRules"]["properties"]["required"]["minimum"] = 1.into();
    types["ImageRole"]["properties"]["count"]["minimum"] = 1.into();

    types["Assertion"]["properties"]["equals"]["not"] = json!({"type": "null"});
    schema
}

/// An empty rule looks like a rule and is none, so a policy file has no null, and no empty text, list or map.
fn forbid_empty(schema: &mut Schema) {
    if let Some(Value::Array(choices)) = schema.get_mut("anyOf") {
        choices.retain(|choice| choice["type"] != "null");
    }
    if let Some(kind) = schema.get("type").and_then(|kinds| kinds.get(0)).cloned() {
        schema.insert("type".into(), kind);
    }
    let least = match schema.get("type").and_then(Value::as_str) {
        Some("string") => "minLength",
        Some("array") => "minItems",
        Some("object") => "minProperties",
        _ => return,
    };
    schema.insert(least.into(), 1.into());
}
