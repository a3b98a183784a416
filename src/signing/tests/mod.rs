mod signers;

use std::{fs, path::PathBuf, process::Command};

use tempfile::TempDir;

use crate::model::{Error, ErrorKind, Result};

#[track_caller]
pub fn assert_error<T: std::fmt::Debug>(result: Result<T>, kind: ErrorKind, words: &str) {
    let Error {
        kind: actual,
        message,
        hint,
        ..
    } = result.expect_err(words);
    assert!(message.contains(words), "{message:?} lacks {words:?}");
    assert_eq!(actual, kind, "{message}");
    assert!(hint.is_some(), "{message}");
}

/// A key made and used by the real ssh-keygen.
pub struct Key {
    folder: TempDir,
    pub public: String,
}

impl Key {
    pub fn new() -> Self {
        Self::of("ed25519", "256")
    }

    fn of(kind: &str, bits: &str) -> Self {
        let mut key = Self {
            folder: TempDir::new().unwrap(),
            public: String::new(),
        };
        key.ssh_keygen(
            &[
                "-q",
                "-t",
                kind,
                "-b",
                bits,
                "-N",
                "",
                "-C",
                "a comment",
                "-f",
                "key",
            ],
            b"",
        );
        key.public = fs::read_to_string(key.path("key.pub"))
            .unwrap()
            .trim()
            .into();
        key
    }

    pub fn sign(&self, namespace: &str, message: &[u8]) -> String {
        self.ssh_keygen(&["-Y", "sign", "-f", "key", "-n", namespace], message)
    }

    pub fn fingerprint(&self) -> String {
        self.ssh_keygen(&["-l", "-f", "key.pub"], b"")
            .split(' ')
            .nth(1)
            .unwrap()
            .into()
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn ssh_keygen(&self, arguments: &[&str], input: &[u8]) -> String {
        fs::write(self.path("input"), input).unwrap();
        let mut command = Command::new("ssh-keygen");
        command
            .args(arguments)
            .current_dir(&self.folder)
            .env_remove("SSH_AUTH_SOCK");
        let output = command
            .stdin(fs::File::open(self.path("input")).unwrap())
            .output()
            .expect("ssh-keygen is needed");
        assert!(
            output.status.success(),
            "{}",
            String::from_utf8_lossy(&output.stderr)
        );
        String::from_utf8(output.stdout).unwrap()
    }
}
