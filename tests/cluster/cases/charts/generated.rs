//! Values that a chart makes up at each render.

use super::*;

fn random_chart(lab: &Lab, version: &str) {
    let settings = r"level={{ .Values.level | default 0 }}\ntoken={{ $password }}\n";
    let stamped =
        "settings, annotations: {roll: 'r{{ randAlphaNum 8 }}', at: '{{ now | unixEpoch }}'}";
    let templates = format!(
        "{{{{ $password := randAlphaNum 20 }}}}\n{}{}",
        secret("s", "{{ $password }}"),
        configmap(stamped, settings)
    );
    chart(lab, version, &templates);
}

#[test]
fn a_generated_value_changes_only_with_regenerate() {
    let lab = with_helm(Lab::new());
    random_chart(&lab, "1.0.0");
    lab.ok(DEPLOY);
    let password = secret_key(&lab, "s");
    lab.writes_nothing(|| lab.ok(DEPLOY)).says("Nothing to do");

    // From a machine that has no lock, the values come from the live objects.
    lab.purge_stored();
    let lab = with_helm(lab.elsewhere());
    random_chart(&lab, "1.0.0");
    lab.writes_nothing(|| lab.ok(DEPLOY)).says("Nothing to do");
    let changed = format!("{DEPLOY} --set level=1");
    lab.refuses(&changed, "generated_values")
        .says("Secret/s .data.key")
        .says("--keep-generated")
        .never_says(&password);
    lab.ok(&format!("{changed} --keep-generated"));
    assert_eq!(secret_key(&lab, "s"), password);
    assert_eq!(
        key(&lab, "settings"),
        format!("level=1\ntoken={password}\n")
    );
    lab.writes_nothing(|| lab.ok(&changed));

    // The first lock is purged and cannot be made again, so the hint leads back another way.
    lab.elsewhere()
        .refuses("rollback web --yes", "lock_missing")
        .says("deploy its chart and values with --keep-generated");
    lab.ok("deploy web --chart chart --keep-generated --out back.plan")
        .says("1 to update");

    lab.ok(&format!("{changed} --regenerate"));
    let renewed = secret_key(&lab, "s");
    assert_ne!(renewed, password);
    assert_eq!(key(&lab, "settings"), format!("level=1\ntoken={renewed}\n"));
    lab.refuses("rollback web --yes", "generated_values")
        .says("--regenerate");
    lab.ok("rollback web --yes --regenerate");
    assert_eq!(secret_key(&lab, "s"), password);
}

#[test]
fn an_offline_lock_gets_the_values_that_exist_when_it_is_planned() {
    let lab = with_helm(Lab::new());
    random_chart(&lab, "1.0.0");
    lab.ok(DEPLOY);
    let password = secret_key(&lab, "s");
    random_chart(&lab, "1.1.0");
    for name in ["reviewed", "merged"] {
        lab.ok(&format!(
            "lock web --chart chart -n {} --out {name}.lock",
            lab.namespace
        ));
    }
    lab.refuses("plan reviewed.lock", "generated_values");
    lab.ok("plan reviewed.lock --keep-generated --out plan")
        .says("rendered as an install");
    let apply = format!(
        "apply {} --lock {} --yes",
        lab.path("plan").display(),
        lab.path("merged.lock").display()
    );
    lab.elsewhere().ok(&apply).says("shop-1.1.0");
    assert_eq!(secret_key(&lab, "s"), password);
    lab.ok("verify web");
}

#[test]
fn a_certificate_and_its_authority_stay_together_when_one_is_lost() {
    let lab = with_helm(Lab::new());
    let make = "{{ $ca := genCA \"ca\" 9 }}{{ $cert := genSignedCert \"web\" nil nil 9 $ca }}\n";
    let escaped = |name: &str| format!("{{{{ ${name}.Cert | replace \"\\n\" \"\\\\n\" }}}}");
    chart(
        &lab,
        "1.0.0",
        &(make.to_owned() + &secret("s", &escaped("cert")) + &configmap("ca", &escaped("ca"))),
    );
    lab.ok(DEPLOY);
    let (certificate, authority) = (secret_key(&lab, "s"), key(&lab, "ca"));
    lab.kubectl("delete secret s");
    lab.ok(DEPLOY);
    assert_eq!(
        (secret_key(&lab, "s"), key(&lab, "ca")),
        (certificate, authority)
    );

    lab.kubectl("delete secret s");
    lab.purge_stored();
    let lost = with_helm(lab.elsewhere());
    let deploy = format!("deploy web --yes --chart {}", lab.path("chart").display());
    lost.refuses(&deploy, "generated_values")
        .says("would not fit");
    lost.ok(&format!("{deploy} --regenerate"));
}

#[test]
fn keeping_a_generated_value_never_drops_the_change_that_was_asked_for() {
    let lab = with_helm(Lab::new());
    let certificate = r#"{{ (genSelfSignedCert .Values.host nil nil 9).Cert | b64enc }}"#;
    let login = r#"{{ printf "%s:%s" .Values.user (randAlphaNum 16) | b64enc }}"#;
    let checksum = r#"{{ include "shop/templates/secret.yaml" . | sha256sum }}"#;
    let workload = format!(
        "---\napiVersion: apps/v1\nkind: Deployment\nmetadata: {{name: web}}\nspec:\n  replicas: 0\n  selector: {{matchLabels: {{app: web}}}}\n  \
         template:\n    metadata: {{labels: {{app: web}}, annotations: {{checksum: '{checksum}'}}}}\n    \
         spec: {{containers: [{{name: main, image: app, envFrom: [{{secretRef: {{name: s}}}}]}}]}}\n"
    );
    let maps =
        configmap("certificate", certificate) + &configmap("login", &login.replace('"', "`"));
    chart(&lab, "1.0.0", &(maps + &workload));
    lab.write(
        "chart/templates/secret.yaml",
        secret("s", "db={{ .Values.db }}\\npassword={{ randAlphaNum 16 }}"),
    );
    let deploy = format!("{DEPLOY} --keep-generated --set host=a.example,user=ann,db=one");
    lab.ok(&deploy);
    lab.refuses(
        &format!("{deploy} --set host=b.example"),
        "generated_values",
    )
    .says("for other names");
    lab.refuses(&format!("{deploy} --set user=bob"), "generated_values")
        .says("ConfigMap/login");
    lab.ok(&format!("{deploy} --set unused=1"))
        .never_says("restarts its pods");
    let moved = format!("{deploy} --set db=two");
    lab.ok(&moved).says("restarts its pods");
    lab.writes_nothing(|| lab.ok(&moved));
}
