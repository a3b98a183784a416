//! What is refused, and how.

use super::{HEAD, Reader, generate::Generator, objects, read};
use crate::model::limits;

#[track_caller]
fn refused(text: &str, line: usize, cause: &str) {
    let error = read(text)
        .map(|manifests| manifests.objects.len())
        .expect_err(cause);
    assert!(
        error.message.starts_with(&format!("f.yaml:{line}: ")) && error.message.contains(cause),
        "{cause}: {error}"
    );
    assert!(error.hint.is_some());
}

#[test]
fn mistakes_are_named_with_their_line() {
    for (body, line, cause) in [
        ("spec:\n\ta: 1\n", 6, "a tab"),
        ("spec:\n  a: 1\n\tb: 1\n", 7, "a tab"),
        ("spec:\n  a: {{ .Values.a }}\n", 6, "template"),
        ("{{- if .Values.a }}\nspec: 1\n{{- end }}\n", 5, "template"),
        ("spec: \"{{ include \"a\" . }}\"\n", 5, "template"),
        ("  namespace: x-{{ .Release.Name }}\n", 5, "template"),
        ("sops: {mac: x}\n", 1, "SOPS"),
        (
            "a: 1\nb: 2\na: 1\n",
            7,
            "duplicate key: the same key is on line 5",
        ),
        ("on: 1\n'true': 2\n", 6, "duplicate key"),
        ("a: .inf\n", 5, "infinite"),
        ("~: 1\n", 5, "a key is null"),
        ("a: !!int x\n", 5, "tag"),
        ("a: &a [*a]\n", 5, "its own anchor"),
        ("a: *b\n", 5, "anchor"),
        ("<<: 1\n", 5, "`<<` needs"),
        ("a: 'open\n", 5, "invalid YAML"),
        ("a: 1\nb: \x1b[0m\n", 6, "control character"),
        ("a: b\u{2028}c\n", 5, "line separator"),
        ("```\n", 5, "code fence"),
        ("a:\u{a0}1\nb: 2\n", 5, "no-break space"),
        ("// note\na: 1\n", 5, "`//` comment"),
        ("...\na: 1\n", 6, "silently drop"),
        ("items: []\n", 1, "for a list"),
        (
            "  annotations: {scrape: true}\n",
            5,
            "\"scrape\" in annotations is not a string",
        ),
        ("  labels: [a]\n", 5, "labels is not a mapping"),
        ("  namespace: a/b\n", 5, "metadata.namespace"),
    ] {
        refused(&format!("{HEAD}{body}"), line, cause);
    }
}

#[test]
fn other_files_are_named_for_what_they_are() {
    refused("# nothing\n---\n", 1, "no objects");
    refused("apiVersion: v1\nkind: List\nitems: []\n", 1, "no objects");
    refused("\nreplicas: 2\n", 2, "values");
    refused("- op: add\n", 1, "not a Kubernetes object");
    refused(
        "apiVersion: kustomize.config.k8s.io/v1beta1\nkind: Kustomization\n",
        1,
        "kustomization",
    );
    refused(
        "apiVersion: v1\nkind: List\nitems:\n- {apiVersion: v1, kind: List, items: []}\n",
        4,
        "List inside a List",
    );
    refused("{\"a\": 1,\n\"b\": 2\n\"c\": 3}", 3, "invalid JSON");
    refused("{\"a\": 1,\n\"a\": 2}", 2, "duplicate key");
}

#[test]
fn identities_must_fit_in_a_url() {
    for name in ["a/b", "a%2F", ".", "..", "\"a\\nb\"", "12"] {
        refused(&HEAD.replace(": a", &format!(": {name}")), 4, "name");
    }
    for api_version in ["a/b/v1", "../v1", "apps/", "v1?x"] {
        refused(&HEAD.replace("v1", api_version), 1, "apiVersion");
    }
    refused(&HEAD.replace("Thing", "Thing.apps"), 1, "kind");
    refused(&HEAD.replace("name", "generateName"), 1, "no metadata.name");
}

#[test]
fn all_problems_of_all_files_are_reported_together() {
    let mut reader = Reader::default();
    reader.read("a.yaml", format!("a: [\n---\n{HEAD}").as_bytes());
    reader.read("b.yaml", HEAD.replace("v1", "v2").as_bytes());
    reader.read("base/kustomization.yaml", b"resources: []");
    reader.read("c.yaml", b"\xFF");
    let message = reader.finish().unwrap_err().message;
    for part in [
        "4 problems",
        "a.yaml:1: ",
        "b.yaml:1: Thing/a is defined twice: it is also at a.yaml:3",
        "is a kustomization",
        "c.yaml:1: ",
    ] {
        assert!(message.contains(part), "{message}");
    }
    assert!(
        read("a\n---\n".repeat(500))
            .unwrap_err()
            .message
            .starts_with("100 problems")
    );
}

