//! The pins of several contexts in one workspace.

use super::*;

#[test]
fn a_hint_to_pin_again_names_the_context_that_was_refused() {
    let lab = lab();
    lab.write("app.yaml", configmap("a", "1"));
    project(&lab, "{name: web, files: [app.yaml]}", "contexts: [eu]");
    let kubectl = lab.files("workspace/programs").remove(0);
    let current = lab.read(&pin_file("lab"));
    for line in ["status --context stg", "deploy --env staging --out plans"] {
        let mut pin = lab.read_json(&pin_file("stg"));
        pin["access"]["server"] = "https://elsewhere.test".into();
        lab.write(&pin_file("stg"), pin.to_string());

        let repin = suggested(&lab.refuses(line, "pin_mismatch"), "init");
        lab.ok(&format!("{repin} --kubectl {}", kubectl.display()));
        lab.ok(line);
        assert_eq!(lab.read(&pin_file("lab")), current);
    }
}
