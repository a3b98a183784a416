//! Lost replies, signals, outages, other machines and lost heads.

use crate::simulator::scenario::scenario;

#[test]
fn any_one_lost_request_or_reply_is_made_up_for() {
    for side in ["before", "after"] {
        for write in 1..=7 {
            scenario(&format!(
                "deploy cm/a cm/old
                 {side} write {write}: disconnect
                 deploy cm/a=2 cm/new --retire-removed => 0 verified
                 history verified verified"
            ));
        }
    }
}

#[test]
fn an_outage_leaves_the_ceremony_to_be_resumed() {
    scenario(
        r#"deploy cm/a deployment/web
           before apply deployment/web: outage
           deploy cm/a=2 deployment/web=2 => 5 unreachable "kubectl ceremony resume"
           deploy cm/a=2 deployment/web=2 => 3 head_held
           resume => 0 verified"#,
    );
}

#[test]
fn a_signal_stops_the_next_stage_from_being_sent() {
    scenario(
        "deploy cm/a deployment/web
         after apply cm/a: interrupt
         deploy cm/a=2 deployment/web=2 => 5 interrupted
         present cm/a=2 deployment/web=1
         resume => 0 verified
         receipt /interruptions/0/vacancy stepped_down",
    );
}

#[test]
fn a_ceremony_that_never_took_the_head_is_applied_and_not_resumed() {
    scenario(
        r#"deploy cm/a
           after write 1: crash
           deploy cm/a=2 => crash
           resume => 3 never_began "kubectl ceremony apply"
           apply => 0 verified"#,
    );
}

#[test]
fn another_machine_resumes_and_rolls_back_with_what_the_cluster_has() {
    scenario(
        "deploy cm/a secret/s
         after apply cm/a: crash
         deploy cm/a=2 secret/s=2 => crash
         on desktop
         resume => 0 verified
         receipt /storage/lock true
         rollback => 0 verified",
    );
}

#[test]
fn another_machine_needs_the_files_to_resume_what_was_not_stored() {
    scenario(
        "before request 1: forbid secret
         after apply cm/a: crash
         deploy cm/a deployment/web => crash
         on desktop
         resume => 3 plan_missing
         resume --plan => 3 lock_missing
         resume --plan --lock => 0 verified
         receipt /interruptions/0/vacancy lease_expired",
    );
}

#[test]
fn another_machine_aborts_with_neither() {
    scenario(
        "after apply cm/a: crash
         deploy cm/a cm/b => crash
         on desktop
         abort => 0 aborted
         inventory cm/a
         resume => 3 nothing_to_resume",
    );
}

#[test]
fn a_resume_fails_if_a_written_object_was_edited_meanwhile() {
    scenario(
        "deploy cm/a deployment/web
         before apply deployment/web: crash
         deploy cm/a=2 deployment/web=2 => crash
         patch cm/a
         resume => 4 failed
         present cm/a=patched deployment/web=1",
    );
}

#[test]
fn a_resume_does_not_delete_what_was_made_again_meanwhile() {
    scenario(
        "deploy cm/a cm/b
         before delete cm/b: crash
         retire cm/b => crash
         recreate cm/b
         resume => 4 failed
         present cm/b",
    );
}

#[test]
fn a_damaged_head_is_rebuilt() {
    scenario(
        r#"deploy cm/a
           rebuild => 3 head_sound
           damage head
           deploy cm/a=2 => 3 head_damaged "kubectl ceremony rebuild"
           on desktop
           rebuild => 0 applied_unverified"#,
    );
}

#[test]
fn a_head_that_is_lost_halfway_is_rebuilt_with_what_was_created() {
    scenario(
        "deploy cm/a deployment/web
         before apply deployment/web: crash
         deploy cm/a=2 cm/added deployment/web=2 => crash
         delete head
         deploy cm/a=2 cm/added deployment/web=2 => 3 head_damaged
         rebuild => 0 aborted
         inventory cm/a cm/added deployment/web
         rollback --retire-removed
         present cm/a deployment/web",
    );
}

#[test]
fn a_rebuild_that_is_cut_short_does_not_deny_an_earlier_delete() {
    for ending in ["resume", "abort"] {
        scenario(&format!(
            "deploy cm/a
             after delete cm/a: crash
             retire cm/a => crash
             delete head
             after write 2: crash
             rebuild => crash
             {ending}
             receipt /objects/0/outcome unknown_after_dispatch"
        ));
    }
}
