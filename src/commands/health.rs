//! Trying health rules on saved objects, without a cluster.

use std::path::{Path, PathBuf};

use serde::Serialize;
use serde_json::Value;

use super::lock::read_policy;
use crate::{
    document::rollout::{RuleSource, Verdict},
    model::{Code, Error, Json, ObjectId, Result},
    readiness::{self, Rules},
    source::files,
    text::{decode_text, lenient_yaml},
};

#[derive(Serialize)]
pub struct Judged {
    pub object: ObjectId,
    pub verdict: Verdict,
    pub rule: RuleSource,
    pub summary: String,
}

pub fn health(
    inputs: &[PathBuf],
    policy: Option<&Path>,
    without_table: bool,
) -> Result<Vec<Judged>> {
    let policy = policy.map(read_policy).transpose()?;
    let rules = Rules {
        without_table,
        ..Rules::of(policy.as_ref())
    };
    let mut read = Vec::new();
    files::each(inputs, false, |input| {
        read.push(input);
        Ok(())
    })?;
    let mut judged = Vec::new();
    for input in read {
        for object in objects_in(&input.shown, &input.bytes)? {
            let id = ObjectId::of(&object);
            let Some((rule, verdict, summary)) = readiness::judge_saved(rules, &object) else {
                let message = format!("{}: {id} is not judged by a health rule", input.shown);
                return Err(Error::input(Code::BadManifest, message)
                    .hint("pass only custom resources; `verify` judges the built-in kinds"));
            };
            judged.push(Judged {
                object: id,
                verdict,
                rule,
                summary,
            });
        }
    }
    Ok(judged)
}

/// The reader of manifests would drop the status.
fn objects_in(name: &str, bytes: &[u8]) -> Result<Vec<Value>> {
    let document = lenient_yaml::<Value>(&decode_text(name, bytes)?)
        .map_err(|fault| fault.in_file(Code::BadManifest, name))?
        .unwrap_or_default();
    let objects = match &document["items"] {
        Value::Array(items) if document.text("/kind").ends_with("List") => items.clone(),
        _ => vec![document],
    };
    let is_object = |object: &Value| object["apiVersion"].is_string() && object["kind"].is_string();
    if objects.is_empty() || !objects.iter().all(is_object) {
        let message = format!("{name} holds neither an object nor a list of objects");
        return Err(Error::input(Code::BadManifest, message)
            .hint("save one with `kubectl get KIND NAME -o yaml`"));
    }
    Ok(objects)
}
