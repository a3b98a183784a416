//! Policy, approvals, signed receipts and the audit, end to end.

mod api_log;
mod cloud_logs;
mod keys;
mod quorum;
mod receipts;
mod report;
mod rules;

use std::{fs::File, process::Command};

use crate::support::*;

/// Another program, in the lab's folder and with none of the caller's settings.
pub fn tool(lab: &Lab, program: &str, arguments: &[&str]) -> Command {
    let mut command = Command::new(program);
    command
        .args(arguments)
        .current_dir(lab.path(""))
        .env_clear()
        .env("PATH", std::env::var_os("PATH").unwrap());
    command
}

fn ssh_keygen(lab: &Lab, arguments: &[&str], input: &str) -> Run {
    let mut command = tool(lab, "ssh-keygen", arguments);
    command.stdin(File::open(lab.write("ssh-keygen.input", input)).unwrap());
    Running::start(command).wait()
}

/// Makes the key file `key` if it is new, and returns an allowed_signers line for it.
pub fn signer(lab: &Lab, person: &str, key: &str) -> String {
    if !lab.path(key).exists() {
        ssh_keygen(lab, &["-q", "-t", "ed25519", "-N", "", "-f", key], "").exits(0);
    }
    format!("{person}@example.com {}", lab.read(&format!("{key}.pub")))
}

/// The `approvals` key of a policy. Each of `people` has a key file of the same name.
pub fn quorum_of(lab: &Lab, required: u32, people: &[&str]) -> String {
    let lines: String = people
        .iter()
        .map(|person| format!("    {}", signer(lab, person, person)))
        .collect();
    format!("approvals:\n  required: {required}\n  maxAge: 1h\n  signers: |\n{lines}")
}

/// Writes the policy, and returns the flag that names it.
pub fn policy(lab: &Lab, body: &str) -> &'static str {
    lab.write(
        "policy.yaml",
        format!("schema: ceremony/policy/v1\n{body}\n"),
    );
    "--policy policy.yaml"
}

/// The command that applies `plan` with an approval by each of `keys`.
pub fn approved(lab: &Lab, plan: &str, keys: &[&str]) -> String {
    let approval = |key: &&str| {
        let file = format!("{plan}.{key}");
        if !lab.path(&file).exists() {
            lab.ok(&format!("approve {plan} --key {key} --out {file} --yes"));
        }
        format!(" --approval {file}")
    };
    format!(
        "apply {plan} --yes{}",
        keys.iter().map(approval).collect::<String>()
    )
}

/// What a forger would do after editing a receipt.
pub fn resealed(receipt: &str) -> String {
    use sha2::{Digest, Sha256};
    let (before, seal) = receipt.rsplit_once("sha256:").unwrap();
    let with = |digits: &str| format!("{before}sha256:{digits}{}", &seal[64..]);
    with(&format!("{:x}", Sha256::digest(with(&"0".repeat(64)))))
}
