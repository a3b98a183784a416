use std::fs;

use jiff::Timestamp;
use ssh_key::{
    HashAlg, LineEnding, PrivateKey, PublicKey, Signature, SigningKey, SshSig,
    public::{EcdsaPublicKey, KeyData, SkEcdsaSha2NistP256, SkEd25519},
    sha2::{Digest, Sha256},
};

use super::{Key, assert_error};
use crate::{
    model::{
        ErrorKind::{Input, Refused},
        Result,
    },
    signing::{APPROVAL_NAMESPACE, RECEIPT_NAMESPACE, Signer, Signers, verify_unlisted},
};

const MESSAGE: &[u8] = b"message";

fn verify(signers: &str, message: &[u8], signature: &str) -> Result<Signer> {
    let noon: Timestamp = "2030-06-15T12:00:00Z".parse().unwrap();
    Signers::parse("signers", signers.as_bytes())?.verify(
        RECEIPT_NAMESPACE,
        message,
        signature,
        noon,
    )
}

#[test]
fn what_ssh_keygen_signs_is_verified_for_every_kind_of_key() {
    for (kind, bits) in [
        ("ed25519", "256"),
        ("ecdsa", "256"),
        ("ecdsa", "384"),
        ("ecdsa", "521"),
        ("rsa", "2048"),
    ] {
        let key = Key::of(kind, bits);
        let (signers, signature) = (
            format!("# ours\r\n\r\n  a@example.com\t{}\r\n", key.public),
            key.sign(RECEIPT_NAMESPACE, MESSAGE),
        );
        let signer = Signer {
            principal: "a@example.com".into(),
            fingerprint: key.fingerprint(),
        };
        assert_eq!(verify(&signers, MESSAGE, &signature), Ok(signer));
        assert_error(
            verify(&signers, b"massage", &signature),
            Refused,
            "does not match",
        );
    }
}

/// Made once by ssh-keygen, which needs many seconds for a key of this size.
#[test]
fn the_largest_rsa_key_is_verified() {
    let (signers, signature) = (
        format!("a {}", include_str!("rsa8192.pub")),
        include_str!("rsa8192.sig"),
    );
    verify(&signers, MESSAGE, signature).unwrap();
    assert_error(
        verify(&signers, b"massage", signature),
        Refused,
        "does not match",
    );
}

/// Signs as an authenticator would, with an ordinary key in place of the hardware.
fn as_security_key(key: &impl SigningKey) -> (String, String) {
    let public = match key.public_key() {
        KeyData::Ed25519(point) => KeyData::SkEd25519(SkEd25519::new(point, "ssh:")),
        KeyData::Ecdsa(EcdsaPublicKey::NistP256(point)) => {
            KeyData::SkEcdsaSha2NistP256(SkEcdsaSha2NistP256::new(point, "ssh:"))
        }
        other => panic!("no authenticator has {other:?}"),
    };
    let touched_and_counter = [1, 0, 0, 0, 7];
    let data = SshSig::signed_data(RECEIPT_NAMESPACE, HashAlg::Sha512, MESSAGE).unwrap();
    let inner = key.sign(
        &[
            &Sha256::digest("ssh:")[..],
            &touched_and_counter,
            &Sha256::digest(data),
        ]
        .concat(),
    );
    let signature = Signature::new(
        public.algorithm(),
        [inner.as_bytes(), &touched_and_counter].concat(),
    )
    .unwrap();
    let signature = SshSig::new(
        public.clone(),
        RECEIPT_NAMESPACE,
        HashAlg::Sha512,
        signature,
    )
    .unwrap();
    (
        PublicKey::from(public).to_openssh().unwrap(),
        signature.to_pem(LineEnding::LF).unwrap(),
    )
}

