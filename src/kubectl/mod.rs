//! The pinned executable, its kubeconfig and credentials, and the children and proxies that run from it.

mod child;
mod context;
mod credentials;
mod executable;
mod filter;
mod find;
mod handover;
mod helper;
mod http;
mod kubeconfig;
mod pin;
mod proxy;
mod record;
mod runner;
mod scratch;
mod server;
mod ssh_keygen;
mod trampoline;
mod transport;

pub use context::Context;
pub use executable::PinnedKubectl;
pub use filter::Paths;
pub use find::{find_kubectl, search_path};
pub use http::{Disconnected, Method, Reply, Request};
pub use pin::AccessChoices;
pub use proxy::{Proxy, ProxyScope};
pub use record::{Mask, StepLog, Unmasked};
pub use runner::{Invocation, Kubectl};
pub use ssh_keygen::{SigningKey, sign};
pub use trampoline::become_child_if_asked;
