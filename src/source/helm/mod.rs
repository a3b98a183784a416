//! Helm charts, rendered by the pinned helm, and the releases that Helm itself has made.
//!
//! `archive` gets a chart as one file, `values` merges what the user gives it, and `render` runs helm on the two.
//! Helm asks its questions about the cluster of the `relay`, and never gets the user's credentials.

mod archive;
mod integers;
mod output;
mod program;
mod relay;
mod release;
mod render;
mod set;
mod values;

pub use archive::{Archive, ChartSource, RegistryAccess};
pub use program::Helm;
pub use release::HelmRelease;
pub use render::{Rendered, Renderer, Setting};
pub use values::{ValueSources, Values};
