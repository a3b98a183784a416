//! The images of a release: finding them, rewriting them, and the policy's rules for them.

mod find;
mod found;
mod map;
pub mod repository;
mod rules;
mod table;
mod text;

pub use find::{find, in_lock, of_lock};
pub use found::Images;
pub use map::ImageMap;
pub use rules::{check, check_coverage, check_retirement, uncovered};
pub use text::is_reference;
