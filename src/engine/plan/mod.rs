//! Planning: what a lock or a retirement would change. It reads and dry-runs, and reports every problem at once.

mod admitted;
mod assess;
mod claims;
mod departures;
mod holder;
mod hooks;
mod idle;
mod leftovers;
mod nulls;
mod place;
mod promised;
mod propose;
mod protect;
pub mod quota;
mod rejected;
mod removals;
mod repeat;
mod rerun;
mod retained;
mod rights;
mod shared;
pub mod stale;
mod storage;
mod supplies;
mod survey;
mod variables;

pub use assess::{Assessor, Intended, Steady, Verdict};

pub use departures::successors;
pub use hooks::arrange;
pub use place::{Item, place};
pub use propose::{Proposal, assessor_for_writes, propose, propose_as};
pub use protect::Protections;
pub use rights::kinds_watched_for;
pub use survey::Outlook;
