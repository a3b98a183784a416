//! A command that is printed for pasting reaches the same cluster from the same workspace.

use super::*;

const AIM: &str = "--context 'my lab' --kubeconfig 'my config' --dir 'my dir'";

/// The rest of the line from `kubectl ceremony VERB`, up to a backtick.
#[track_caller]
fn printed(text: &str, verb: &str) -> String {
    let start = text.find(&format!("kubectl ceremony {verb} ")).expect(text);
    text[start..].split(['\n', '`']).next().unwrap().to_owned()
}

#[test]
fn printed_commands_name_their_context_and_survive_a_shell() {
    let lab = Lab::new();
    install(&lab);
    let mut config = lab.read_json("kubeconfig");
    config["contexts"][0]["name"] = "my lab".into();
    lab.write("my config", config.to_string());
    let live = || lab.get("secret/key")["data"].clone();

    lab.write("app.yaml", secret("key", "first-value"));
    let deploy = format!("deploy web -f app.yaml {AIM}");
    let unpinned = lab.run(&format!("{deploy} --yes")).exits(3);
    shell(&lab, &printed(&unpinned.stderr, "init")).exits(0);
    lab.ok(&format!("{deploy} --yes"));
    let first = live();

    lab.write("app.yaml", secret("key", "second-value"));
    let apply = printed(
        &lab.ok(&format!("{deploy} --out 'my plan'")).stderr,
        "apply",
    );
    assert!(apply.ends_with(AIM), "{apply}");
    shell(&lab, &format!("{apply} --receipt receipt.json")).exits(0);
    assert_ne!(live(), first);

    let undo = printed(&lab.ok("show receipt.json").stdout, "rollback");
    assert_eq!(
        undo,
        format!(
            "kubectl ceremony rollback web -n {} --to 1 --context 'my lab'",
            lab.namespace
        )
    );
    assert_eq!(
        printed(&lab.ok("show receipt.json -o markdown").stdout, "rollback"),
        undo
    );
    shell(
        &lab,
        &format!("{undo} --kubeconfig 'my config' --dir 'my dir' --yes"),
    )
    .exits(0);
    assert_eq!(live(), first);
}
