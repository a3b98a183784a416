use proptest::prelude::*;
use serde_json::{Value, json};

use super::{EXAMPLE, Key, assert_error, policy, read, seeded};
use crate::{
    document::policy::Policy,
    model::ErrorKind::Input,
    policy::{images::ImageMap, parse},
    signing::Signers,
};

fn example() -> Policy {
    parse("policy.yaml", EXAMPLE.as_bytes()).unwrap()
}

#[test]
fn every_key_is_kept_and_survives_being_embedded() {
    let embedded = serde_json::to_value(example()).unwrap();
    assert_eq!(embedded, serde_yaml::from_str::<Value>(&EXAMPLE).unwrap());
    assert_eq!(
        serde_json::from_value::<Policy>(embedded).unwrap(),
        example()
    );
    assert_eq!(
        serde_json::to_value(policy("")).unwrap(),
        json!({"schema": Policy::SCHEMA})
    );
    assert!(policy("").governance().is_empty());
    assert!(!example().governance().is_empty());
}

#[test]
fn an_embedded_policy_is_read_strictly_too() {
    for (key, value) in [
        ("teir", json!("production")),
        ("objects", json!({"forbidKind": ["Pod"]})),
        ("checks", json!([{"object": "cm/x"}])),
    ] {
        assert!(
            serde_json::from_value::<Policy>(json!({"schema": Policy::SCHEMA, key: value}))
                .is_err(),
            "{key}"
        );
    }
}

#[test]
fn files_are_read_as_people_save_them() {
    let utf16: Vec<u8> = format!("\u{feff}{}", *EXAMPLE)
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    for bytes in [
        format!("\u{feff}{}", EXAMPLE.replace('\n', "\r\n")).into_bytes(),
        format!("# ours\n---\n{}\n---\n# the end", *EXAMPLE).into_bytes(),
        EXAMPLE
            .replace("gitops: true", "gitops: yes")
            .replace("{web.yaml", "{./web.yaml")
            .trim_end()
            .into(),
        serde_json::to_vec_pretty(&example()).unwrap(),
        serde_json::to_vec(&example()).unwrap(),
        utf16,
    ] {
        assert_eq!(parse("policy.yaml", &bytes).unwrap(), example());
    }
    assert_eq!(
        policy("checks:\n- &web {object: hpa/web, condition: A}\n- {<<: *web, condition: B}"),
        policy("checks:\n- {object: hpa/web, condition: A}\n- {object: hpa/web, condition: B}")
    );
}

#[test]
fn a_slip_in_any_key_gives_its_line_and_the_key_that_was_meant() {
    let mut tried = 0;
    for (colon, _) in EXAMPLE
        .match_indices(':')
        .filter(|(at, _)| EXAMPLE[at + 1..].starts_with([' ', '\n']))
    {
        let key = EXAMPLE[..colon].rsplit([' ', '\n', '{']).next().unwrap();
        if ["web.yaml", "api"].contains(&key) {
            continue;
        }
        let text = format!("{}x{}", &EXAMPLE[..colon], &EXAMPLE[colon..]);
        let error = parse("policy.yaml", text.as_bytes()).unwrap_err().message;
        assert!(
            error.starts_with(&format!(
                "policy.yaml:{}: ",
                EXAMPLE[..colon].lines().count()
            )),
            "{error}"
        );
        assert!(
            error.ends_with(&format!(
                "unknown key `{key}x`; the nearest known key is `{key}`"
            )),
            "{error}"
        );
        tried += 1;
    }
    assert!(tried > 50, "{tried}");
}

#[test]
fn nothing_empty_switches_a_rule_off() {
    let sections = [
        "tier",
        "gitops",
        "source",
        "objects",
        "images",
        "approvals",
        "requires",
        "checks",
        "absence",
    ];
    let nested = [
        "source: {files: X}",
        "source: {requireCleanGit: X}",
        "objects: {only: X}",
        "objects: {podSecurity: X}",
    ];
    let more = [
        "objects: {forbidKinds: X}",
        "objects: {forbidKeys: [X]}",
        "images: {registries: X}",
        "checks: [X]",
    ];
    for rule in sections
        .map(|key| format!("{key}: X"))
        .into_iter()
        .chain(nested.into_iter().chain(more).map(Into::into))
    {
        for empty in ["~", "null", "''", "[]", "{}"] {
            assert_error(read(&rule.replace('X', empty)), Input, "policy.yaml:2: ");
        }
    }
    assert_error(
        read("approvals:\n  # required: 2\ngitops: true"),
        Input,
        "policy.yaml:2: `approvals` is empty",
    );
    assert_error(
        parse("policy.yaml", b"# nothing\n"),
        Input,
        "the file is empty",
    );
    assert_error(
        parse("policy.yaml", b"gitops: true"),
        Input,
        "`schema` is missing",
    );
    assert_error(
        parse("policy.yaml", b"schema: ceremony/policy/v2"),
        Input,
        "is not one of ceremony/policy/v1",
    );
}

