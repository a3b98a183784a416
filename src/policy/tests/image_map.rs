use serde_json::{Value, json};

use super::assert_error;
use crate::{
    model::{Digest, ErrorKind::Input, Json, Result},
    policy::images::{self, ImageMap},
};

/// `D1` and `D2` stand for digests.
fn expand(text: &str) -> String {
    text.replace("D1", &Digest::of(b"1").to_string())
        .replace("D2", &Digest::of(b"2").to_string())
}

fn pod(images: &str) -> [Value; 1] {
    let containers: Vec<Value> = expand(images)
        .split(' ')
        .map(|image| json!({"image": image}))
        .collect();
    [json!({"apiVersion": "v1", "kind": "Pod", "spec": {"containers": containers}})]
}

fn rewrite(file: &str, objects: &mut [Value]) -> Result<()> {
    let map = ImageMap::parse("images.yaml", expand(file).as_bytes())?;
    let mut found = images::find(objects, None, &[]);
    found.replace(&map.replacements(&found.names())?, objects, None);
    Ok(())
}

#[test]
fn references_are_pinned_replaced_and_moved() {
    for (file, before, after) in [
        (
            "nginx:1: m.example/nginx@D1",
            "nginx:1 nginx:2",
            "m.example/nginx@D1 nginx:2",
        ),
        (
            r#"{"nginx:1": "nginx:1@D1"}"#,
            "docker.io/library/nginx:1",
            "nginx:1@D1",
        ),
        (
            "nginx:1: D1\nnginx: '@D2'",
            "nginx:1 nginx:2",
            "nginx:1@D1 nginx:2@D2",
        ),
        ("nginx:latest: D1", "nginx", "nginx@D1"),
        ("nginx@D1: nginx@D2", "nginx:1@D1", "nginx@D2"),
        ("nginx:1: m.example/web", "nginx:1@D1", "m.example/web:1@D1"),
        (
            "nginx: m.example/web",
            "nginx:1 nginx-x:1",
            "m.example/web:1 nginx-x:1",
        ),
        (
            "docker.io: m.example/hub\nnginx:1: D1",
            "nginx:1 a/b",
            "m.example/hub/library/nginx:1@D1 m.example/hub/a/b",
        ),
        (
            "team/*: m.example/*",
            "team/a:1 teams/a:1",
            "m.example/a:1 teams/a:1",
        ),
        (
            "r.example:5000: m.example\nr.example:5000/a: n.example/x",
            "r.example:5000/a/b r.example:5000/ab",
            "n.example/x/b m.example/ab",
        ),
        ("quay.io/*: m.example/*\nb: m.example/b", "a:1", "a:1"),
        ("a:1: b:1\nb:1: c:1", "a:1 b:1", "b:1 c:1"),
        ("images:\n  a: b", "a:1", "b:1"),
        (
            "images:\n- {name: a, newName: m.example/a, digest: 'D1'}\n- {name: b, newTag: 1.10}",
            "a:1 b:1",
            "m.example/a@D1 b:1.10",
        ),
    ] {
        let mut objects = pod(before);
        rewrite(file, &mut objects).unwrap();
        assert_eq!(
            objects[0].list("/spec/containers"),
            pod(after)[0].list("/spec/containers"),
            "{file}"
        );
    }
}

#[test]
fn a_doubtful_entry_changes_nothing() {
    for (file, images, words) in [
        (
            "a:1: D1\nb:1: D2",
            "a:1 b:2",
            "images.yaml:2: b:1 matches no image",
        ),
        ("a: D1", "a:1 a:2", "matches both a:1 and a:2"),
        ("a:1: D1", "a:1@D2", "would undo the pin"),
        ("a:1: a:2", "a:1@D2", "would undo the pin"),
        ("a: b\ndocker.io/library/a: c", "a", "has an entry already"),
        ("a: b\na: c", "a", "duplicate key"),
        ("a: sha256:abc", "a", "is not an image reference"),
        ("a: https://m.example/a", "a", "is not an image reference"),
        ("a:", "a", "empty"),
        ("D1: a", "a", "needs an image's name"),
        ("docker.io/*: D1", "a", "covers many images"),
        ("- {name: a}", "a", "needs newName, newTag or digest"),
        (
            "- {name: a, newname: b}",
            "a",
            "nearest known key is `newName`",
        ),
        ("", "a", "the file is empty"),
    ] {
        let mut objects = pod(images);
        assert_error(rewrite(file, &mut objects), Input, words);
        assert_eq!(objects, pod(images));
    }
}
