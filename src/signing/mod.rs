//! SSH signatures, and the lists of who may make them. `process::sign` makes one.

mod people;
mod signature;
mod signers;

#[cfg(test)]
pub mod tests;

pub use signature::{
    APPROVAL_NAMESPACE, RECEIPT_NAMESPACE, fingerprint, signing_key, verify_unlisted,
};
pub use signers::{Signer, Signers};
