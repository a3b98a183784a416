//! SSH signatures, and the lists of who may make them. `process::sign` makes one.

mod people;
mod revoked;
mod signature;
mod signers;

#[cfg(test)]
pub mod tests;

pub use revoked::Revoked;
pub use signature::{
    APPROVAL_NAMESPACE, RECEIPT_NAMESPACE, fingerprint, key_text, parse_key, signing_key,
    verify_unlisted,
};
pub use signers::{Signer, Signers};
