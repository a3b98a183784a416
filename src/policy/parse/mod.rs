//! Reads a policy file: `written` is its shape, and the other files check each value and say on which line it is.

mod assertions;
mod health;
mod ignore;
mod rules;
mod values;
mod written;

pub use rules::parse;
