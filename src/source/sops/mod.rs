//! Files that SOPS has encrypted. The pinned sops decrypts them through pipes, so no plain text reaches a file.

mod alter;
mod format;

use std::{cell::OnceCell, sync::Arc, time::Duration};

pub use alter::{altered_value, encrypted_leaves, spellings};
pub use format::is_ciphertext;

use self::{alter::altered_file, format::Format};
use super::files::Input;
use crate::{
    diff::Redactor,
    model::{Code, Error, Result},
    process::{Invocation, StepLog, Withheld},
    text::decode_text,
    workspace::{Settings, Tool},
};

/// Where sops looks for age and PGP keys. Those of a cloud's key service are named with `--tool-env`.
const VARIABLES: [&str; 7] = [
    "GNUPGHOME",
    "HOME",
    "PATH",
    "SOPS_AGE_KEY",
    "SOPS_AGE_KEY_FILE",
    "SOPS_AGE_SSH_PRIVATE_KEY_FILE",
    "XDG_CONFIG_HOME",
];
const DEADLINE: Duration = Duration::from_secs(120);

pub struct Decrypted {
    pub plain: Vec<u8>,
    /// The same file with other values in place of the encrypted ones. Comparing what is made of the two shows which
    /// fields depend on them.
    pub altered: Vec<u8>,
}

/// sops is looked for only once a file needs it.
pub struct Sops<'a> {
    settings: Option<&'a Settings>,
    steps: &'a Arc<StepLog>,
    tool: OnceCell<Result<Tool>>,
    /// Knows every value that was decrypted.
    pub secrets: &'a Redactor,
}

impl<'a> Sops<'a> {
    /// Without `settings` there is no workspace to ask, and nothing is decrypted.
    pub fn new(
        settings: Option<&'a Settings>,
        steps: &'a Arc<StepLog>,
        secrets: &'a Redactor,
    ) -> Self {
        Self {
            settings,
            steps,
            tool: OnceCell::new(),
            secrets,
        }
    }

    /// `None` for a file that is not encrypted.
    pub fn decrypt(&self, input: &Input) -> Result<Option<Decrypted>> {
        let (Some(settings), Ok(text)) = (self.settings, decode_text(&input.shown, &input.bytes))
        else {
            return Ok(None);
        };
        let Some(format) = Format::of(&input.name, &text) else {
            return Ok(None);
        };
        let tool = self
            .tool
            .get_or_init(|| settings.workspace()?.tool("sops", self.steps.clone()));
        let tool = tool.as_ref().map_err(|error| match error.code {
            Code::Unpinned => Error {
                hint: error.hint.clone(),
                ..Error::input(
                    Code::EncryptedFile,
                    format!(
                        "{}:1: this is encrypted with SOPS, and {error}",
                        input.shown
                    ),
                )
            },
            _ => error.clone(),
        })?;
        let plain = run(tool, format, &text).map_err(|error| error.about(&input.shown))?;
        let (altered, values) = altered_file(format, &input.shown, &text, &plain)?;
        values
            .iter()
            .for_each(|value| self.secrets.learn_text(value));
        Ok(Some(Decrypted { plain, altered }))
    }
}

fn run(tool: &Tool, format: Format, text: &str) -> Result<Vec<u8>> {
    let format = format.name();
    let args = [
        "--decrypt",
        "--input-type",
        format,
        "--output-type",
        format,
        "/dev/stdin",
    ];
    let invocation = Invocation {
        purpose: "decrypt",
        args: args.map(String::from).to_vec(),
        stdin: text.as_bytes(),
        deadline: DEADLINE,
        mask: &Withheld,
        cancel: None,
    };
    let finished = tool.run(tool.variables(&VARIABLES), None, &invocation)?;
    // A mismatch quotes two digests of the plain text.
    let (cause, hint) = match finished.status {
        Some(0) => return Ok(finished.stdout),
        Some(51 | 52) => (
            "its MAC does not fit, so it was changed after it was encrypted".into(),
            "restore the file, and change it only with `sops edit`",
        ),
        Some(128) => (
            "none of your keys can decrypt it".into(),
            "`sops decrypt FILE` says which keys it tried; if that works, let the pinned sops see the variable that it needs with `kubectl ceremony init --tool sops --tool-env NAME`",
        ),
        Some(_) => (
            String::from_utf8_lossy(&finished.stderr).trim().to_owned(),
            "restore the file, and change it only with `sops edit`",
        ),
        None => (
            "it took too long".into(),
            "check that its key service can be reached",
        ),
    };
    Err(Error::input(
        Code::DecryptionFailed,
        format!("sops did not decrypt it: {cause}"),
    )
    .hint(hint))
}
