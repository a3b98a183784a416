//! Revoked keys, as OpenSSH takes them: a list of public keys, or a KRL as `ssh-keygen -k` writes it.

use std::collections::HashSet;

use sha1::Sha1;
use sha2::{Digest, Sha256};
use ssh_key::{PublicKey, public::KeyData};

use crate::{
    model::{Code, Error, Result},
    text::{Fault, small_text},
};

const KRL_MAGIC: &[u8] = b"SSHKRL\n\0";

/// Whole keys in their wire form, and their SHA-1 and SHA-256 hashes. The three differ in length.
#[derive(Default)]
pub struct Revoked(HashSet<Vec<u8>>);

impl Revoked {
    pub fn parse(name: &str, bytes: &[u8]) -> Result<Self> {
        let Some(krl) = bytes.strip_prefix(KRL_MAGIC) else {
            return Self::of_list(name, &small_text(Code::BadSigners, name, bytes)?);
        };
        Self::of_krl(krl).ok_or_else(|| {
            Error::input(
                Code::BadSigners,
                format!("{name} is a KRL that is damaged, or of a later version"),
            )
            .hint("copy it again as a binary file, or list the public keys, one a line")
        })
    }

    fn of_list(name: &str, text: &str) -> Result<Self> {
        let mut revoked = Self::default();
        for (number, line) in (1..).zip(text.lines().map(str::trim)) {
            if line.is_empty() || line.starts_with('#') {
                continue;
            }
            let words: Vec<&str> = line.split_whitespace().take(2).collect();
            let key = PublicKey::from_openssh(&words.join(" ")).and_then(|key| key.to_bytes());
            revoked.0.insert(key.map_err(|_| {
                Fault::new(number, "this is not a public key")
                    .hint("each line is the contents of a .pub file; `ssh-keygen -k` makes a KRL of fingerprints")
                    .in_file(Code::BadSigners, name)
            })?);
        }
        Ok(revoked)
    }

    /// OpenSSH's PROTOCOL.krl has the format.
    fn of_krl(mut rest: &[u8]) -> Option<Self> {
        const CERTIFICATES: u8 = 1;
        const KEYS: u8 = 2;
        const SHA1: u8 = 3;
        const SIGNATURE: u8 = 4;
        const SHA256: u8 = 5;
        const EXTENSION: u8 = 255;

        (rest.split_off(..4)? == [0, 0, 0, 1]).then_some(())?;
        // The list's own version, its date and its flags; then a reserved string and a comment.
        rest.split_off(..24)?;
        string(&mut rest)?;
        string(&mut rest)?;
        let mut revoked = Self::default();
        while let Some(kind) = rest.split_off_first() {
            let mut section = string(&mut rest)?;
            match *kind {
                KEYS | SHA1 | SHA256 => {
                    while !section.is_empty() {
                        revoked.0.insert(string(&mut section)?.into());
                    }
                }
                // No signature by a certificate is accepted in the first place.
                CERTIFICATES => {}
                SIGNATURE => drop(string(&mut rest)?),
                EXTENSION => {
                    let (_name, is_critical) = (string(&mut section)?, *section.first()? != 0);
                    (!is_critical).then_some(())?;
                }
                _ => return None,
            }
        }
        Some(revoked)
    }

    pub fn has(&self, key: &KeyData) -> bool {
        let whole = PublicKey::from(key.clone()).to_bytes().unwrap_or_default();
        let forms = [
            Sha1::digest(&whole).to_vec(),
            Sha256::digest(&whole).to_vec(),
            whole,
        ];
        forms.iter().any(|form| self.0.contains(form))
    }
}

/// Takes a length and that many bytes.
fn string<'a>(rest: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = u32::from_be_bytes(rest.split_off(..4)?.try_into().ok()?);
    rest.split_off(..length as usize)
}
