//! What a chart is told of the cluster, the release and its values.

use super::*;

const FACTS: &str = r#"---
apiVersion: v1
kind: ConfigMap
metadata: {name: facts}
data:
  release: "{{ .Release.Name }} {{ .Release.IsUpgrade }} {{ .Release.Revision }} {{ .Release.Service }}"
  version: "{{ .Capabilities.KubeVersion }} {{ .Capabilities.KubeVersion.Minor }}"
  apis: "{{ range list "policy/v1beta1" "policy/v1" "apps/v1/Deployment" "apps/v1/Nothing" }}{{ $.Capabilities.APIVersions.Has . }} {{ end }}"
  found: "{{ (lookup "v1" "ConfigMap" .Release.Namespace "given").data }} {{ lookup "v1" "ConfigMap" .Release.Namespace "absent" }}"
  values: {{ printf "%#v" (omit .Values "db") | quote }}
  twice: first
  twice: last
"#;

#[test]
fn the_objects_are_those_that_helm_leaves() {
    let (ours, helms) = (with_helm(Lab::new()), Lab::new());
    let values = r"--values a.yaml --values b.yaml --set big=10000000,zero=007,on=TRUE,gone=null,list[1].n=2,global.g=3000000 --set-string text=12 --set a\.b=x\,y,pair={1,b}";
    for lab in [&ours, &helms] {
        chart(lab, "1.0.0", FACTS);
        lab.write("chart/values.yaml", "gone: 1\ndb: {enabled: true}\n");
        lab.write(
            "chart/charts/db/Chart.yaml",
            "apiVersion: v2\nname: db\nversion: 2.0.0\n",
        );
        lab.write(
            "chart/charts/db/templates/a.yaml",
            configmap("db", "{{ .Values.global.g }} {{ .Values.size }}"),
        );
        lab.write(
            "a.yaml",
            "map: {a: yes, b: 0644}\nlist: [{n: 0.5}, {m: 1}]\nfloat: 10000000\n",
        );
        lab.write("b.yaml", "map: {b: \"\\u0085é\", c: }\n");
        lab.kubectl("create configmap given --from-literal a=b");
    }
    for size in [1_000_000, 2_000_000] {
        let values = format!("{values} --set db.size={size}");
        ours.ok(&format!("{DEPLOY} {values}"));
        helm(&helms, &format!("upgrade --install web chart {values}"));
        for object in ["cm/facts", "cm/db"] {
            assert_eq!(ours.get(object)["data"], helms.get(object)["data"]);
        }
        ours.writes_nothing(|| ours.ok(&format!("{DEPLOY} {values}")))
            .says("Nothing to do");
    }
    assert_eq!(ours.get("cm/facts")["data"]["release"], "web true 2 Helm");
    ours.ok("history web").says("shop-1.0.0");
    ours.ok("status web").says("shop-1.0.0");
    let receipt = ours.json("resume web");
    assert_eq!(receipt["lock"]["chart"]["version"], "1.0.0");
    let steps = receipt["steps"].to_string();
    assert!(
        steps.contains(r#"["helm","upgrade""#) && !steps.contains("big="),
        "{steps}"
    );
}

#[test]
fn crds_are_seen_by_templates_and_upgraded_and_those_of_a_disabled_subchart_are_not() {
    let lab = with_helm(Lab::new());
    let (group, other) = (
        format!("{}.example.test", lab.namespace),
        format!("{}.other.test", lab.namespace),
    );
    let guarded = |group: &str| {
        format!(
            "{{{{ if .Capabilities.APIVersions.Has \"{group}/v1/Widget\" }}}}\n{}{{{{ end }}}}\n",
            widget(group, "w", "size: 1")
        )
    };
    chart(&lab, "1.0.0", &(guarded(&group) + &guarded(&other)));
    lab.write(
        "chart/Chart.yaml",
        lab.read("chart/Chart.yaml")
            + "dependencies: [{name: extra, version: 1.0.0, condition: extra.enabled}]\n",
    );
    lab.write("chart/values.yaml", "extra: {enabled: false}\n");
    lab.write(
        "chart/charts/extra/Chart.yaml",
        "apiVersion: v2\nname: extra\nversion: 1.0.0\n",
    );
    lab.write("chart/charts/extra/crds/crd.yaml", crd(&other, &["size"]));
    lab.write("chart/crds/crd.yaml", crd(&group, &["size"]));
    lab.ok(DEPLOY).says("2 to create");
    assert!(!lab.get(&format!("widgets.{group}/w")).is_null());
    lab.writes_nothing(|| lab.ok(DEPLOY));
    lab.write("chart/crds/crd.yaml", crd(&group, &["size", "weight"]));
    lab.ok(DEPLOY).says("weight");
}

#[test]
fn a_lock_is_made_offline_for_one_namespace_and_one_version() {
    let lab = with_helm(Lab::new());
    chart(&lab, "1.0.0", FACTS);
    lab.ok("capabilities --out here");
    let mut other = lab.read_json("here");
    other["apis"]["policy/v1beta1"] = json!([]);
    lab.write("more-apis", other.to_string());
    other["version"] = "v1.20.0".into();
    lab.write("older", other.to_string());
    let lock = |name: &str, flags: &str| {
        let mut command = lab.command(&format!("lock web --chart chart --out {name}.lock {flags}"));
        command.env("KUBECONFIG", lab.path("none"));
        Running::start(command).wait()
    };
    lock("a", "").exits(2).says("-n");
    let home = format!("-n {}", lab.namespace);
    lock("assumed", &home).exits(0).says("--capabilities");
    lock("elsewhere", "-n other --capabilities here").exits(0);
    for name in ["here", "more-apis", "older"] {
        lock(name, &format!("{home} --capabilities {name}")).exits(0);
    }
    lab.refuses("plan assumed.lock", "wrong_capabilities");
    lab.refuses("plan older.lock", "wrong_capabilities")
        .says("Kubernetes v1.20.0");
    lab.refuses("plan elsewhere.lock", "wrong_capabilities")
        .says("namespace other");
    lab.ok("plan more-apis.lock")
        .says("policy/v1beta1 is missing");
    lab.ok("plan here.lock --out plan");
    lab.ok("apply plan --yes");
    assert_eq!(
        lab.get("cm/facts")["data"]["apis"],
        "false true true false "
    );
    lab.writes_nothing(|| lab.ok(DEPLOY));
}

#[test]
fn what_helm_rejects_is_exit_2_in_its_words_without_secrets() {
    let lab = Lab::new();
    chart(&lab, "1.0.0", &configmap("a", "1"));
    lab.refuses(DEPLOY, "unpinned").says("init --tool helm");
    let lab = with_helm(lab);
    let fails = |flags: &str| {
        lab.writes_nothing(|| lab.run(&format!("{DEPLOY} {flags}")))
            .exits(2)
            .never_says("hunter")
    };
    lab.kubectl("create secret generic given --from-literal key=hunter-live");
    let live = r#"(lookup "v1" "Secret" .Release.Namespace "given").data.key"#;
    chart(
        &lab,
        "1.0.0",
        &format!("{{{{ fail (cat \"wrong\" .Values.p ({live} | b64dec)) }}}}"),
    );
    fails("--set p=hunter-set")
        .says("all.yaml")
        .says("wrong (secret) (secret)");
    fails("--set p=first,hunter").says("has no value");
    lab.write(
        "chart/values.schema.json",
        r#"{"properties": {"p": {"type": "integer"}}}"#,
    );
    fails("--set p=hunter-set").says("schema");
    fails("--set p=1 --values absent.yaml").says("absent.yaml");
    lab.write(
        "chart/Chart.yaml",
        lab.read("chart/Chart.yaml") + "dependencies: [{name: db, version: 1.0.0}]\n",
    );
    fails("")
        .says("missing in charts/ directory: db")
        .says("helm dependency build");
}

#[test]
fn notes_follow_a_deploy_with_secret_values_masked() {
    let lab = with_helm(Lab::new());
    chart(&lab, "1.0.0", &secret("s", "{{ .Values.password }}"));
    lab.write(
        "chart/templates/NOTES.txt",
        "Log in at {{ .Values.host }} with {{ .Values.password }}.\n",
    );
    lab.ok(&format!(
        "{DEPLOY} --set host=shop.example,password=hunter-2"
    ))
    .says("Log in at shop.example with (secret).")
    .never_says("hunter");
}
