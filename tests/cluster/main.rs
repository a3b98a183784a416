//! The real binary against a real API server. `scripts/test` starts one.

#[path = "../support/mod.rs"]
mod support;

mod approvals;
mod bundles;
mod cases;
mod ceremony;
mod commands;
mod cost;
mod credentials;
mod golden;
mod guard;
mod operators;
mod projects;
mod recovery;
mod retirement;
mod teams;
mod trust;
mod unattended;
mod upgrade;
mod verification;
