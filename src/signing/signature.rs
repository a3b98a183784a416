//! Signatures as `ssh-keygen -Y sign` makes them.

use ssh_key::{HashAlg, PublicKey, SshSig, public::KeyData};

use crate::model::{Code, Error, Result};

pub const APPROVAL_NAMESPACE: &str = "kubectl-ceremony-approval";
pub const RECEIPT_NAMESPACE: &str = "kubectl-ceremony-receipt";

/// Several times the signature of the largest key.
const LONGEST: usize = 16 * 1024;

/// Proves only that the key inside the signature made it, not whose key that is. Returns the key's fingerprint.
pub fn verify_unlisted(
    namespace: &str,
    message: &[u8],
    armoured_signature: &str,
) -> Result<String> {
    signing_key(namespace, message, armoured_signature).map(|key| fingerprint(&key))
}

/// The key that signed this message for this purpose.
pub fn signing_key(namespace: &str, message: &[u8], armoured: &str) -> Result<KeyData> {
    let bad = |problem: String| {
        Error::refused(Code::BadSignature, problem)
            .hint("get an unchanged copy from the signer, or have it signed again")
    };
    let signature = (armoured.len() <= LONGEST)
        .then(|| SshSig::from_pem(armoured.trim()).ok())
        .flatten();
    let signature =
        signature.ok_or_else(|| bad("the signature is not an armoured SSH signature".into()))?;
    if signature.namespace() != namespace {
        return Err(bad(format!(
            "the signature is for namespace {:?}, not {namespace:?}",
            signature.namespace()
        )));
    }
    let key = signature.public_key();
    check_supported(key).map_err(bad)?;
    PublicKey::from(key.clone())
        .verify(namespace, message, &signature)
        .map_err(|_| bad("the signature does not match what it is said to sign".into()))?;
    Ok(key.clone())
}

pub fn check_supported(key: &KeyData) -> Result<(), String> {
    match key {
        KeyData::Ed25519(_) | KeyData::Ecdsa(_) | KeyData::SkEd25519(_) | KeyData::SkEcdsaSha2NistP256(_) => Ok(()),
        KeyData::Rsa(rsa) => {
            let modulus = rsa.n().as_bytes();
            let spare = modulus.first().map_or(0, |byte| byte.leading_zeros() as usize);
            match modulus.len() * 8 - spare {
                2048..=8192 => Ok(()),
                bits => Err(format!("an RSA key must have 2048 to 8192 bits, and this one has {bits}")),
            }
        }
        _ => Err("only plain ed25519, ECDSA, RSA and security keys are supported, not DSA keys or certificates".into()),
    }
}

/// As `ssh-keygen -l` prints it.
pub fn fingerprint(key: &KeyData) -> String {
    key.fingerprint(HashAlg::Sha256).to_string()
}

/// As in a `.pub` file.
pub fn key_text(key: &KeyData) -> Option<String> {
    PublicKey::from(key.clone()).to_openssh().ok()
}

pub fn parse_key(text: &str) -> Option<KeyData> {
    Some(PublicKey::from_openssh(text).ok()?.key_data().clone())
}

/// What one private key determines. A fingerprint also covers labels, such as a security key's application.
pub fn material(key: &KeyData) -> Vec<u8> {
    match key {
        KeyData::Ed25519(key) => key.0.to_vec(),
        KeyData::SkEd25519(key) => key.public_key().0.to_vec(),
        KeyData::Ecdsa(key) => key.as_sec1_bytes().to_vec(),
        KeyData::SkEcdsaSha2NistP256(key) => key.ec_point().as_bytes().to_vec(),
        KeyData::Rsa(key) => key.n().as_bytes().to_vec(),
        other => fingerprint(other).into_bytes(),
    }
}