#[test]
fn security_keys_are_verified_as_ssh_keygen_verifies_them() {
    for kind in ["ed25519", "ecdsa"] {
        let key = Key::of(kind, "256");
        let (public, signature) =
            as_security_key(&PrivateKey::from_openssh(fs::read(key.path("key")).unwrap()).unwrap());
        let signers = format!("a {public}\n");
        fs::write(key.path("signers"), &signers).unwrap();
        fs::write(key.path("sig"), &signature).unwrap();
        key.ssh_keygen(
            &[
                "-Y",
                "verify",
                "-f",
                "signers",
                "-I",
                "a",
                "-n",
                RECEIPT_NAMESPACE,
                "-s",
                "sig",
            ],
            MESSAGE,
        );
        verify(&signers, MESSAGE, &signature).unwrap();
        assert_error(
            verify(&signers, b"massage", &signature),
            Refused,
            "does not match",
        );
        let twice =
            Signers::parse("signers", format!("{signers}b {}", key.public).as_bytes()).unwrap();
        assert_eq!(twice.people_allowed(RECEIPT_NAMESPACE), 1);
    }
}

#[test]
fn a_signature_must_be_whole_for_this_purpose_and_by_a_listed_key() {
    let key = Key::new();
    let signature = key.sign(RECEIPT_NAMESPACE, MESSAGE);
    assert_eq!(
        verify_unlisted(RECEIPT_NAMESPACE, MESSAGE, &signature.replace('\n', "\r\n")),
        Ok(key.fingerprint())
    );
    assert_error(
        verify_unlisted(APPROVAL_NAMESPACE, MESSAGE, &signature),
        Refused,
        "is for namespace",
    );
    assert_error(
        verify(&format!("a {}", Key::new().public), MESSAGE, &signature),
        Refused,
        "not among the allowed",
    );
    for length in 0..signature.trim().len() {
        assert_error(
            verify_unlisted(RECEIPT_NAMESPACE, MESSAGE, &signature[..length]),
            Refused,
            "not an armoured",
        );
    }
    let weak = Key::of("rsa", "1024");
    assert_error(
        verify_unlisted("n", MESSAGE, &weak.sign("n", MESSAGE)),
        Refused,
        "this one has 1024",
    );
    assert_error(
        verify(&format!("a {}", weak.public), MESSAGE, ""),
        Input,
        "this one has 1024",
    );
}

#[test]
fn options_are_honoured_or_refused() {
    let key = Key::new();
    let signature = key.sign(RECEIPT_NAMESPACE, MESSAGE);
    let with = |options: &str| {
        verify(
            &format!("\"a person\" {options} {}", key.public),
            MESSAGE,
            &signature,
        )
    };
    for options in [
        r#"namespaces="git,kubectl-ceremony-receipt""#,
        r#"NAMESPACES="kubectl-*-rece?pt",valid-before="99991231""#,
        r#"valid-after="203006151200Z",valid-before="20300615120001""#,
    ] {
        assert_eq!(with(options).unwrap().principal, "a person");
    }
    for (options, kind, words) in [
        (
            r#"namespaces="kubectl-ceremony""#,
            Refused,
            "may not sign in namespace",
        ),
        (
            r#"namespaces="*,!*-receipt""#,
            Refused,
            "may not sign in namespace",
        ),
        (
            r#"valid-after="20300616""#,
            Refused,
            "not valid until 2030-06-16T00:00:00Z",
        ),
        (r#"valid-before="20300615115959Z""#, Refused, "expired at"),
        (
            "cert-authority",
            Input,
            "signers:1: option `cert-authority` is not supported",
        ),
        (r#"namespaces="a",namespaces="*""#, Input, "given twice"),
        (r#"namespaces="""#, Input, "needs a list"),
        (r#"namespaces="a"#, Input, "expected NAME"),
        (r#"valid-before="20301301""#, Input, "is not a time"),
        (
            r#"valid-after="20300102",valid-before="20300101""#,
            Input,
            "not later than",
        ),
    ] {
        assert_error(with(options), kind, words);
    }
    assert_error(
        verify(&key.public, MESSAGE, &signature),
        Input,
        "name must come before the key",
    );
    assert_error(
        verify(&format!("!a {}", key.public), MESSAGE, &signature),
        Input,
        "is not a name",
    );
    assert_error(
        verify("# nobody", MESSAGE, &signature),
        Input,
        "no signer is listed",
    );
}
