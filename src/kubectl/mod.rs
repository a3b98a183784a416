//! The pinned kubectl: its single runs, and the filtered proxies through which we speak to the API server.

mod filter;
mod find;
mod http;
mod proxy;
mod runner;
mod server;
mod transport;

pub use filter::{Paths, ProxyScope};
pub use find::{Candidate, find_kubectl, find_program};
pub use http::{Disconnected, Method, Reply, Request};
pub use proxy::Proxy;
pub use runner::Kubectl;
