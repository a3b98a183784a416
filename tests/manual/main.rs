//! The README and docs/, held to the program. `pages` and `rbac` need a control plane; `scripts/test` starts one.

#[path = "../support/mod.rs"]
mod support;

mod ci;
mod flags;
mod links;
mod markdown;
mod pages;
mod rbac;
mod reader;
mod transcript;
