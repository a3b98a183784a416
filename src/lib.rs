//! The engine behind `kubectl ceremony`. The command line is the interface; the modules are private.
//!
//! Layers, from the top. Imports point down this list only, and nothing below `authority` does I/O.

mod cli;

mod render;

mod ceremony;

mod cluster;

mod workspace;

mod kubectl;

mod authority;

mod qinglong;

mod protocol;

mod policy;

mod readiness;

mod change;

mod document;

mod manifest;

mod model;

pub use cli::main;
