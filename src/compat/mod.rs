//! Working with QingLong's ceremony, the program that this one replaces. The rest of the code calls it "the predecessor".
//!
//! Everything that the commands use of it is listed here.

mod qinglong;

pub use qinglong::{
    Action, AnyCommand, RELEASE_NAME, Receipt, Receipts, ReportedManifest, Translator,
    find_inheritance, is_their_document,
};