#[test]
fn no_message_quotes_a_secret() {
    for value in [
        "7531",
        "@7531",
        "*7531",
        "!!bool 7531",
        "!x7531!y z",
        "\"\\q7531\"",
        "[7531]",
        "{7531: a, 7531: b}",
        "7531: x",
        "|7531",
        "'7531",
    ] {
        let error = read(format!(
            "{}stringData:\n  key: {value}\n",
            HEAD.replace("Thing", "Secret")
        ))
        .unwrap_err();
        assert!(
            !error.message.contains("7531") && !error.message.contains('@'),
            "{error}"
        );
    }
}

#[test]
fn nesting_is_limited() {
    let nested = |depth: usize| format!("{}{}", "[".repeat(depth), "]".repeat(depth));
    assert_eq!(
        objects(&format!("{HEAD}a: {}\n", nested(limits::DEPTH - 1))).len(),
        1
    );
    refused(
        &format!("{HEAD}a: {}\n", nested(limits::DEPTH)),
        5,
        "depth 128",
    );
    refused(&format!("{HEAD}a: {}\n", nested(10_000)), 5, "depth 128");
    refused(
        &format!("{HEAD}a:\n{}\n", "- ".repeat(10_000)),
        6,
        "depth 128",
    );
    refused(&format!("{{\"a\": {}}}", nested(10_000)), 1, "depth 128");
    refused(
        &format!(
            "{HEAD}a: &a {}\nb: {}\n",
            nested(100),
            nested(100).replace("[]", "[*a]")
        ),
        6,
        "depth 128",
    );
}

#[test]
fn aliases_are_limited() {
    let level = |n: usize| {
        format!(
            "a{}: &a{} [{}]\n",
            n + 1,
            n + 1,
            format!("*a{n},").repeat(9)
        )
    };
    refused(
        &format!(
            "{HEAD}a0: &a0 x\n{}",
            (0..30).map(level).collect::<String>()
        ),
        1,
        "alias expansion",
    );
    let modest = |n| {
        format!(
            "{}a: &a {}\nb: [{}]\n---\n",
            HEAD.replace(": a", &format!(": a{n}")),
            "x".repeat(10_000),
            "*a,".repeat(200)
        )
    };
    assert_eq!(objects(&(0..8).map(modest).collect::<String>()).len(), 8);
    refused(
        &(0..9).map(modest).collect::<String>(),
        62,
        "alias expansion is past the limit",
    );
}

#[test]
fn sizes_and_counts_are_limited() {
    let item = |name, bytes| {
        format!(
            "{{\"metadata\":{{\"name\":\"{name}\"}},\"a\":\"{}\"}}",
            "x".repeat(bytes)
        )
    };
    let list = |items: &[String]| {
        format!(
            "{{\"apiVersion\":\"v1\",\"kind\":\"PodList\",\"items\":[\n{}]}}",
            items.join(",\n")
        )
    };
    assert_eq!(
        objects(&list(&[item(1, 2 << 20), item(2, 2 << 20)])).len(),
        2
    );
    refused(&list(&[item(1, 1), item(2, 3 << 20)]), 3, "limit of 3 MiB");
    refused(
        &list(&vec!["{}".into(); limits::OBJECTS + 1]),
        limits::OBJECTS + 2,
        "limit of 50000 objects",
    );

    let half = |from| {
        list(
            &(from..=from + limits::OBJECTS / 2)
                .map(|name| item(name, 0))
                .collect::<Vec<_>>(),
        )
    };
    refused(
        &(half(0) + &half(limits::OBJECTS)),
        limits::OBJECTS + 2,
        "limit of 50000 objects",
    );
    assert!(
        read(vec![0; limits::MANIFEST_BYTES as usize + 1])
            .unwrap_err()
            .message
            .contains("limit of 256 MiB")
    );
}

#[test]
fn damaged_input_never_panics() {
    let pieces: Vec<_> =
        "\n,\n---\n,\n...\n,\t, ,\r,\",',\\,[,],{,},: ,- ,? ,&a ,*a,!,!!,|,>9,#,%,%YAML ,<<: ,é,\u{FEFF},\0"
            .split(',')
            .collect();
    let (mut generator, mut accepted) = (Generator::new(2), 0);
    for round in 0..4000 {
        let text = generator.document(round);
        let mut bytes = if round % 5 == 0 {
            objects(&text)[0].to_string()
        } else {
            text
        }
        .into_bytes();
        for _ in 0..=generator.below(4) {
            let at = generator.below(bytes.len() + 1);
            let end = if generator.below(20) == 0 {
                bytes.len()
            } else {
                bytes.len().min(at + generator.below(3))
            };
            bytes.splice(at..end, generator.pick(&pieces).bytes());
        }
        match read(&bytes) {
            Ok(_) => accepted += 1,
            Err(error) => assert!(error.message.contains("f.yaml:"), "{error}"),
        }
    }
    assert!(
        (100..3900).contains(&accepted),
        "the damage must leave both outcomes: {accepted} accepted"
    );
}
