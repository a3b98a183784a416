//! The policy that a lock embeds.
