//! The real kubectl, which converts a file without a cluster, is the judge of what YAML means.

use std::{io::Write, path::PathBuf, process::Command};

use serde_json::Value;

use super::{generate::Generator, objects, read};

fn kubectl_reads(text: &str) -> Vec<Value> {
    let programs = std::env::var_os("K8S_BIN")
        .expect("K8S_BIN must name the folder with kubectl: run scripts/test");
    let mut file = tempfile::NamedTempFile::new().unwrap();
    file.write_all(text.as_bytes()).unwrap();
    let mut kubectl = Command::new(PathBuf::from(programs).join("kubectl"));
    kubectl
        .env_clear()
        .args([
            "patch",
            "--local",
            "--type=merge",
            "-p",
            "{}",
            "-o",
            "json",
            "-f",
        ])
        .arg(file.path());
    let output = kubectl.output().expect("kubectl runs");
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    serde_json::Deserializer::from_slice(&output.stdout)
        .into_iter()
        .map(Result::unwrap)
        .collect()
}

#[test]
fn generated_yaml_means_the_same_to_kubectl() {
    let mut generator = Generator::new(1);
    let documents: Vec<_> = (0..2000).map(|name| generator.document(name)).collect();
    let expected = kubectl_reads(&documents.join("---\n"));
    assert_eq!(expected.len(), documents.len());
    let mut wrong = Vec::new();
    for (document, expected) in documents.iter().zip(expected) {
        match read(document).map(|mut manifests| manifests.objects.remove(0).object) {
            Ok(object) if object == expected => {}
            Ok(object) => wrong.push(format!(
                "{document}ours:    {}\nkubectl: {}",
                object["spec"], expected["spec"]
            )),
            Err(error) => wrong.push(format!(
                "{document}ours:    {error}\nkubectl: {}",
                expected["spec"]
            )),
        }
    }
    wrong.sort_by_key(String::len);
    assert!(
        wrong.is_empty(),
        "{} differ; the shortest:\n{}",
        wrong.len(),
        wrong[..wrong.len().min(8)].join("\n\n")
    );
}

#[test]
fn json_streams_and_lists_mean_the_same_to_kubectl() {
    let spec = r#"{"n": [1.0, 1e3, 0.1, 9007199254740993, 18446744073709551615, 1e21], "s": "\ud83d\ude80\/", "<<": {}}"#;
    let json = |name| {
        format!(
            r#"{{"apiVersion": "v1", "kind": "Thing", "metadata": {{"name": "{name}"}}, "spec": {spec}}}"#
        )
    };
    let typed = "apiVersion: x.test/v1\nkind: ThingList\nitems:\n- metadata: {name: b}\n---\napiVersion: v1\nkind: List\nitems:\n";
    for text in [
        format!("{}{}\n\t{}", json("a"), json("b"), json("c")),
        typed.into(),
        format!(
            r#"{{"apiVersion": "v1", "kind": "List", "items": [{}, {}]}}"#,
            json("a"),
            json("b")
        ),
        "---\n{apiVersion: v1, kind: Thing,\nmetadata: {name: a}, spec: [yes, 1.0]}".into(),
    ] {
        assert_eq!(objects(&text), kubectl_reads(&text), "{text}");
    }
}
