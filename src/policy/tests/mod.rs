mod assertions;
mod authorise;
mod image_finder;
mod image_map;
mod parse;
mod promotion;
mod rules;

use std::sync::LazyLock;

use proptest::test_runner::{Config, RngSeed};

use crate::{
    document::policy::Policy,
    model::Result,
    signing::tests::{Key, assert_error},
};

/// A policy with every key.
static EXAMPLE: LazyLock<String> = LazyLock::new(|| {
    include_str!("example.yaml")
        .replace("FIRST_KEY", &Key::new().public)
        .replace("SECOND_KEY", &Key::new().public)
});

/// The body begins on line 2.
fn read(body: &str) -> Result<Policy> {
    super::parse(
        "policy.yaml",
        format!("schema: ceremony/policy/v1\n{body}\n").as_bytes(),
    )
}

fn policy(body: &str) -> Policy {
    read(body).unwrap()
}

fn seeded() -> Config {
    Config {
        cases: 512,
        rng_seed: RngSeed::Fixed(6),
        failure_persistence: None,
        ..Config::default()
    }
}
