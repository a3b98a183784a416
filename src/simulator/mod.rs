//! Runs the engine against a cluster in memory, to test ordering and recovery.
//!
//! A scenario is a short script (`script`) of commands, other people's edits and faults. After every command one
//! `checker` judges the engine's promises against what really happened in the cluster. The scripts are in `scenarios`.

mod checker;
mod cluster;
mod documents;
mod manifest;
mod operator;

mod scenario;
mod scenarios;
mod script;
mod simulation;
mod way_out;
