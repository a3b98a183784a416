//! Deploys and rollbacks that nothing interrupts.

use crate::simulator::scenario::scenario;

#[test]
fn a_second_deploy_of_the_same_lock_makes_no_receipt() {
    scenario(
        "deploy cm/a secret/token deployment/web crd/widgets widget/one ns/extra extra/cm/c => 0 verified
         deploy cm/a secret/token deployment/web crd/widgets widget/one ns/extra extra/cm/c => 0 verified
         history verified
         verify",
    );
}

#[test]
fn a_resource_that_reports_nothing_is_applied_and_named_as_unproved() {
    scenario(
        r#"deploy crd/widgets widget/one=silent => 0 applied_unverified "Widget.example.test/one""#,
    );
}

#[test]
fn what_left_the_manifests_stays_while_the_rollout_fails() {
    scenario(
        "deploy cm/old deployment/web
         deploy cm/new deployment/web=broken --retire-removed => 4 rollout_timeout
         present cm/old cm/new
         deploy cm/newer deployment/web=2 --retire-removed => 0 verified
         absent cm/old cm/new",
    );
}

#[test]
fn no_wait_proves_nothing_and_so_retires_nothing() {
    scenario(
        r#"deploy cm/old deployment/web=broken --no-wait => 0 applied_unverified "--no-wait"
           deploy deployment/web --retire-removed --no-wait => 3 needs_wait
           deploy deployment/web --keep-removed --no-wait => 0 applied_unverified
           inventory cm/old:kept deployment/web"#,
    );
}

#[test]
fn a_failed_deploy_rolls_back_and_still_fails() {
    scenario(
        "deploy cm/a deployment/web
         deploy cm/a=2 cm/added deployment/web=broken --rollback-on-failure => 4 failed
         present cm/a cm/added deployment/web
         history verified failed verified
         resume => 4 rolled_back",
    );
}

#[test]
fn a_failure_suggests_a_rollback_once_there_is_a_success_to_go_back_to() {
    scenario(
        r#"deploy deployment/web=broken => 4 not "kubectl ceremony rollback"
           deploy deployment/web
           deploy deployment/web=broken => 4 "kubectl ceremony rollback"
           rollback => 0 verified
           present deployment/web"#,
    );
}

#[test]
fn a_saved_plan_is_stale_once_another_ceremony_has_run_or_an_object_has_changed() {
    scenario(
        "deploy cm/a cm/b
         deploy cm/a=2 --retire-removed --out
         patch cm/b
         apply => 3 stale_plan
         deploy cm/a=2 cm/b --force-conflicts --out
         delete head
         rebuild
         apply => 3 stale_plan",
    );
}

#[test]
fn a_repeated_apply_keeps_the_lock_that_a_rollback_will_need() {
    scenario(
        "deploy cm/a
         on desktop
         apply --lock
         deploy cm/a=2
         rollback
         present cm/a",
    );
}

#[test]
fn an_object_that_is_changed_before_it_is_read_back_fails_the_deploy() {
    scenario(
        "after apply cm/a: patch cm/a
         deploy cm/a => 4 read_back_differs",
    );
}

#[test]
fn an_object_that_someone_creates_first_is_not_overwritten() {
    scenario(
        "before apply cm/a: create cm/a=theirs
         deploy cm/a => 4
         present cm/a=theirs
         inventory",
    );
}
