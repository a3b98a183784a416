//! Signing through `ssh-keygen`, so that agents and hardware keys work.

use std::{
    env,
    fs::File,
    path::{Path, PathBuf},
};

use ssh_key::public::KeyData;

use crate::{
    model::{Code, Error, Result},
    safe_fs::hint_for,
    signing::{RECEIPT_NAMESPACE, signing_key, verify_unlisted},
};

#[derive(Clone)]
pub struct SigningKey {
    path: PathBuf,
    pub public: KeyData,
}

impl SigningKey {
    /// Signs once now, so that a key that cannot sign is found out before the first write.
    pub fn tried(path: &Path) -> Result<Self> {
        let (namespace, message) = ("kubectl-ceremony-trial", b"trial");
        Ok(Self {
            path: path.to_owned(),
            public: signing_key(namespace, message, &sign(path, namespace, message)?)?,
        })
    }

    pub fn sign_receipt(&self, receipt: &[u8]) -> Result<String> {
        sign(&self.path, RECEIPT_NAMESPACE, receipt)
    }
}

pub fn sign(key: &Path, namespace: &str, message: &[u8]) -> Result<String> {
    let cannot = |why: &str| {
        let why = why.split_whitespace().collect::<Vec<_>>().join(" ");
        Error::input(Code::CannotSign, format!("{} cannot sign: {}", key.display(), why)).hint(hint_for(
            &why,
            "name a private key, or the public key of one that ssh-agent holds; OpenSSH 8.1 or later is needed",
        ))
    };
    // It keeps the caller's environment and terminal, for the agent, a passphrase or a touch.
    let mut command =
        duct::cmd!("ssh-keygen", "-Y", "sign", "-n", namespace, "-f", key).stdin_bytes(message);
    // With the message on stdin and a display, it would ask for a passphrase in a window, which may not be installed.
    if env::var_os("SSH_ASKPASS_REQUIRE").is_none() && File::open("/dev/tty").is_ok() {
        command = command.env_remove("DISPLAY").env_remove("WAYLAND_DISPLAY");
    }
    let output = command
        .stdout_capture()
        .stderr_capture()
        .unchecked()
        .run()
        .map_err(|cause| cannot(&format!("ssh-keygen did not run: {cause}")))?;
    if !output.status.success() {
        return Err(cannot(&String::from_utf8_lossy(&output.stderr)));
    }
    let signature = String::from_utf8_lossy(&output.stdout).into_owned();
    verify_unlisted(namespace, message, &signature).map_err(|error| cannot(&error.message))?;
    Ok(signature)
}
