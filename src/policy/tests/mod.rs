mod assertions;
mod authorise;
mod image_map;
mod parse;
mod rules;
mod signers;

use std::{fs, path::PathBuf, process::Command, sync::LazyLock};

use proptest::test_runner::{Config, RngSeed};
use tempfile::TempDir;

use crate::{
    document::policy::Policy,
    model::{Error, ErrorKind, Result},
};

/// A policy with every key.
static EXAMPLE: LazyLock<String> = LazyLock::new(|| {
    include_str!("example.yaml").replace("FIRST_KEY", &Key::new().public).replace("SECOND_KEY", &Key::new().public)
});

/// The body begins on line 2.
fn read(body: &str) -> Result<Policy> {
    super::parse("policy.yaml", format!("schema: ceremony/policy/v1\n{body}\n").as_bytes())
}

fn policy(body: &str) -> Policy {
    read(body).unwrap()
}

#[track_caller]
fn assert_error<T: std::fmt::Debug>(result: Result<T>, kind: ErrorKind, words: &str) {
    let Error { kind: actual, message, hint, .. } = result.expect_err(words);
    assert!(message.contains(words), "{message:?} lacks {words:?}");
    assert_eq!(actual, kind, "{message}");
    assert!(hint.is_some(), "{message}");
}

fn seeded() -> Config {
    Config { cases: 512, rng_seed: RngSeed::Fixed(6), failure_persistence: None, ..Config::default() }
}

/// A key made and used by the real ssh-keygen.
struct Key {
    folder: TempDir,
    public: String,
}

impl Key {
    fn new() -> Self {
        Self::of("ed25519", "256")
    }

    fn of(kind: &str, bits: &str) -> Self {
        let mut key = Self { folder: TempDir::new().unwrap(), public: String::new() };
        key.ssh_keygen(&["-q", "-t", kind, "-b", bits, "-N", "", "-C", "a comment", "-f", "key"], b"");
        key.public = fs::read_to_string(key.path("key.pub")).unwrap().trim().into();
        key
    }

    fn sign(&self, namespace: &str, message: &[u8]) -> String {
        self.ssh_keygen(&["-Y", "sign", "-f", "key", "-n", namespace], message)
    }

    fn fingerprint(&self) -> String {
        self.ssh_keygen(&["-l", "-f", "key.pub"], b"").split(' ').nth(1).unwrap().into()
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn ssh_keygen(&self, arguments: &[&str], input: &[u8]) -> String {
        fs::write(self.path("input"), input).unwrap();
        let mut command = Command::new("ssh-keygen");
        command.args(arguments).current_dir(&self.folder).env_remove("SSH_AUTH_SOCK");
        let output = command.stdin(fs::File::open(self.path("input")).unwrap()).output().expect("ssh-keygen is needed");
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }
}
