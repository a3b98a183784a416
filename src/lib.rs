//! The engine behind `kubectl ceremony`. The command line is the interface; the modules are private.
//!
//! Layers, from the top. Imports point down this list only, form no circle, and nothing below `safe_fs` does I/O.

mod cli;

mod render;

#[cfg(test)]
mod simulator;

mod commands;

mod bundle;

mod project;

mod compat;

mod unattended;

mod engine;

mod audit;

mod source;

mod cluster;

mod workspace;

mod kubectl;

mod kubeconfig;

mod process;

mod safe_fs;

mod release;

mod policy;

mod signing;

mod readiness;

mod diff;

mod document;

mod manifest;

mod text;

mod model;

pub use cli::main;
