//! Clusters in which other controllers report on the release's objects, and edit them.

mod health;
mod sharing;
mod waiting;

use serde_json::{Value, json};

use crate::{approvals::policy, support::*, verification::rollouts::*};