#[test]
fn unsound_values_are_refused() {
    for (body, words) in [
        (
            "gitops: true\ngitops: false",
            "policy.yaml:3: duplicate key `gitops`",
        ),
        ("---\ngitops: true", "policy.yaml:3: a second YAML document"),
        ("\0\ngitops: true", "NUL"),
        ("gitops: [", "not YAML"),
        ("gitops: 'true'", "expected true or false"),
        (
            "tier: prod",
            "is not one of development, staging, production",
        ),
        (
            "tier: production\nimages: {requireDigest: false}",
            "cannot be false",
        ),
        ("source: {files: {../a.yaml: x}}", "not a path inside"),
        ("source: {files: {/a.yaml: x}}", "not a path inside"),
        ("source: {files: {a.yaml: abc}}", "64 lower-case hex"),
        ("objects: {only: [web]}", "is not KIND/NAME"),
        ("objects: {only: [cm/a, ConfigMap/a]}", "listed twice"),
        ("objects: {namespaces: [Shop]}", "not a valid namespace"),
        ("objects: {forbidKinds: Secret}", "expected a list"),
        ("objects: {forbidKinds: [Secert]}", "the nearest is Secret"),
        (
            "objects: {forbidKinds: [deployment.batch]}",
            "the nearest is Deployment.apps",
        ),
        ("objects: {forbidKinds: [v1/Secret]}", "is not a kind"),
        (
            "objects: {forbidKeys: [data stringData]}",
            "not a single name",
        ),
        (
            "images: {registries: ['https://registry.example']}",
            "not a registry",
        ),
        (
            "images: {roles: {api: {repository: 'a.example/api:1'}}}",
            "not a registry",
        ),
        (
            "images: {roles: {api: {repository: api, count: 0}}}",
            "1 or more",
        ),
        ("approvals: {required: 0}", "1 or more"),
        ("approvals: {required: 1}", "`signers` is missing"),
        ("approvals: {maxAge: 24}", "not a duration"),
        ("absence: {interval: 0s}", "longer than zero"),
        ("absence: {selectors: ['app=web,']}", "not a label selector"),
        (
            "absence: {selectors: ['app in (a']}",
            "not a label selector",
        ),
        ("absence: {selectors: [!canary ]}", "tags are not supported"),
        ("absence: {probes: [/bin/probe]}", "not a probe's name"),
    ] {
        assert_error(read(body), Input, words);
    }
    let selectors = ["app in (a, b),tier!=db", "!canary", "example.com/x==1,y"];
    assert_eq!(
        policy(&format!("absence: {{selectors: {selectors:?}}}"))
            .absence
            .unwrap()
            .selectors,
        selectors
    );
}

#[test]
fn an_assertion_must_say_exactly_one_thing() {
    for (assertion, words) in [
        ("object: cm/x", "tests nothing"),
        ("object: cm/x, path: a, eventually: true", "tests nothing"),
        ("path: a, equals: 1", "either `object` or `none`"),
        ("object: cm/x, none: pods", "either `object` or `none`"),
        ("object: cm/x, equals: 1", "needs a `path`"),
        ("object: cm/x, path: a, equals: ~", "`equals` is empty"),
        (
            "object: cm/x, path: a, equals: 1, atLeast: 1",
            "cannot be in one assertion",
        ),
        (
            "object: cm/x, path: a, atLeast: 2, atMost: 1",
            "can never hold",
        ),
        (
            "object: cm/x, path: a, absent: true",
            "cannot have a `path`",
        ),
        ("object: cm/x, absent: false", "is not a test"),
        ("object: cm/x, maxRestarts: -1", "0 or more"),
        ("object: a/cm/x, namespace: b, exists: true", "given twice"),
        (
            "object: cm/x, path: 'a[*]', equals: 1",
            "neither a dotted path",
        ),
        ("none: pods, condition: Ready", "cannot have `condition`"),
        ("none: pods, path: a", "cannot have `path`"),
    ] {
        assert_error(read(&format!("checks: [{{{assertion}}}]")), Input, words);
    }
    for (first, second) in [
        ("absent: true", "condition: Ready"),
        ("path: a.b, equals: 1", "path: /a/b, equals: 2"),
        ("path: a, atLeast: 2", "path: a, equals: 1"),
        ("path: a, atMost: 1", "path: a, atLeast: 2"),
    ] {
        let (first, second) = (
            format!("{{object: cm/x, {first}}}"),
            format!("{{object: configmaps/x, {second}}}"),
        );
        assert_error(
            read(&format!("checks:\n- {first}\n- {second}")),
            Input,
            ":4: this assertion and the one on line 3",
        );
        policy(&format!("requires: [{first}]\nchecks: [{second}]"));
    }
}

