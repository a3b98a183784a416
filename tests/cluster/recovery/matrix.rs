//! `kill -9` after every write: the intent, the head, each object of a batch, the receipt and the commit.
//! From each point, `resume` and `abort` both lead to a true inventory and a chain that audits.

use super::faults::*;
use crate::support::*;

/// Two objects in one batch, and a second stage.
fn app(name: &str, revision: &str) -> String {
    let labelled = format!("metadata: {{name: {name}, labels: {{revision: {revision}}}}}");
    (configmap(name, revision) + &secret(name, revision) + &deployment(name, 0, revision))
        .replace(&format!("metadata: {{name: {name}}}"), &labelled)
}

/// Which write, and whether the server has taken it. Dying just before a write leaves the cluster as just after
/// the one before, so that is tried only where the journal differs: at the start of each stage.
const POINTS: [(usize, bool); 9] =
    [(0, true), (1, true), (2, false), (2, true), (3, true), (4, false), (4, true), (5, true), (6, true)];

/// `prepare` returns a release, the command to kill, and the revision that it would leave.
fn crash_everywhere(way_out: &str, prepare: impl Fn(&Lab, &str) -> (String, String, String)) {
    let (relay, lab) = Relay::with_lab();
    let mut releases = std::collections::BTreeSet::new();
    for (index, after) in POINTS {
        let (release, line, revision) = prepare(&lab, &format!("r{index}-{after}"));
        assert!(kill_at(&relay, &lab, &line, after, nth_write(index)));
        let receipt = match way_out {
            "resume" => resume(&lab, &release),
            _ => lab.run(&format!("abort {release} --reason killed -o json")).json(),
        };
        let live = live_objects_as_inventoried(&lab, &release, &receipt);
        let renewed = live.iter().filter(|object| object["metadata"]["labels"]["revision"] == revision).count();
        let count =
            |outcome| receipt["objects"].as_array().unwrap().iter().filter(|each| each["outcome"] == outcome).count();
        if way_out == "abort" && index == 0 {
            assert_eq!(renewed, 0, "it wrote before it held the head");
            continue;
        }
        let expected = if way_out == "resume" || index == 6 { "verified" } else { "aborted" };
        assert_eq!(receipt["outcome"], expected, "at write {index}: {receipt}");
        assert_eq!(receipt["interruptions"].as_array().unwrap().len(), usize::from(index % 6 != 0));
        assert_eq!((count("confirmed_applied"), count("confirmed_no_write")), (renewed, 3 - renewed), "{receipt}");
        assert_eq!(renewed, if expected == "verified" { 3 } else { (index + usize::from(after) - 2).min(3) });
        releases.insert(release);
    }
    releases.iter().for_each(|release| assert!(!lab.audited_outcomes(release).is_empty()));
}

fn deploy(lab: &Lab, release: &str, revision: &str) -> String {
    lab.write("app.yaml", app(release, revision));
    format!("deploy {release} -f app.yaml --yes")
}

fn install(lab: &Lab, point: &str) -> (String, String, String) {
    (point.into(), deploy(lab, point, "new"), "new".into())
}

fn upgrade(lab: &Lab, point: &str) -> (String, String, String) {
    if !lab.path("app.yaml").exists() {
        lab.ok(&deploy(lab, "web", "first"));
    }
    ("web".into(), deploy(lab, "web", point), point.into())
}

fn rollback(lab: &Lab, point: &str) -> (String, String, String) {
    lab.ok(&upgrade(lab, point).1);
    ("web".into(), "rollback web --to 1 --yes".into(), "first".into())
}

#[test]
fn an_install_is_resumed() {
    crash_everywhere("resume", install);
}

#[test]
fn an_install_is_aborted() {
    crash_everywhere("abort", install);
}

#[test]
fn an_upgrade_is_resumed() {
    crash_everywhere("resume", upgrade);
}

#[test]
fn an_upgrade_is_aborted() {
    crash_everywhere("abort", upgrade);
}

#[test]
fn a_rollback_is_resumed() {
    crash_everywhere("resume", rollback);
}

#[test]
fn a_rollback_is_aborted() {
    crash_everywhere("abort", rollback);
}
