//! The values that the user gives a chart, merged as Helm merges them.

use std::path::PathBuf;

use serde_json::{Value, json};

use super::{
    archive::{has_word, reads_the_clock},
    integers,
    set::{self, Assignment, Step},
};
use crate::{
    manifest,
    model::{Code, Digest, Error, Result},
    source::{
        files::{self, Input},
        sops::{Sops, encrypted_leaves},
    },
};

/// A float holds every whole number below this.
const EXACT: u64 = 1 << 53;

#[derive(Debug, Clone, Default)]
pub struct ValueSources {
    pub files: Vec<PathBuf>,
    pub set: Vec<String>,
    pub set_string: Vec<String>,
}

impl ValueSources {
    pub fn is_empty(&self) -> bool {
        self.files.is_empty() && self.set.is_empty() && self.set_string.is_empty()
    }
}

pub struct Values {
    pub merged: Value,
    /// Of what the files say, not of how they say it. An encrypted file counts as it is on disk.
    pub digest: Digest,
    pub inputs: Vec<Input>,
    /// The JSON pointers to the decrypted values in `merged`.
    pub decrypted: Vec<String>,
    /// The values of `--set`, as text.
    pub set: Vec<String>,
    integers: Vec<Vec<Step>>,
}

impl Values {
    pub fn read(sources: &ValueSources, sops: &Sops<'_>) -> Result<Self> {
        // `public` has ciphertext where `merged` has plain text.
        let (mut merged, mut public, mut inputs) = (json!({}), json!({}), Vec::new());
        for path in &sources.files {
            let input = files::one(path)?;
            let written = documents(&input.shown, &input.bytes)?;
            match sops.decrypt(&input)? {
                Some(decrypted) => {
                    documents(&input.shown, &decrypted.plain)?
                        .into_iter()
                        .for_each(|it| merge(&mut merged, it));
                    for mut document in written {
                        document.as_object_mut().map(|fields| fields.remove("sops"));
                        merge(&mut public, document);
                    }
                }
                None => {
                    for document in written {
                        merge(&mut merged, document.clone());
                        merge(&mut public, document);
                    }
                }
            }
            inputs.push(input);
        }
        let (mut set, mut integers) = (Vec::new(), Vec::new());
        for (flag, texts) in [
            ("--set", &sources.set),
            ("--set-string", &sources.set_string),
        ] {
            for (number, text) in (1..).zip(texts) {
                let wrong = |why: String| {
                    Error::input(Code::BadValues, format!("failed parsing {flag} data, in {flag} number {number}: {why}"))
                        .hint(r"write KEY=VALUE, as in image.tag=1.2 or hosts={a,b}; write a comma in a value as \,")
                };
                for mut assignment in set::parse(text, flag == "--set").map_err(wrong)? {
                    note_values(&mut assignment, &mut set, &mut integers);
                    assignment.apply(&mut merged).and_then(|()| assignment.apply(&mut public)).ok_or_else(|| {
                        wrong("its key goes through a value that is not the map or the list that it expects".into())
                    })?;
                }
            }
        }
        // A later assignment may have replaced one.
        integers.retain(|path| integers::at(&merged, path).is_i64());
        Ok(Self {
            digest: Digest::of_json(&public),
            decrypted: encrypted_leaves(&public),
            merged,
            inputs,
            set,
            integers,
        })
    }

    /// These files merged, with null for each encrypted value. Nothing is decrypted.
    pub fn without_secrets(files: &[PathBuf]) -> Result<Value> {
        let mut merged = json!({});
        for path in files {
            let input = files::one(path)?;
            for mut document in documents(&input.shown, &input.bytes)? {
                let encrypted = encrypted_leaves(&document);
                if document["sops"]["mac"].is_string() {
                    document.as_object_mut().map(|fields| fields.remove("sops"));
                }
                for pointer in encrypted {
                    document.pointer_mut(&pointer).map(Value::take);
                }
                merge(&mut merged, document);
            }
        }
        Ok(merged)
    }

    /// A chart may run a value as a template.
    pub fn may_call(&self, functions: &[&str]) -> bool {
        has_word(&self.as_text(), functions)
    }

    pub fn may_read_the_clock(&self) -> bool {
        reads_the_clock(&self.as_text())
    }

    fn as_text(&self) -> String {
        let json = self.merged.to_string();
        json.replace("\\n", " ").replace("\\t", " ")
    }

    pub(super) fn template_for_integers(&self) -> Option<(String, String)> {
        integers::template(&self.merged, &self.integers)
    }
}

fn note_values(
    assignment: &mut Assignment,
    texts: &mut Vec<String>,
    integers: &mut Vec<Vec<Step>>,
) {
    let path = &assignment.path;
    let values: Vec<(Vec<Step>, &mut Value)> = match &mut assignment.value {
        Value::Array(items) => {
            let placed = |(index, item)| ([&path[..], &[Step::Index(index)]].concat(), item);
            items.iter_mut().enumerate().map(placed).collect()
        }
        value => vec![(path.clone(), value)],
    };
    for (path, value) in values {
        match value.as_i64() {
            // As text it keeps all its digits.
            Some(number) if number.unsigned_abs() >= EXACT => *value = number.to_string().into(),
            Some(number) => {
                texts.push(number.to_string());
                integers.push(path);
            }
            None => {}
        }
        texts.extend(value.as_str().map(Into::into));
    }
}

fn documents(name: &str, bytes: &[u8]) -> Result<Vec<Value>> {
    let mut documents = manifest::values(name, bytes)?;
    documents.retain(|document| !document.is_null());
    if documents.iter().all(Value::is_object) {
        return Ok(documents);
    }
    Err(Error::input(
        Code::BadValues,
        format!("{name}: this is a list or plain text, not a chart's values"),
    )
    .hint("write `key: value` pairs, as in the chart's values.yaml"))
}

/// Maps are merged, and anything else is replaced. A null stays, since it tells Helm to drop the chart's default.
fn merge(into: &mut Value, from: Value) {
    match (into, from) {
        (Value::Object(into), Value::Object(from)) => {
            for (key, value) in from {
                merge(into.entry(key).or_insert(Value::Null), value);
            }
        }
        (into, from) => *into = from,
    }
}
