//! `schemas/` is what the types say, and a real validator agrees with the program about real documents.

use std::{collections::BTreeSet, fs};

use serde_json::{Value, json};

use super::{describe, files_below, golden, in_repository};
use crate::document::{Lock, Plan, Receipt, Stored, command::Command, encode};

fn file_of(name: &str) -> String {
    format!("schemas/{name}.schema.json")
}

/// A published schema, paired with the program's own reader.
struct Judges {
    name: &'static str,
    schemas: boon::Schemas,
    index: boon::SchemaIndex,
}

impl Judges {
    fn of(name: &'static str) -> Self {
        let (mut compiler, mut schemas) = (boon::Compiler::new(), boon::Schemas::new());
        compiler.enable_format_assertions();
        let path = in_repository(&file_of(name));
        let index = compiler
            .compile(path.to_str().unwrap(), &mut schemas)
            .unwrap_or_else(|error| panic!("{error:#}"));
        Self {
            name,
            schemas,
            index,
        }
    }

    fn schema(&self, document: &Value) -> Result<(), String> {
        self.schemas
            .validate(document, self.index)
            .map_err(|error| format!("{error:#}"))
    }

    fn program(&self, document: &Value) -> Result<(), String> {
        let bytes = encode(document).unwrap();
        match self.name {
            "policy" => crate::policy::parse("policy", &bytes).map(drop),
            "command" => Command::parse(&bytes).map(drop),
            "lock" => Stored::<Lock>::parse(bytes).map(drop),
            "plan" => Stored::<Plan>::parse(bytes).map(drop),
            _ => Stored::<Receipt>::parse(bytes).map(drop),
        }
        .map_err(|error| error.message)
    }

    fn real_documents(&self) -> Vec<Value> {
        let texts = match self.name {
            "policy" => policies(),
            "command" => golden::texts("commands"),
            stored => golden::texts(&format!("workspace/{stored}s")),
        };
        texts
            .iter()
            .map(|text| {
                serde_json::from_str(text)
                    .or_else(|_| serde_yaml::from_str(text))
                    .unwrap()
            })
            .collect()
    }
}

fn judges() -> impl Iterator<Item = Judges> {
    describe::all()
        .into_iter()
        .map(|(name, _)| Judges::of(name))
}

/// The goldens' policies, and the one that has every key.
fn policies() -> Vec<String> {
    let mut policies = golden::texts("policies");
    let keys: Vec<&str> = policies[0]
        .lines()
        .filter_map(|line| line.find("ssh-").map(|at| &line[at..]))
        .collect();
    let example = fs::read_to_string(in_repository("src/policy/tests/example.yaml")).unwrap();
    let example = example
        .replace("FIRST_KEY", keys[0])
        .replace("SECOND_KEY", keys[1]);
    policies.push(example);
    policies
}

#[test]
fn the_published_schemas_are_those_of_the_types() {
    for (name, schema) in describe::all()
        .into_iter()
        .chain(describe::without_goldens())
    {
        let (file, bytes) = (file_of(name), encode(&schema).unwrap());
        if std::env::var_os("UPDATE_SCHEMAS").is_some() {
            fs::write(in_repository(&file), &bytes).unwrap();
        }
        let published = fs::read(in_repository(&file)).unwrap();
        assert!(
            published == bytes,
            "{file} is stale: see docs/formats.md, then run this test with UPDATE_SCHEMAS=1"
        );
    }
}

#[test]
fn real_documents_are_valid() {
    for judges in judges() {
        for document in judges.real_documents() {
            assert_eq!(
                (judges.schema(&document), judges.program(&document)),
                (Ok(()), Ok(()))
            );
        }
    }
}

/// Whole policies, whether in a block of YAML, a here-document or a file; and blocks that show one of a policy's keys.
fn policies_in(text: &str, keys: &Value) -> Vec<String> {
    const FIRST: &str = "schema: ceremony/policy/v1";
    let lines: Vec<&str> = text.lines().collect();
    let from = |start: usize| {
        let is_end = |line: &str| line.starts_with("```") || ["END", "EOF", "---"].contains(&line);
        lines[start..]
            .iter()
            .take_while(|line| !is_end(line))
            .copied()
            .collect::<Vec<_>>()
            .join("\n")
    };
    let is_part = |line: &str| {
        line.strip_suffix(':')
            .is_some_and(|key| keys.get(key).is_some())
    };
    let policy_at = |index: usize| match lines[index] {
        FIRST => Some(from(index)),
        line if index > 0 && lines[index - 1] == "```yaml" && is_part(line) => {
            Some(format!("{FIRST}\n{}", from(index)))
        }
        _ => None,
    };
    (0..lines.len()).filter_map(policy_at).collect()
}

#[test]
fn the_policies_in_the_manual_and_the_examples_are_valid() {
    let (judges, [(_, schema), ..]) = (Judges::of("policy"), describe::all());
    let files = ["docs", "examples"]
        .iter()
        .flat_map(|folder| files_below(&in_repository(folder)));
    let mut found = 0;
    for file in files.chain([in_repository("README.md")]) {
        for policy in policies_in(&fs::read_to_string(&file).unwrap(), &schema["properties"]) {
            assert_eq!(
                judges.schema(&serde_yaml::from_str(&policy).unwrap()),
                Ok(()),
                "{}",
                file.display()
            );
            found += 1;
        }
    }
    assert!(found >= 3, "only {found} policies were found");
}

