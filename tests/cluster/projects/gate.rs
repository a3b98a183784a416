//! The promotion gate.

use super::*;
use crate::approvals::{resealed, signer};

const WEB: &str = "{name: web, files: [web.yaml]}";

fn gated(lab: &Lab, more: &str) {
    project(
        lab,
        WEB,
        &format!("contexts: [canary], after: {{environment: staging, {more}}}"),
    );
}

fn web(lab: &Lab, value: &str, tag: &str) {
    lab.write(
        "web.yaml",
        configmap("a", value) + &secret("s", "one") + &deployment("web", 0, tag),
    );
}

fn export(lab: &Lab, environment: &str, folder: &str) {
    lab.ok(&format!("history --env {environment} --export {folder}"));
}

#[test]
fn production_gets_only_what_staging_has_proved_and_still_stands_by() {
    let lab = lab();
    gated(&lab, "");
    web(&lab, "1", "1");
    let refusal = lab.refuses(PRODUCTION, "promotion").says("no receipt");
    lab.refuses("deploy --env production --out early", "promotion");
    lab.ok(&(suggested(&refusal, "deploy") + " --yes"));

    web(&lab, "2", "2");
    lab.refuses(PRODUCTION, "promotion")
        .says("the image is registry.invalid/app:2 here, and registry.invalid/app:1 there")
        .says("the shared inputs differ in ConfigMap/a, Deployment.apps/web");
    lab.ok(STAGING);
    lab.ok("deploy --env production --out plans");
    lab.ok("rollback --env staging --yes");
    lab.refuses("apply plans --yes", "promotion")
        .says("rolled back in generation 3");
    lab.ok(STAGING);
    lab.ok("apply plans --yes");

    // Secret values are each environment's own.
    lab.write(
        "web.yaml",
        "# A comment\n".to_owned() + &lab.read("web.yaml").replace("one", "two"),
    );
    lab.ok(PRODUCTION);
    export(&lab, "production", "evidence");
    export(&lab, "staging", "earlier");
    lab.ok("audit evidence/canary/web").says("--after DIR");
    lab.ok("audit evidence/canary/web --after earlier");
    lab.run("audit evidence/canary/web --after evidence")
        .exits(1)
        .says("--after does not have");
    let mut forged = lab.read_json("evidence/canary/web/000001.json");
    let text = lab.read("evidence/canary/web/000001.json");
    let quoted = text.find("\"promotion\"").unwrap();
    let failed = text[quoted..].replacen("\"verified\"", "\"failed\"", 1);
    lab.write(
        "forged.json",
        resealed(&(text[..quoted].to_owned() + &failed)),
    );
    lab.run("audit forged.json")
        .exits(1)
        .says("does not pass its promotion gate");
    forged["authorisation"]
        .as_object_mut()
        .unwrap()
        .remove("promotion");
    lab.write("forged.json", forged.to_string());
    lab.run("audit forged.json")
        .exits(1)
        .says("did not go through the promotion gate");
}

#[test]
fn the_soak_has_to_be_over_and_the_receipt_not_too_old() {
    let lab = lab();
    web(&lab, "1", "1");
    gated(&lab, "soak: 1h");
    lab.ok(STAGING);
    lab.refuses(PRODUCTION, "promotion")
        .says("the soak is 1h")
        .says("run this again after");
    lab.ok("status --all-envs")
        .says("waiting)")
        .says("The gate holds it");
    gated(&lab, "maxAge: 1ms");
    let refusal = lab.refuses(PRODUCTION, "promotion").says("maxAge is 1ms");
    let renewed = lab.json(&(suggested(&refusal, "deploy") + " --yes"));
    assert_eq!(renewed["ceremonies"][0]["receipt"]["generation"], 2);
    gated(&lab, "soak: 1ms, maxAge: 1h");
    lab.ok(PRODUCTION);
    lab.ok("status --all-envs").never_says("waiting");
}

