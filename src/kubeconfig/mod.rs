//! Kubeconfig files: the context that is chosen, its pin, and its credentials.

mod authorities;
mod context;
mod credentials;
mod exec;
mod file;
mod helper;
mod in_cluster;
mod kuberc;
mod pin;

pub use context::Context;
pub use credentials::Credentials;
pub use pin::AccessChoices;
