//! A cluster in memory. It has just enough of the API server and its controllers to test ordering and recovery.

mod apply;
mod backend;
mod controllers;
mod edits;
mod faults;
mod kinds;
mod log;
mod router;
mod server;
mod store;

pub use backend::Connection;
pub use controllers::is_ready;
pub use edits::Edit;
pub use faults::{Effect, Fault, Trigger};
pub use kinds::Kind;
pub use log::{Change, Event, Read, Write};
pub use server::Server;
pub use store::{Object, Store};
