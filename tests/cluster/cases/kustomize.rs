//! `-k DIR`.

use std::{net::TcpListener, os::unix::fs::symlink};

use super::*;

#[test]
fn an_overlay_is_built_by_the_pinned_kubectl() {
    let lab = Lab::new();
    lab.write(
        "base/kustomization.yaml",
        "resources: [app.yaml]\nconfigMapGenerator: [{name: made, files: [a=a.txt]}]\n",
    );
    lab.write("base/app.yaml", configmap("settings", "1"));
    lab.write("base/a.txt", "text");
    let patch = configmap("settings", "https://example.test/")
        .replace("---", "")
        .replace('\n', "\n    ");
    lab.write(
        "prod/kustomization.yaml",
        format!("resources: [../base]\nnamePrefix: prod-\npatches:\n- patch: |{patch}"),
    );
    let lock = lab.json("lock web -k prod");
    assert_eq!(
        each(&lock["sources"], "name"),
        [
            "kustomization.yaml",
            "../base/kustomization.yaml",
            "../base/a.txt",
            "../base/app.yaml"
        ]
    );
    assert_eq!(
        lab.json(&format!("lock web -k {}", lab.path("prod").display())),
        lock
    );
    lab.ok("deploy web -k prod --yes");
    assert_eq!(
        lab.get("cm/prod-settings")["data"]["key"],
        "https://example.test/"
    );

    lab.run("lock web -k prod --dir elsewhere")
        .exits(3)
        .says("kubectl ceremony init");
    lab.run("lock web -f prod").exits(2).says("-k DIR");
    for broken in [
        "secretGenerator: [{name: s, literals: [s3cr3t]}]",
        "secretGenerator: [{name: s, literals: [a=s3cr3t, a=s3cr3t]}]",
        "patches: [{patch: 'stringData: {a: s3cr3t}'}]",
        "patchesStrategicMerge: ['stringData: s3cr3t']",
    ] {
        lab.write("bad/kustomization.yaml", broken);
        lab.run("lock web -k bad")
            .exits(2)
            .says("kustomize cannot build bad")
            .never_says("s3cr3t");
    }
}

#[test]
fn a_remote_reference_is_refused_wherever_it_is_and_never_fetched() {
    let (lab, listener) = (Lab::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    let url = format!("http://{}/x.yaml", listener.local_addr().unwrap());
    let (contacts, heard) = std::sync::mpsc::channel();
    std::thread::spawn(move || {
        listener
            .incoming()
            .try_for_each(|client| client.map(|_client| contacts.send(()).ok()).map(drop))
    });
    let plugin = format!(
        "{{apiVersion: builtin, kind: PatchTransformer, metadata: {{name: p}}, path: {url}}}"
    );
    lab.write("top/kustomization.yaml", "components: [../middle]\n");
    lab.write(
        "middle/Kustomization",
        "kind: Component\nresources: [../deep]\n",
    );
    lab.write("deep/plugin.yaml", &plugin);
    lab.write("deep/plugins/kustomization.yaml", "resources: [p.yaml]\n");
    lab.write("deep/plugins/p.yaml", &plugin);
    lab.write("deep/patched/kustomization.yaml", "patches: []\n");
    lab.write(
        "deep/twin/kustomization.yaml",
        format!("resources: [{url}]\n"),
    );
    lab.write("twin/kustomization.yaml", "resources: []\n");
    symlink(lab.path("top"), lab.path("deep/link")).unwrap();
    for body in [
        "resources: [URL]",
        "Bases: [URL]",
        "<<: {components: [URL]}",
        "crds: [URL]",
        "openapi: {path: URL}",
        "patches: [{path: URL}]",
        "patchesStrategicMerge: [URL]",
        "replacements: [{path: URL}]",
        "configMapGenerator: [{name: c, files: [key=URL]}]",
        "secretGenerator: [{name: c, envs: [URL]}]",
        "helmCharts: [{name: c, repo: URL}]",
        "generators: [URL]",
        "transformers: [plugin.yaml]",
        "transformers: [plugins]",
        "transformers: [patched]",
        &format!("transformers: ['{plugin}']"),
        "resources: [link/../twin]",
    ] {
        lab.write(
            "deep/kustomization.yml",
            format!("# first\n{}\n", body.replace("URL", &url)),
        );
        let run = lab.run("lock web -k top -o json");
        assert!(heard.try_recv().is_err(), "{body} was fetched");
        assert_eq!(
            run.exits(2).says("deep/").json()["error"]["code"],
            "remote_input",
            "{body}"
        );
    }
    lab.run(&format!("lock web -k {url}"))
        .exits(2)
        .says("remote");
    assert!(heard.try_recv().is_err());
}
