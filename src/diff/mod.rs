//! Comparing, masking and ordering objects.

mod added;
mod adopt;
mod callout;
mod claims;
mod compare;
mod delegate;
mod fields;
mod footprint;
mod hook;
mod locks;
mod mask;
mod order;
mod path;
mod stamp;

pub use added::added;
pub use adopt::{
    adopted_managers, client_side_managers, fold_managers, is_folded_away, orphan_managers,
    without_abandoned,
};
pub use callout::{
    DROPS_VERSION, REACHES_NODE, RESTARTS_PODS, SETS_POD_SECURITY, WIDENS_ACCESS, callouts,
    pod_spec,
};
pub use claims::{ClaimChange, Claims};
pub use compare::{content, diff, removed_paths};
pub use delegate::{describe_locked, without_paths, yielded_paths};
pub use fields::{FieldSet, managers, other_managers, owners_of};
pub use footprint::{Drift, drift, entry, footprint, owned_content, owning_release, with_a_field};
pub use hook::{Hook, Timing, is_hook_run};
pub use locks::{LockDiff, between_locks};
pub use mask::{Redactor, mask_json, masked, masked_diff};
pub use order::{Rank, Stage, balance, retirement_rank};
pub use path::FieldPath;
pub use stamp::{stamps, unstamped};
