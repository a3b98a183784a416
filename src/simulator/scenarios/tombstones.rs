//! A proof of absence that failed is not passed by asking again.

use crate::simulator::scenario::scenario;

#[test]
fn repeating_a_retirement_whose_pod_is_still_held_is_no_success() {
    scenario(
        r#"deploy deployment/web
           add-finalizer pod/web
           retire --all => 4 "Pod/web-"
           retire --all => 3 absence_unproved "Pod/web-"
           remove-finalizer pod/web
           retire --all => 0 verified"#,
    );
}

#[test]
fn repeating_a_retirement_repeats_the_proof_that_failed() {
    scenario(
        r#"deploy cm/a cm/b --absence app=web
           create cm/stray,app=web
           retire --all => 4 "ConfigMap/stray matches selector"
           retire --all => 4 "ConfigMap/stray matches selector"
           delete cm/stray
           create cm/b
           verify => 1 "ConfigMap/a was retired, but its absence is not proved" "ConfigMap/b was retired, but someone"
           retire cm/b => 4 "came back" "--orphan"
           retire cm/b --orphan
           retire --all => 0 verified
           inventory
           present cm/b"#,
    );
}

#[test]
fn retrying_a_deploy_repeats_its_retirement_and_a_later_release_is_not_held_up() {
    scenario(
        r#"deploy cm/a cm/held --absence app=web
           add-finalizer cm/held
           deploy cm/a --absence app=web --retire-removed => 4 "finalizer example.test/hold"
           deploy cm/a --absence app=web --retire-removed => 4 "finalizer example.test/hold"
           create cm/stray,app=web
           remove-finalizer cm/held
           deploy cm/a --absence app=web --retire-removed => 4 "ConfigMap/stray matches selector"
           deploy cm/a=2 --absence app=web --retire-removed => 0 "ConfigMap/held was retired, and no ceremony has proved""#,
    );
}

#[test]
fn a_repeated_retirement_waits_for_the_dependant_that_failed_the_first() {
    scenario(
        r#"deploy cm/a deployment/web
           add-finalizer pod/web
           deploy cm/a --retire-removed => 4 "Pod/web-"
           absent deployment/web rs/web-1
           deploy cm/a --retire-removed => 4 "Pod/web-"
           retire deployment/web => 4 "Pod/web-"
           remove-finalizer pod/web
           retire deployment/web => 0 verified"#,
    );
}

#[test]
fn the_proof_that_a_lock_asked_for_is_kept_whatever_comes_between() {
    scenario(
        r#"deploy cm/a cm/b cm/c
           create cm/stray,app=web
           deploy cm/a cm/b --absence app=web --retire-removed => 4 "ConfigMap/stray matches selector"
           # The release still stands on the first lock, which has no policy.
           retire cm/c => 4 "ConfigMap/stray matches selector"
           retire cm/b
           deploy cm/a cm/b --absence app=web --retire-removed => 4 "ConfigMap/stray matches selector"
           delete cm/stray
           deploy cm/a cm/b --absence app=web --retire-removed"#,
    );
}

#[test]
fn a_retry_is_held_up_only_by_what_its_own_lock_retired() {
    scenario(
        r#"deploy cm/a cm/b cm/held
           add-finalizer cm/held
           deploy cm/a=2 cm/b --retire-removed => 4 "finalizer example.test/hold"
           retire cm/b
           deploy cm/a=2 cm/b --retire-removed => 4 "finalizer example.test/hold"
           # A third lock fails for a reason of its own, and is tried again.
           after apply cm/a: delete cm/a
           deploy cm/a=3 cm/b --retire-removed => 4 read_back_differs
           deploy cm/a=3 cm/b --retire-removed => 0 "still terminating""#,
    );
}

#[test]
fn an_object_that_someone_else_had_begun_to_delete_needs_the_proof_too() {
    scenario(
        r#"deploy cm/a cm/held --absence app=web
           create cm/stray,app=web
           add-finalizer cm/held
           delete cm/held
           deploy cm/a --absence app=web --retire-removed => 4 "finalizer example.test/hold"
           remove-finalizer cm/held
           deploy cm/a --absence app=web --retire-removed => 4 "ConfigMap/stray matches selector"
           deploy cm/a --absence app=web --retire-removed --no-wait => 0 applied_unverified "not retired""#,
    );
}

#[test]
fn a_rebuilt_head_keeps_the_tombstone_of_the_ceremony_that_was_cut_short() {
    scenario(
        r#"deploy cm/a cm/b
           create cm/stray,app=web
           after delete cm/b: crash
           deploy cm/a --absence app=web --retire-removed => crash
           delete head
           rebuild
           deploy cm/a --absence app=web --retire-removed => 4 "ConfigMap/stray matches selector""#,
    );
}

#[test]
fn a_dependant_that_turned_up_late_is_waited_for_and_a_403_does_not_hide_it() {
    scenario(
        r#"deploy cm/owner
           add-finalizer cm/owner
           after delete cm/owner: create secret/late --owner cm/owner
           after delete cm/owner: add-finalizer secret/late
           before 2s: remove-finalizer cm/owner
           retire cm/owner => 4 "Secret/late"
           retire cm/owner => 4 "Secret/late"
           before request 1: forbid secret
           retire cm/owner => 4 "cannot list secrets"
           remove-finalizer secret/late
           retire cm/owner
           inventory"#,
    );
}

#[test]
fn the_tombstone_of_a_resource_outlives_its_crd() {
    scenario(
        r#"deploy crd/widgets widget/one cm/held
           add-finalizer cm/held
           create cm/stray,app=web
           deploy crd/widgets cm/held --absence app=web --retire-removed => 4 "matches selector"
           retire --all => 4 "finalizer example.test/hold"
           receipt /absence/proved false
           remove-finalizer cm/held
           retire --all => 4 "ConfigMap/stray matches selector"
           retire --all => 4 "ConfigMap/stray matches selector"
           delete cm/stray
           retire --all
           inventory"#,
    );
}

#[test]
fn the_tombstone_of_a_resource_does_not_stop_a_resume_after_its_crd_has_gone() {
    scenario(
        r#"deploy crd/widgets widget/one
           create cm/stray,app=web
           deploy crd/widgets --absence app=web --retire-removed => 4 "matches selector"
           delete cm/stray
           after delete crd/widgets: crash
           retire --all => crash
           resume => 0 verified
           inventory"#,
    );
}

#[test]
fn a_dependant_that_has_lost_its_owner_holds_up_retiring_everything_until_it_is_deleted() {
    scenario(
        r#"deploy cm/a
           add-finalizer cm/a
           create cm/child --owner cm/a
           retire --all => 4
           delete cm/a --cascade=orphan
           remove-finalizer cm/a
           deploy cm/a
           retire --all => 4 "ConfigMap/child is still there"
           retire --all => 3 absence_unproved "delete it yourself"
           delete cm/child
           retire --all"#,
    );
}
