//! Where nothing seems to be left to do, and exit 0 would still be untrue.

use crate::simulator::scenario::scenario;

#[test]
fn a_retirement_has_nothing_to_do_only_after_a_success() {
    scenario(
        "before apply cm/a: create cm/a=theirs
         deploy cm/a => 4
         inventory
         retire --all => 0 verified
         retire --all => 0 verified
         history failed verified",
    );
}

#[test]
fn a_deploy_has_nothing_to_do_only_after_a_success() {
    scenario(
        "deploy cm/a
         after write 2: create cm/child --owner cm/a
         retire cm/a => 4
         deploy cm/a => 0 verified
         history verified failed verified",
    );
}

#[test]
fn an_abort_does_not_turn_a_failed_ceremony_into_exit_0() {
    scenario(
        "deploy deployment/web=broken => 4
         abort => 4 failed
         resume => 4 failed
         history failed",
    );
}

#[test]
fn a_timeout_shorter_than_the_interval_still_allows_the_second_sweep() {
    scenario(
        "deploy cm/a
         retire --all --timeout 1s => 0 verified",
    );
}

#[test]
fn the_pods_that_a_deployment_left_behind_fail_its_retirement() {
    scenario(
        r#"deploy deployment/web --absence app=web
           delete deployment/web --cascade=orphan
           retire --all => 4 absence_unproved "matches selector"
           inventory deployment/web:retiring
           delete rs/web-1
           retire --all => 0 verified"#,
    );
}

#[test]
fn pods_that_were_left_behind_hold_up_only_a_deploy_that_retires() {
    scenario(
        r#"deploy cm/a deployment/web --absence app=web
           delete deployment/web --cascade=orphan
           deploy cm/a --absence app=web --retire-removed => 4 absence_unproved "matches selector"
           deploy cm/a=2 --absence app=web => 0 verified"#,
    );
}

#[test]
fn a_restored_object_is_neither_called_gone_nor_deleted_until_a_deploy_takes_it_back() {
    scenario(
        r#"deploy cm/a cm/b
           restore cm/b
           retire --all => 3 restored_object "deploy"
           deploy cm/a --retire-removed => 3 restored_object
           present cm/a cm/b
           deploy cm/a cm/b
           retire --all
           absent cm/a cm/b"#,
    );
}

#[test]
fn deletes_that_are_skipped_for_an_unproved_rollout_fail_the_deploy_and_roll_nothing_back() {
    scenario(
        "deploy cm/old crd/widgets widget/one
         deploy crd/widgets widget/one=silent --retire-removed --rollback-on-failure => 4 not_retired
         present cm/old widget/one=silent
         history verified failed
         retire cm/old",
    );
}

#[test]
fn the_retirement_that_makes_up_for_skipped_deletes_goes_by_the_new_policy() {
    scenario(
        r#"deploy cm/old crd/widgets widget/one
           create cm/stray,app=web
           deploy crd/widgets widget/one=silent --retire-removed --absence app=web => 4 not_retired
           retire cm/old => 4 absence_unproved "matches selector""#,
    );
}

#[test]
fn a_resumed_deploy_takes_back_the_restored_objects_that_it_keeps() {
    scenario(
        "deploy cm/a cm/b
         restore cm/b
         after apply cm/a: crash
         deploy cm/a=2 --keep-removed => crash
         resume
         retire --all
         absent cm/a cm/b",
    );
}

#[test]
fn a_delete_that_a_crash_kept_from_being_sent_is_not_claimed() {
    for ending in [
        "resume",
        "abort",
        "on desktop\nresume --plan",
        "on desktop\nabort",
    ] {
        scenario(&format!(
            "deploy cm/a cm/b
             before delete cm/b: crash
             retire cm/b => crash
             delete cm/b
             {ending}"
        ));
    }
}

#[test]
fn verify_fails_after_a_deploy_that_was_half_written() {
    scenario(
        "deploy cm/a
         before apply deployment/web: create deployment/web=theirs
         deploy cm/a=2 deployment/web => 4
         verify => 1",
    );
}

#[test]
fn verify_fails_when_a_retired_object_has_come_back() {
    scenario(
        "deploy cm/a cm/b
         before 1s: create cm/b
         retire cm/b => 4
         verify => 1",
    );
}

#[test]
fn an_object_that_is_restored_while_it_is_being_orphaned_stays_in_the_release() {
    scenario(
        "deploy cm/a
         after write 2: restore cm/a
         retire cm/a --orphan => 4 stale_plan
         inventory cm/a
         before write 3: crash
         retire cm/a --orphan => crash
         restore cm/a
         abort
         inventory cm/a",
    );
}
