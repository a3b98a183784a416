//! Locks that are encrypted with age, since they hold Secret values and travel on removable media.

use std::{
    io::{self, Read, Write},
    path::{Path, PathBuf},
    str::FromStr,
};

use age::{
    DecryptError, Decryptor, Encryptor, Identity, IdentityFile, armor::ArmoredReader, pq, ssh,
    x25519,
};

use crate::{
    document::{Lock, Stored, is_encrypted},
    model::{Code, Error, Result, limits},
    safe_fs::{self, Authority},
    text::small_text,
};

/// A public key, of age or of SSH.
pub struct Recipient(Box<dyn age::Recipient>);

impl Recipient {
    fn of_type<T: age::Recipient + FromStr + 'static>(text: &str) -> Option<Self> {
        Some(Self(Box::new(text.trim().parse::<T>().ok()?)))
    }
}

impl FromStr for Recipient {
    type Err = Error;

    #[expect(
        deprecated,
        reason = "the crate prefers post-quantum keys, and most people's are of these kinds"
    )]
    fn from_str(text: &str) -> Result<Self> {
        let types = [
            Self::of_type::<x25519::Recipient>,
            Self::of_type::<pq::Recipient>,
            Self::of_type::<ssh::Recipient>,
        ];
        // The text is not quoted, since it may be the private key by mistake.
        types.iter().find_map(|parse| parse(text)).ok_or_else(|| {
            Error::input(
                Code::BadKey,
                "--encrypt-to takes a public key: `age1…`, `ssh-ed25519 …` or `ssh-rsa …`",
            )
            .hint("for a key in a file, write --encrypt-to \"$(cat KEY.pub)\"")
        })
    }
}

pub fn encrypt(recipients: &[Recipient], plain: &[u8]) -> Result<Vec<u8>> {
    let keys = recipients.iter().map(|recipient| &*recipient.0);
    let write = || -> io::Result<Vec<u8>> {
        let mut writer = Encryptor::with_recipients(keys)
            .map_err(io::Error::other)?
            .wrap_output(Vec::new())?;
        writer.write_all(plain)?;
        writer.finish()
    };
    write().map_err(|cause| {
        Error::input(Code::BadKey, format!("cannot encrypt: {cause}"))
            .hint("check the keys of --encrypt-to")
    })
}

/// `bytes` as they are or, if they are encrypted, as one of the `--identity` files decrypts them.
pub fn plain(bytes: Vec<u8>, identities: &[PathBuf]) -> Result<Vec<u8>> {
    if !is_encrypted(&bytes) || identities.is_empty() {
        return Ok(bytes);
    }
    let mut keys = Vec::new();
    for path in identities {
        keys.extend(read_identities(path)?);
    }
    let decrypt = || -> Result<Vec<u8>, DecryptError> {
        let decryptor = Decryptor::new_buffered(ArmoredReader::new(&bytes[..]))?;
        let mut plain = Vec::new();
        decryptor
            .decrypt(keys.iter().map(|key| &**key as &dyn Identity))?
            .read_to_end(&mut plain)?;
        Ok(plain)
    };
    decrypt().map_err(|cause| match cause {
        DecryptError::NoMatchingKeys => Error::input(
            Code::DecryptionFailed,
            "it is encrypted to none of the keys of --identity",
        )
        .hint("pass the private key of one of its recipients"),
        cause => Error::input(
            Code::DecryptionFailed,
            format!("it cannot be decrypted: {cause}"),
        )
        .hint("copy it again, as a binary file"),
    })
}

fn read_identities(path: &Path) -> Result<Vec<Box<dyn Identity + Send + Sync>>> {
    let name = path.display().to_string();
    let text = small_text(
        Code::BadKey,
        &name,
        &safe_fs::read(path, Authority::Plain, limits::MIB)?,
    )?;
    let text = text.trim().as_bytes();
    let unusable = |why: &str| Error::input(Code::BadKey, format!("{name} {why}"));
    match ssh::Identity::from_buffer(text, None) {
        Ok(key @ ssh::Identity::Unencrypted(_)) => return Ok(vec![Box::new(key)]),
        Ok(_) => {
            return Err(unusable("is an SSH key with a passphrase, or of a type that age cannot use").hint(
                "use an ed25519 or RSA key without one, or decrypt the lock with `age --decrypt --identity KEY`",
            ));
        }
        Err(_) => {}
    }
    let keys = IdentityFile::from_buffer(text)
        .ok()
        .and_then(|file| file.into_identities().ok());
    keys.filter(|keys| !keys.is_empty()).ok_or_else(|| {
        unusable("holds no private key of age or SSH")
            .hint("pass the file that `age-keygen` or `ssh-keygen` wrote, not its public half")
    })
}

/// Reads a lock from outside the workspace.
pub fn read_lock(path: &Path, identities: &[PathBuf]) -> Result<Stored<Lock>> {
    let bytes = safe_fs::read(path, Authority::Plain, limits::DOCUMENT_BYTES)?;
    plain(bytes, identities)
        .and_then(Stored::parse)
        .map_err(|error| error.about(path.display()))
}
