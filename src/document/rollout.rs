//! Rollout evidence.
