//! `bundle create` and `bundle push`. `bundle check` needs nothing but the `bundle` layer.

mod create;
mod environment;
mod push;

pub use create::{Created, Creating};
pub use environment::EnvironmentImages;
pub use push::{Delivered, push};
