//! Child processes. A pinned program runs from the very bytes that were verified, dies with us, and leaves a step.

mod child;
mod executable;
mod handover;
mod record;
mod runner;
mod scratch;
mod search;
mod ssh_keygen;
mod trampoline;

pub use child::{Child, Finished, Manner};
pub use executable::PinnedProgram;
pub use handover::{Handover, Role};
pub use record::{Begun, Mask, StepLog, StepSink, Unmasked, Withheld};
pub use runner::{Invocation, Launch, Runner, Stream, not_started};
pub use scratch::Scratch;
pub use search::search_path;
pub use ssh_keygen::{SigningKey, sign};
pub use trampoline::{Tie, become_child_if_asked, command as tied_command};
