//! Files that SOPS has encrypted for an age key.

use super::*;

const KEYS: &str = "home/.config/sops/age/keys.txt";

fn sops_tool(name: &str) -> String {
    variable("SOPS_BIN").join(name).display().to_string()
}

fn with_sops(lab: Lab) -> Lab {
    lab.write(KEYS, shell(&lab, &sops_tool("age-keygen")).exits(0).stdout);
    lab.pin_tool("sops");
    lab
}

fn encrypt(lab: &Lab, file: &str, plain: &str, flags: &str) {
    lab.write(file, plain);
    let (sops, keygen) = (sops_tool("sops"), sops_tool("age-keygen"));
    shell(
        lab,
        &format!("{sops} encrypt --age $({keygen} -y {KEYS}) {flags} --in-place {file}"),
    )
    .exits(0);
}

/// Locks hold Secret values by design. No other file may, and no temporary one is left.
#[track_caller]
fn assert_no_file_has(lab: &Lab, texts: &[&str]) {
    let patterns: String = texts.iter().map(|text| format!(" -e {text}")).collect();
    let found = shell(
        lab,
        &format!(
            "grep -rlF{patterns} --exclude-dir=locks --exclude-dir=programs --exclude-dir=kubecache ."
        ),
    );
    assert_eq!(found.exits(1).stdout, "");
    assert_eq!(lab.files("tmp"), Vec::<PathBuf>::new());
}

#[test]
fn encrypted_manifests_deploy_from_a_folder_and_stay_masked() {
    let lab = with_sops(Lab::new());
    lab.write("app/.sops.yaml", "creation_rules: []\n");
    lab.write("app/plain.yaml", configmap("plain", "shown"));
    let deploy = |password: &str| {
        encrypt(&lab, "app/secret.yaml", &secret("s", password), "");
        encrypt(
            &lab,
            "app/settings.yaml",
            &configmap("settings", &format!("{password}-too")),
            "--encrypted-regex '^data$'",
        );
        lab.ok("deploy web -f app --yes").never_says("hunter")
    };
    deploy("hunter-1")
        .says("key: shown")
        .says("fields outside Secrets depend on decrypted values: ConfigMap/settings .data.key.");
    deploy("hunter-2").says("(secret, new value)");
    assert_eq!(
        (secret_key(&lab, "s"), key(&lab, "settings")),
        ("hunter-2".into(), json!("hunter-2-too"))
    );
    for line in ["manifests web", "diff web", "diff web --from 1 --to 2"] {
        lab.ok(line).says("settings").never_says("hunter");
    }
    // The old value is still masked when the field stops being encrypted.
    lab.write("app/settings.yaml", configmap("settings", "public"));
    lab.ok("deploy web -f app --yes").never_says("hunter");
    assert_no_file_has(&lab, &["hunter", "aHVudGVy"]);
}

#[test]
fn what_cannot_be_decrypted_is_refused_and_ciphertext_is_never_deployed() {
    let lab = with_sops(Lab::new());
    encrypt(
        &lab,
        "app.yaml",
        &secret("s", "hunter-1"),
        "--encrypted-regex '^stringData$'",
    );
    let encrypted = lab.read("app.yaml");
    let refused = |text: &str| {
        lab.writes_nothing(|| lab.deploy(text, ""))
            .exits(2)
            .never_says("hunter")
    };
    refused(&encrypted.replace("name: s", "name: edited")).says("MAC");
    refused(encrypted.split("sops:").next().unwrap()).says("still encrypted");
    lab.deploy(&format!("\u{feff}{}", encrypted.replace('\n', "\r\n")), "")
        .exits(0);

    fs::rename(lab.path(KEYS), lab.path("moved")).unwrap();
    refused(&encrypted).says("none of your keys");
    let with_command = || {
        shell(
            &lab,
            r#"SOPS_AGE_KEY_CMD="cat $PWD/moved" "$0" deploy web -f app.yaml --yes"#,
        )
    };
    with_command().exits(2);
    lab.with_launcher_of(sops_tool("sops").as_ref(), || {
        lab.ok("init --tool sops=launcher --tool-env SOPS_AGE_KEY_CMD")
    });
    with_command().exits(0);
    lab.ok(&format!(
        "init --repin --tool sops={} --tool-env SOPS_AGE_KEY_CMD",
        sops_tool("sops")
    ));
    with_command().exits(0);
    lab.elsewhere()
        .deploy(&encrypted, "")
        .exits(2)
        .says("init --tool sops");
}

