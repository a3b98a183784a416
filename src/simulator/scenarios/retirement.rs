//! Retirements, and what stands in the way of their proof.

use crate::simulator::scenario::scenario;

#[test]
fn dependants_and_contents_are_gone_before_exit_0() {
    scenario(
        "deploy deployment/web ns/extra crd/widgets
         create extra/cm/theirs
         create widget/theirs
         retire --all => 0 verified
         absent rs/web-1 extra/cm/theirs widget/theirs",
    );
}

#[test]
fn a_pod_that_is_slow_to_go_is_waited_for() {
    scenario(
        "deploy deployment/web
         add-finalizer pod/web
         before 3s: remove-finalizer pod/web
         retire --all --timeout 20s => 0 verified",
    );
}

#[test]
fn a_finalizer_fails_the_retirement_and_does_not_block_the_next_release() {
    scenario(
        r#"deploy cm/a cm/held
           add-finalizer cm/held
           retire cm/held => 4 absence_unproved "finalizer example.test/hold"
           inventory cm/a cm/held:retiring
           deploy cm/a=2 cm/held => 3 terminating
           deploy cm/a=2 => 0 "still terminating"
           remove-finalizer cm/held
           deploy cm/a=3
           inventory cm/a"#,
    );
}

#[test]
fn an_object_that_comes_back_between_the_sweeps_fails_the_proof() {
    scenario(
        r#"deploy cm/a
           before 1s: create cm/a
           retire cm/a => 4 absence_unproved "came back"
           receipt /absence/proved false
           receipt /absence/sweeps/0/obstacles 0
           receipt /absence/returned/0/manager kubectl
           present cm/a"#,
    );
}

#[test]
fn a_403_is_never_absence() {
    scenario(
        r#"deploy secret/token deployment/web
           after delete secret/token: forbid secret
           retire secret/token => 4 "Secret/token cannot be read"
           after delete deployment/web: forbid pod
           retire deployment/web => 4 "cannot list pods""#,
    );
}

#[test]
fn an_outage_is_never_absence() {
    scenario(
        "deploy cm/a
         after delete cm/a: outage
         retire cm/a => 5 unreachable
         resume => 0 verified
         receipt /absence/proved true",
    );
}

#[test]
fn an_object_that_someone_made_again_is_left_alone() {
    scenario(
        r#"deploy cm/a cm/b
           recreate cm/b
           retire --all => 0 "left alone"
           present cm/b
           inventory"#,
    );
}

#[test]
fn an_orphan_stays_and_can_be_adopted() {
    scenario(
        "deploy cm/a cm/b
         retire cm/b --orphan
         inventory cm/a
         deploy cm/a cm/b=2 => 3 foreign_object
         deploy cm/a cm/b=2 --adopt",
    );
}

#[test]
fn a_dependant_that_the_plan_did_not_show_stops_the_delete() {
    scenario(
        r#"deploy cm/a
           after write 2: create cm/child --owner cm/a
           retire cm/a => 4 "ConfigMap/child would be deleted too"
           present cm/a cm/child"#,
    );
}