#[test]
fn signers_must_be_readable_and_enough() {
    let (a, b) = (Key::new().public, Key::new().public);
    let two_of = |lines: String| {
        read(&format!(
            "approvals:\n  required: 2\n  signers: |\n    {}",
            lines.replace('\n', "\n    ")
        ))
    };
    two_of(format!("a {a}\nb {b}")).unwrap();
    for lines in [
        format!("a {a}"),
        format!("a,b {a}"),
        format!("a {a}\na {b}"),
        format!("a {a}\nb namespaces=\"git\" {b}"),
    ] {
        assert_error(two_of(lines), Input, "people who may approve is 1");
    }
    assert_error(
        two_of(format!("a {a}\n# next\nb ssh-ed25519 AAAA")),
        Input,
        "policy.yaml:7: ",
    );
    assert_error(
        two_of(format!("\na {a}\nb ssh-ed25519 AAAA")),
        Input,
        "policy.yaml:7: ",
    );
    assert_error(
        read(&format!("approvals:\n  signers: >\n    a {a}\n    b {b}")),
        Input,
        "more than one key",
    );
}

#[test]
fn size_depth_and_aliases_are_bounded() {
    let level = |n: usize| format!("- &a{} [{}]\n", n + 1, format!("*a{n},").repeat(9));
    assert_error(
        read(&format!(
            "checks:\n- &a0 []\n{}",
            (0..20).map(level).collect::<String>()
        )),
        Input,
        "aliases expand",
    );
    let long = format!(
        "checks: [&a {}, {}]",
        "x".repeat(100_000),
        "*a,".repeat(200)
    );
    assert_error(read(&long), Input, "aliases expand");
    let chain: String = (0..100)
        .map(|n| format!("- &a{} [*a{n}]\n", n + 1))
        .collect();
    assert_error(
        read(&format!("checks:\n- &a0 []\n{chain}")),
        Input,
        "nested deeper",
    );
    assert_error(
        read(&format!("checks:\n{}", "- ".repeat(100_000))),
        Input,
        "nested deeper",
    );
    assert_error(
        read(&format!("checks: {}", "[".repeat(100_000))),
        Input,
        "policy.yaml:2: ",
    );
    assert_error(read("checks: &a [*a]"), Input, "contains itself");
    assert_error(read(&"#".repeat(1 << 20)), Input, "limit of 1 MiB");
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_damaged_policy_is_refused_or_can_be_embedded(
        edits in prop::collection::vec((any::<prop::sample::Index>(), 0..12_usize, "[-\\[\\]{}:,&*!|>'\"#?<~/. \n\té0a]{0,3}"), 1..4),
    ) {
        let mut text: Vec<char> = EXAMPLE.chars().collect();
        for (at, removed, inserted) in edits {
            let at = at.index(text.len());
            text.splice(at..text.len().min(at + removed), inserted.chars());
        }
        match parse("policy.yaml", String::from_iter(text).as_bytes()) {
            Ok(policy) => prop_assert_eq!(serde_json::from_value::<Policy>(json!(policy)).unwrap(), policy),
            Err(error) => prop_assert!(error.kind == Input && error.message.starts_with("policy.yaml:")),
        }
    }

    #[test]
    fn noise_is_never_a_panic(
        bytes in prop_oneof![any::<Vec<u8>>(), "[-\\[\\]{}:,&*!|>'\"#?<%@/ \n\ré0a]{0,40}".prop_map(String::into_bytes)],
    ) {
        prop_assert!(parse("file", &bytes).is_err());
        prop_assert!(Signers::parse("file", &bytes).is_err());
        prop_assert!(ImageMap::parse("file", &bytes).err().is_none_or(|error| error.kind == Input));
    }
}

