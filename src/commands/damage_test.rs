//! However a file is damaged, its reader refuses it or reads it, and never panics.

use std::{path::Path, sync::LazyLock};

use proptest::{
    prelude::*,
    sample::Index,
    test_runner::{Config, RngSeed},
};

use crate::{
    document::{Lock, Plan, Receipt, Stored, tests::golden},
    kubeconfig::Context,
    signing::Signers,
};

const KUBECONFIG: &str = "current-context: lab
clusters: [{name: lab, cluster: {server: 'https://lab.test:6443/a', certificate-authority-data: cGVt}}]
contexts: [{name: lab, context: {cluster: lab, user: lab, namespace: shop}}]
users:
- name: lab
  user: {token: example, as: someone, as-groups: [ops]}
";
const SIGNERS: &str = concat!(
    "# who may sign\nops namespaces=\"git,kubectl-*\",valid-after=\"20300101\" ",
    "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIFhmZmZmZmZmZmZmZmZmZmZmZmZmZmZmZmZmZmZmZmZm\n"
);

/// Says whether it accepted the bytes.
type Reader = fn(Vec<u8>) -> bool;

static SAMPLES: LazyLock<[(String, Reader); 5]> = LazyLock::new(|| {
    let longest = |folder| {
        golden::texts(folder)
            .into_iter()
            .max_by_key(String::len)
            .unwrap()
    };
    [
        (KUBECONFIG.into(), |bytes| {
            Context::from_bytes(&bytes, Path::new("config"), "lab").is_ok()
        }),
        (SIGNERS.into(), |bytes| {
            Signers::parse("signers", &bytes).is_ok()
        }),
        (longest("workspace/locks"), |bytes| {
            Stored::<Lock>::parse(bytes).is_ok()
        }),
        (longest("workspace/plans"), |bytes| {
            Stored::<Plan>::parse(bytes).is_ok()
        }),
        (longest("workspace/receipts"), |bytes| {
            Stored::<Receipt>::parse(bytes).is_ok()
        }),
    ]
});

#[test]
fn the_samples_are_sound_before_they_are_damaged() {
    for (sample, read) in &*SAMPLES {
        assert!(read(sample.clone().into()), "{sample}");
    }
}

proptest! {
    #![proptest_config(Config { cases: 400, rng_seed: RngSeed::Fixed(8), failure_persistence: None, ..Config::default() })]

    #[test]
    fn damage_is_never_a_panic(
        edits in prop::collection::vec((any::<Index>(), 0..6_usize, "[-\\[\\]{}:,&*!|/'\"\\\\ \n\té09a]{0,3}"), 1..4),
    ) {
        for (sample, read) in &*SAMPLES {
            let mut bytes = sample.as_bytes().to_vec();
            for (at, removed, inserted) in &edits {
                let at = at.index(bytes.len());
                bytes.splice(at..bytes.len().min(at + removed), inserted.bytes());
            }
            read(bytes);
        }
    }
}
