//! Comparing, masking and ordering objects.

mod added;
mod admission;
mod adopt;
mod callout;
mod claims;
mod compare;
mod decrypted;
mod delegate;
mod fields;
mod footprint;
mod generated;
mod hook;
mod leftover;
mod locks;
mod mask;
mod mixed_text;
mod nulls;
mod order;
mod path;
mod pattern;
mod sharing;
mod stamp;
mod yielded;

pub use added::added;
pub use admission::admitted;
pub use adopt::{
    adopted_managers, client_side_managers, fold_managers, is_control_plane, is_folded_away,
    orphan_managers, without_abandoned,
};
pub use callout::{
    DROPS_VERSION, REACHES_NODE, RESTARTS_PODS, SETS_POD_SECURITY, WIDENS_ACCESS, callouts,
    pod_spec,
};
pub use claims::{ClaimChange, Claims};
pub use compare::{content, diff, removed_paths};
pub use decrypted::{dependent_fields, every_field, fields_quoting, masked_fields};
pub use delegate::{describe_locked, without_paths, yielded_paths};
pub use fields::{FieldSet, managers, other_managers, owners_of};
pub use footprint::{
    Drift, drift, entry, entry_with_shared, footprint, owned_content, owning_release, with_a_field,
};
pub use generated::{
    Existing, are_alike, generated, keep_generated, with_earlier_names, would_change,
};
pub use hook::{Hook, Timing, is_hook_run};
pub use leftover::{claim_fields, leftover_candidates, overlay};
pub use locks::{LockDiff, between_locks};
pub use mask::{Redactor, mask_json, masked, masked_diff_with, masked_with, reversed};
pub use nulls::{drop_nulls, drop_nulls_by_schema, has_nulls};
pub use order::{Rank, Stage, balance, is_oversized, retirement_rank};
pub use path::FieldPath;
pub use sharing::Sharing;
pub use stamp::{stamps, unstamped};
pub use yielded::Yielded;