#[test]
fn pasted_text_is_read_as_meant_or_refused_with_its_cause() {
    for pasted in [
        "objects: {forbidKeys: [data,\u{a0}hostPath]}",
        "tier:\u{a0}production\ngitops: true",
    ] {
        assert_error(
            read(pasted),
            Input,
            "policy.yaml:2: there is a no-break or invisible space (U+00A0)",
        );
    }
    policy("checks: [{object: cm/a, path: data.key, equals: 'a\u{a0}b'}] # c\u{a0}d");
    assert_error(
        parse("policy.yaml", b"```yaml\ngitops: true\n```"),
        Input,
        "policy.yaml:1: a Markdown code fence",
    );
    // An apostrophe that was read as Latin-1 and saved again.
    assert!(policy("gitops: true # it\u{e2}\u{80}\u{99}s on").gitops);
    assert_eq!(equals("\"a\u{7f}b\""), "a\u{7f}b");
    assert_error(
        read("objects: {forbidKeys: [a\u{7f}b]}"),
        Input,
        "policy.yaml:2: this value has a control character",
    );
    assert!(policy("tier: Production").is_production());
    let restarts = |count: &str| {
        policy(&format!(
            "checks: [{{object: deploy/web, maxRestarts: {count}}}]"
        ))
    };
    assert_eq!(restarts("'2'"), restarts("2"));
}

fn equals(written: &str) -> Value {
    json!(policy(&format!(
        "checks: [{{object: cm/a, path: a, equals: {written}}}]"
    )))["checks"][0]["equals"]
        .clone()
}

/// A lock embeds these, so another reading would give the same files another digest.
#[test]
fn unquoted_words_keep_their_released_meaning() {
    for word in [
        "yEs", "0b1", "1_000", "0X1F", "-0x1F", ".inf", "1e999", "12:30",
    ] {
        assert_eq!(equals(word), word);
    }
    for (word, value) in [
        ("on", json!(true)),
        ("N", json!(false)),
        ("0644", json!(420)),
        ("089", json!(89)),
        ("-010", json!(-10)),
        ("1e3", json!(1000.0)),
        ("!!str 12", json!("12")),
        ("''", json!("")),
        ("{no: [~], 1.10: {}}", json!({"no": [null], "1.10": {}})),
    ] {
        assert_eq!(equals(word), value, "{word}");
    }
    assert_eq!(
        policy("objects: {namespaces: [no, 010]}")
            .objects
            .unwrap()
            .namespaces
            .unwrap(),
        ["no", "010"]
    );
}

#[test]
fn a_wrong_health_rule_or_ignore_names_its_line() {
    let rule = |rest: &str| format!("healthCheckExprs:\n- apiVersion: a.example/v1\n{rest}");
    let twice = rule("  current: status.a\n- {apiVersion: a.example/v2, current: status.b}");
    for (body, expected) in [
        (
            rule("  current: status.phase = 'Ready'"),
            "policy.yaml:4: not CEL",
        ),
        (
            rule("  current: |\n    status.a &&\n    status.b ==== 1"),
            "policy.yaml:6: not CEL",
        ),
        (
            rule("  current: status.a\n  failed: stauts.b"),
            "policy.yaml:5: `stauts`",
        ),
        (
            rule("  failed: status.a"),
            "policy.yaml:3: `current` is missing",
        ),
        (
            rule("  kind: widgets\n  current: status.a"),
            "is not a kind",
        ),
        (twice, "policy.yaml:5: an earlier rule"),
        (
            rule("  current: status.a").replace("a.example/v1", "a.example"),
            "not an apiVersion",
        ),
        (
            rule("  current: has(data.a)").replace("a.example/", ""),
            "`kind` is missing",
        ),
        (
            rule("  kind: Secret\n  current: has(data.a)").replace("a.example/", ""),
            "may not read a Secret",
        ),
        (
            rule("  kind: Job\n  current: status.a").replace("a.example", "batch"),
            "proved by its pods",
        ),
        (
            "ignore: [{object: deploy/web}]".into(),
            "neither `paths` nor `managers`",
        ),
        (
            "ignore: [{paths: [spec.replicas]}]".into(),
            "not a JSON pointer",
        ),
        (
            "ignore: [{paths: [/spec/rep*]}]".into(),
            "not a JSON pointer",
        ),
        (
            "ignore: [{managers: ['ceremony:shop/web']}]".into(),
            "not a controller's",
        ),
    ] {
        assert_error(read(&body), Input, expected);
    }
}
