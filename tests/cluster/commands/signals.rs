//! However a signal ends a command, no scratch folder stays.

use nix::sys::signal::Signal;

use super::*;

/// Starts a deploy whose rollout never ends, through `env` with this way of treating signals.
fn rolling_out(lab: &Lab, signals: &str, timeout: &str) -> Running {
    lab.write("app.yaml", deployment("web", 1, "1"));
    let mut command = in_lab(lab, "env");
    command.arg(signals).arg(lab.command("").get_program());
    command.args([
        "deploy",
        "web",
        "-f",
        "app.yaml",
        "--yes",
        "--timeout",
        timeout,
    ]);
    let running = Running::start(command);
    wait_until("the Deployment is written", || {
        !lab.get("deployment/web").is_null()
    });
    assert_ne!(lab.files("tmp"), [""; 0].map(PathBuf::from));
    running
}

#[test]
fn a_hang_up_without_a_terminal_stops_a_ceremony_in_good_order() {
    let lab = Lab::new();
    let running = rolling_out(&lab, "--default-signal=HUP", "10m");
    running.signal(Signal::SIGHUP);
    running.wait().exits(5).says("resume");
    assert_eq!(lab.files("tmp"), [""; 0].map(PathBuf::from));
}

#[test]
fn a_hang_up_that_nohup_ignores_stays_ignored() {
    let lab = Lab::new();
    let running = rolling_out(&lab, "--ignore-signal=HUP", "15s");
    running.signal(Signal::SIGHUP);
    running.wait().exits(4);
}

#[test]
fn a_signal_during_a_kustomize_build_leaves_no_folder() {
    let lab = Lab::new();
    // kustomize takes minutes over this many objects.
    lab.write(
        "k/many.yaml",
        (0..10_000)
            .map(|index| configmap(&format!("c{index}"), "1"))
            .collect::<String>(),
    );
    lab.write("k/kustomization.yaml", "resources: [many.yaml]");
    for signal in [Signal::SIGHUP, Signal::SIGINT, Signal::SIGTERM] {
        let mut command = in_lab(&lab, "env");
        command
            .arg("--default-signal")
            .arg(lab.command("").get_program())
            .args(["lock", "web", "-k", "k"]);
        let running = Running::start(command);
        wait_until("the build has begun", || !lab.files("tmp").is_empty());
        running.signal(signal);
        assert_eq!(running.wait().code, None);
        assert_eq!(lab.files("tmp"), [""; 0].map(PathBuf::from), "{signal}");
    }
}
