//! Kubeconfig files: the context that is chosen, its pin, and its credentials.

mod context;
mod credentials;
mod exec;
mod file;
mod helper;
mod pin;

pub use context::Context;
pub use credentials::Credentials;
pub use pin::AccessChoices;
