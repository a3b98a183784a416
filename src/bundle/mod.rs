//! Bundles: locks and their images in one file, for carrying across an air gap.
//!
//! `registry` runs the pinned oras, and believes nothing that it has not hashed. `survey` asks registries what images
//! consist of, and `write` puts that in a file. `check` reads a file, and `push` sends what was checked to a registry.

mod archive;
mod check;
mod image;
mod oci;
mod oras;
mod pin;
mod progress;
mod push;
mod registry;
mod survey;
mod volume;
mod write;

pub use check::{Checked, check, read_contents};
pub use image::{Destination, Pinned};
pub use pin::{Platform, pin};
pub use progress::Watcher;
pub use push::{Pushed, push};
pub use registry::Registry;
pub use survey::survey;
pub use volume::NewVolume;
pub use write::{Cargo, write};
