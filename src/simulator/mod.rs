//! Runs the engine against a cluster in memory, to test ordering and recovery.
//!
//! A scenario is a short script (`script`) of commands, other people's edits and faults. After every command one
//! `checker` judges the engine's promises against what really happened in the cluster. `scenarios` has the written
//! scripts, and `random` makes up thousands more.

mod checker;
mod cluster;
mod documents;
mod manifest;
mod operator;

mod random;
mod scenario;
mod scenarios;
mod script;
mod simulation;
mod way_out;