#[test]
fn the_schema_of_a_project_takes_the_example_and_shows_the_usual_mistakes() {
    let example = fs::read_to_string(in_repository("examples/platform/ceremony.yaml")).unwrap();
    let judge = |text: &str| Judges::of("project").schema(&serde_yaml::from_str(text).unwrap());
    assert_eq!(judge(&example), Ok(()));
    for (right, wrong) in [
        ("needs:", "need:"),
        ("removed: retire", "removed: delete"),
        ("chart: gateway", "chart: gateway\n  files: [a]"),
        ("[canary, eu]", "canary"),
        ("environment: staging, ", ""),
    ] {
        assert!(judge(&example.replace(right, wrong)).is_err(), "{wrong}");
    }
}

/// Each value's pointer, and its place: the same without list indexes.
fn places(value: &Value, pointer: &str, place: &str, found: &mut Vec<(String, String)>) {
    found.push((pointer.into(), place.into()));
    for (key, inner) in value.as_object().into_iter().flatten() {
        let key = key.replace('~', "~0").replace('/', "~1");
        places(
            inner,
            &format!("{pointer}/{key}"),
            &format!("{place}/{key}"),
            found,
        );
    }
    for (index, inner) in value.as_array().into_iter().flatten().enumerate() {
        places(
            inner,
            &format!("{pointer}/{index}"),
            &format!("{place}/*"),
            found,
        );
    }
}

/// The value with a key too many, with each key missing, and of another type.
fn damaged(value: &Value) -> Vec<Value> {
    let mut damaged = vec![if value.is_array() {
        json!({"a": ["b"]})
    } else {
        json!([["a"]])
    }];
    if let Value::Object(map) = value {
        damaged.push(
            map.clone()
                .into_iter()
                .chain([("surprise".into(), json!([]))])
                .collect(),
        );
        let without = |gone: &String| {
            map.clone()
                .into_iter()
                .filter(|(key, _)| key != gone)
                .collect()
        };
        damaged.extend(map.keys().map(without));
    }
    damaged
}

/// Rules that relate one field to another, which only the program checks.
const BEYOND_A_SCHEMA: [&str; 4] = [
    "nobody is left to apply",
    "do not fit together",
    "does not count its changes",
    "a deployment has a `lock`",
];

#[test]
fn schema_and_program_agree_on_unknown_keys_missing_keys_and_wrong_types() {
    for judges in judges() {
        let (mut tried, mut refused, mut disputes) = (BTreeSet::new(), 0, Vec::new());
        for document in judges.real_documents() {
            let mut found = Vec::new();
            places(&document, "", "", &mut found);
            for (pointer, place) in found {
                let value = document.pointer(&pointer).unwrap();
                let keys: Option<Vec<String>> =
                    value.as_object().map(|map| map.keys().cloned().collect());
                for damage in tried
                    .insert((place, keys))
                    .then(|| damaged(value))
                    .into_iter()
                    .flatten()
                {
                    let mut document = document.clone();
                    *document.pointer_mut(&pointer).unwrap() = damage;
                    match (judges.schema(&document), judges.program(&document)) {
                        (Err(_), Err(_)) => refused += 1,
                        (Ok(()), Ok(())) => {}
                        (Ok(()), Err(why))
                            if BEYOND_A_SCHEMA.iter().any(|rule| why.contains(rule)) => {}
                        verdicts => disputes.push(format!("{pointer}: {verdicts:?}")),
                    }
                }
            }
        }
        assert!(
            disputes.is_empty(),
            "{}, as (schema, program):\n{}",
            judges.name,
            disputes.join("\n")
        );
        assert!(
            refused > 50,
            "only {refused} damaged copies of a {} were refused",
            judges.name
        );
    }
}

#[test]
fn an_editor_shows_the_usual_mistakes_in_a_policy() {
    let judges = Judges::of("policy");
    for mistake in [
        "tier: prod",
        "tier:",
        "gitops: 'true'",
        "objects: {}",
        "objects: {namespaces: []}",
        "objects: {only: [web]}",
        "source: {files: {a.yaml: abc}}",
        "images: {roles: {api: {repository: r.example/api, count: 0}}}",
        "absence: {interval: 5}",
        "absence: {interval: 5 minutes}",
        "checks: [{object: cm/a}]",
        "checks: [{object: cm/a, exists: false}]",
        "checks: [{object: cm/a, exists: true, absent: true}]",
        "checks: [{object: cm/a, path: data.a, equals: null}]",
        "checks: [{object: cm/a, none: pods}]",
    ] {
        let policy =
            serde_yaml::from_str(&format!("schema: ceremony/policy/v1\n{mistake}")).unwrap();
        assert!(
            judges.schema(&policy).is_err() && judges.program(&policy).is_err(),
            "{mistake}"
        );
    }
}