#[test]
fn whatever_a_chart_makes_of_encrypted_values_is_masked() {
    let lab = with_helm(with_sops(Lab::new()));
    let templates = secret("s", "{{ .Values.password }}")
        + &configmap("url", "db://{{ .Values.password | upper }}@db")
        + &configmap("mode", "{{ .Values.mode }}")
        + &configmap(
            "part",
            "{{ required `it` (.Values.json | fromJson).key | upper }}",
        )
        + &configmap("plain", "{{ .Values.host }}");
    chart(
        &lab,
        "1.0.0",
        &(templates
            + "{{ if .Values.fail }}{{ fail (cat .Values.password .Values.pin) }}{{ end }}"),
    );
    lab.write(
        "chart/values.schema.json",
        r#"{"properties": {"mode": {"enum": ["hunter-mode"]}}}"#,
    );
    lab.write(
        "chart/templates/NOTES.txt",
        "At {{ .Values.host }}\nWith {{ .Values.password }} {{ .Values.password | upper }}\n",
    );
    encrypt(
        &lab,
        "secret.yaml",
        "password: hunter-1\nmode: hunter-mode\npin: 48151623\njson: '{\"key\": \"hunter-2\"}'\n",
        "",
    );
    let deploy = format!("{DEPLOY} --values secret.yaml --set host=shop.example");
    lab.ok(&deploy)
        .says("key: shop.example")
        .says("At shop.example")
        .never_says("hunter")
        .never_says("HUNTER");
    assert_eq!(
        (secret_key(&lab, "s"), key(&lab, "url")),
        ("hunter-1".into(), json!("db://HUNTER-1@db"))
    );
    lab.writes_nothing(|| lab.ok(&deploy));
    lab.run(&format!("{deploy} --set fail=true"))
        .exits(2)
        .never_says("8151623")
        .never_says("hunter");
    lab.kubectl(r#"patch cm url -p {"data":{"key":"edited"}}"#);
    lab.run("verify web")
        .exits(1)
        .says(".data.key")
        .never_says("HUNTER");
    assert_no_file_has(&lab, &["hunter-1", "HUNTER"]);
}

#[test]
fn a_kustomization_reads_encrypted_resources_and_generator_inputs() {
    let lab = with_sops(Lab::new());
    encrypt(&lab, "base/secret.yaml", &secret("s", "hunter-1"), "");
    lab.write("base/plain.yaml", configmap("plain", "shown"));
    lab.write(
        "base/kustomization.yaml",
        "resources: [secret.yaml, plain.yaml]\n",
    );
    encrypt(&lab, "app/db.env", "key=hunter-2\n", "");
    encrypt(&lab, "app/key.pem", "hunter-3\n", "");
    std::os::unix::fs::symlink("../base", lab.path("app/linked")).unwrap();
    let generators = "secretGenerator: [{name: env, envs: [db.env]}, {name: file, files: [key=key.pem]}]\nconfigMapGenerator: [{name: copy, envs: [db.env]}]";
    lab.write(
        "app/kustomization.yaml",
        format!(
            "resources: [linked]\ngeneratorOptions: {{disableNameSuffixHash: true}}\n{generators}\n"
        ),
    );
    lab.ok("deploy web -k app --yes")
        .says("key: shown")
        .never_says("hunter");
    assert_eq!(
        ["s", "env", "file"].map(|name| secret_key(&lab, name)),
        ["hunter-1", "hunter-2", "hunter-3\n"]
    );
    assert_eq!(key(&lab, "copy"), "hunter-2");
    assert_no_file_has(&lab, &["hunter", "aHVudGVy"]);
}