#[test]
fn staging_gets_a_receipt_when_only_a_shared_input_changes() {
    let lab = lab();
    lab.write("base/web.yaml", configmap("a", "1"));
    lab.write("base/kustomization.yaml", "resources: [web.yaml]");
    let patch =
        "patches: [{target: {name: a}, patch: '- {op: replace, path: /data/key, value: test}'}]";
    lab.write(
        "staging/kustomization.yaml",
        format!("resources: [../base]\n{patch}"),
    );
    project(
        &lab,
        "{name: web, kustomize: base}",
        "contexts: [canary], after: {environment: staging}",
    );
    let file = lab
        .read("ceremony.yaml")
        .replace("[stg]", "[stg], releases: {web: {kustomize: staging}}");
    lab.write("ceremony.yaml", file);
    lab.ok(STAGING);
    lab.write("base/web.yaml", configmap("a", "2"));
    lab.refuses(PRODUCTION, "promotion").says("ConfigMap/a");
    lab.ok(STAGING).says("no object changes");
    lab.writes_nothing(|| lab.ok(STAGING)).says("Nothing to do");
    lab.ok(PRODUCTION);
    assert_eq!(
        [value(&lab, "stg", "a"), value(&lab, "canary", "a")],
        ["test", "2"]
    );
}

#[test]
fn nothing_but_break_glass_goes_round_the_gate() {
    let lab = lab();
    gated(&lab, "");
    for version in ["1", "2"] {
        web(&lab, version, "1");
        lab.ok(STAGING);
        lab.ok(PRODUCTION);
    }
    // What has succeeded here needs no gate, and does not lift it.
    let bare = "deploy web -f web.yaml --context canary --yes";
    lab.ok("rollback web --context canary --yes");
    lab.ok(bare);
    web(&lab, "3", "1");
    lab.refuses(bare, "promotion").says("deploy --env");

    let file = lab.read("ceremony.yaml");
    lab.write("ceremony.yaml", file.replace("[stg]", "[us]"));
    lab.ok(STAGING);
    lab.refuses(PRODUCTION, "promotion").says("--change-rules");
    project(&lab, WEB, "contexts: [canary]");
    lab.refuses(PRODUCTION, "promotion");
    web(&lab, "2", "1");
    lab.refuses(PRODUCTION, "promotion");

    web(&lab, "3", "1");
    lab.ok(&format!("{bare} --break-glass outage"))
        .says("promoted from staging");
    web(&lab, "4", "1");
    lab.refuses(bare, "promotion");
    lab.ok(&format!(
        "{PRODUCTION} --change-rules --break-glass retired"
    ))
    .says("it changes the rules to: none");
    web(&lab, "5", "1");
    lab.ok(bare);
    export(&lab, "production", "evidence");
    lab.ok("audit evidence/canary/web");
}

#[test]
fn across_an_air_gap_the_gate_reads_signed_receipts() {
    let lab = lab();
    let signers = format!("signers: '{}'", signer(&lab, "pipeline", "pipeline").trim());
    signer(&lab, "stranger", "stranger");
    gated(&lab, &signers);
    web(&lab, "1", "1");
    lab.ok(&format!(
        "{STAGING} --sign-key stranger --receipt strangers"
    ));
    lab.ok(&format!("{STAGING} --sign-key pipeline --prove-again"));
    export(&lab, "staging", "signed");
    web(&lab, "2", "1");
    lab.ok(&format!("{STAGING} --sign-key pipeline"));
    lab.ok("rollback --env staging --yes");
    export(&lab, "staging", "rolled-back");

    lab.edit_kubeconfig(|config| {
        config["contexts"]
            .as_array_mut()
            .unwrap()
            .retain(|it| it["name"] != "stg")
    });
    std::fs::remove_file(lab.path(&pin_file("stg"))).unwrap();
    let after = |folder: &str| format!("{PRODUCTION} --after {folder}");
    lab.refuses(&after("rolled-back"), "promotion")
        .says("rolled back");
    web(&lab, "1", "1");
    lab.writes_nothing(|| lab.run(PRODUCTION))
        .says("--after DIR");
    lab.refuses(&after("strangers"), "promotion")
        .says("not among the allowed signers");
    lab.ok(&after("signed"));
    lab.writes_nothing(|| lab.ok(PRODUCTION))
        .says("Nothing to do");
    lab.ok("status --all-envs").says("no such context");
}
