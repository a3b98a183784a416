//! A crash at every point of a ceremony, followed by each way of ending it.

use crate::simulator::scenario::Runner;

const INSTALL: &str = "CRASH\ndeploy cm/a secret/token deployment/web => any";

/// It creates, updates, replaces and retires, and awaits a rollout.
const UPGRADE: &str = "
    deploy cm/a cm/old cm/frozen,immutable deployment/web --no-wait
    CRASH
    deploy cm/a=2 cm/new cm/frozen=2,immutable deployment/web=2 --replace cm/frozen --retire-removed => any";

const ROLLBACK: &str = "
    deploy cm/a secret/token
    deploy cm/a=2 secret/token=2 cm/added
    CRASH
    rollback --retire-removed => any";

const AUTOMATIC_ROLLBACK: &str = "
    deploy cm/a deployment/web --no-wait
    CRASH
    deploy cm/a=2 deployment/web=broken --rollback-on-failure => any";

const RETIREMENT: &str = "
    deploy crd/widgets widget/one ns/extra extra/cm/c deployment/web --no-wait
    CRASH
    retire --all => any";

/// Puts a crash in the place of `CRASH`, at one request or write after the other, until the command outlives it.
fn sweep(script: &str, point: &str, then: &str) {
    let mut runner = Runner::default();
    for number in 1.. {
        let script = script.replace("CRASH", &format!("{point} {number}: crash"));
        let crashes = runner
            .run(&format!("{script}\n{then}"))
            .unwrap_or_else(|failure| panic!("{failure}"));
        if crashes == 0 {
            assert!(
                number > 5,
                "a ceremony writes at least its intent, the head twice, an object and its receipt"
            );
            return;
        }
    }
}

fn sweep_writes(script: &str, then: &str) {
    sweep(script, "before write", then);
    sweep(script, "after write", then);
}

/// If the crash came before the head was taken, `resume` points to `apply`. If not, that has nothing left to do.
const RESUME: &str = "resume => any\napply";
const ABORT: &str = "abort => any";

#[test]
fn an_upgrade_is_resumed_after_a_crash_at_any_request() {
    sweep(UPGRADE, "before request", "resume => any");
}

#[test]
fn an_upgrade_is_resumed() {
    sweep_writes(
        UPGRADE,
        &format!("{RESUME}\npresent cm/a=2 cm/new cm/frozen=2 deployment/web=2\nabsent cm/old"),
    );
}

#[test]
fn an_upgrade_is_resumed_on_another_machine() {
    sweep_writes(
        UPGRADE,
        "on desktop\nresume --plan --lock => any\napply --lock => 0 verified",
    );
}

#[test]
fn an_upgrade_is_aborted() {
    sweep_writes(UPGRADE, ABORT);
}

#[test]
fn an_upgrade_loses_its_head_and_is_rebuilt() {
    sweep_writes(UPGRADE, "delete head\nrebuild");
}

#[test]
fn an_install_is_resumed() {
    sweep_writes(INSTALL, &format!("{RESUME}\nhistory verified"));
}

#[test]
fn an_install_is_aborted() {
    sweep_writes(INSTALL, ABORT);
}

#[test]
fn a_rollback_is_resumed() {
    sweep_writes(
        ROLLBACK,
        &format!("{RESUME}\npresent cm/a secret/token\nhistory verified verified verified"),
    );
}

#[test]
fn a_rollback_is_aborted() {
    sweep_writes(ROLLBACK, ABORT);
}

#[test]
fn an_automatic_rollback_is_resumed() {
    sweep_writes(AUTOMATIC_ROLLBACK, "resume => any");
}

#[test]
fn a_retirement_is_resumed() {
    sweep_writes(
        RETIREMENT,
        &format!("{RESUME}\ninventory\nhistory applied_unverified verified"),
    );
}

#[test]
fn a_retirement_is_aborted() {
    sweep_writes(RETIREMENT, ABORT);
}
