//! The one YAML reader for everything but manifests, its limits, and its errors in our words. JSON is YAML too.

use serde::{Deserialize, de::DeserializeOwned};
use serde_saphyr::{
    DuplicateKeyPolicy, Error, Location, MessageFormatter, NonFiniteFloatPolicy, Options, Spanned,
    UserMessageFormatter, budget::BudgetBreach,
};

use super::fault::{Fault, Read};
use crate::model::limits::{ALIAS_FLOOR_BYTES, MIB};

/// The reader recurses, so this keeps it within a thread's stack. It is also far below the depth at which a document
/// that embeds a policy could not be read back.
const DEEPEST: usize = 33;

/// A value, and the line on which it was written.
#[derive(Debug, Clone, Deserialize)]
#[serde(from = "Spanned<T>")]
pub struct Located<T> {
    pub value: T,
    pub line: usize,
}

impl<T> From<Spanned<T>> for Located<T> {
    fn from(spanned: Spanned<T>) -> Self {
        Self {
            line: line_of(spanned.referenced),
            value: spanned.value,
        }
    }
}

impl<T> Located<T> {
    pub fn fault(&self, message: impl Into<String>) -> Fault {
        Fault::new(self.line, message)
    }
}

pub(super) fn line_of(location: Location) -> usize {
    usize::try_from(location.line())
        .unwrap_or(usize::MAX)
        .max(1)
}

/// For a file of another program's, such as a kubeconfig, where a context may be called `no` or `007`.
/// `None` if it holds nothing. A fault may quote the file.
pub fn lenient_yaml<T: DeserializeOwned>(text: &str) -> Read<Option<T>> {
    let mut options = bounded();
    options.duplicate_keys = DuplicateKeyPolicy::LastWins;
    options.strict_booleans = true;
    options.leading_zero_numbers_as_strings = true;
    options.allow_numeric_underscores = false;
    options.lowercase_radix_prefixes_only = true;
    Ok(
        one_document::<Located<T>>(text, options, |document| document.line)?
            .map(|document| document.value),
    )
}

/// Our limits on depth and on text, aliases included, and the library's on the number of values.
pub(super) fn bounded() -> Options {
    serde_saphyr::options! {
        budget: serde_saphyr::budget! { max_depth: DEEPEST, max_total_scalar_bytes: ALIAS_FLOOR_BYTES as usize, enforce_alias_anchor_ratio: false },
        non_finite_float_policy: NonFiniteFloatPolicy::PassThrough,
        null_as_string: true,
        with_snippet: false,
    }
}

/// Empty documents do not count. `line` says where a document begins.
pub(super) fn one_document<T: DeserializeOwned>(
    text: &str,
    options: Options,
    line: fn(&T) -> usize,
) -> Read<Option<T>> {
    let documents: Vec<T> =
        serde_saphyr::from_multiple_with_options(text, options).map_err(|error| explain(&error))?;
    if let Some(second) = documents.get(1) {
        return Err(
            Fault::new(line(second), "a second YAML document begins here")
                .hint("join the two into one"),
        );
    }
    Ok(documents.into_iter().next())
}

fn explain(error: &Error) -> Fault {
    let fault = |message: &str| Fault::new(error.location().map_or(1, line_of), message);
    match error.original_error() {
        Error::SerdeUnknownField {
            field, expected, ..
        } => {
            let key: String = field.chars().take(64).collect();
            fault(&format!(
                "unknown key `{key}`; the nearest known key is `{}`",
                nearest(&key, expected)
            ))
            .hint(format!(
                "the keys at this level are {}",
                expected.join(", ")
            ))
        }
        Error::SerdeMissingField { field, .. } => fault(&format!("`{field}` is missing")),
        Error::DuplicateMappingKey { key, .. } => fault(&format!(
            "duplicate key `{}`",
            key.as_deref().unwrap_or_default()
        ))
        .hint("keep one: the second would hide the first"),
        Error::Unexpected {
            expected: "sequence start",
            ..
        } => fault("expected a list, such as [a, b]"),
        Error::Unexpected {
            expected: "mapping start",
            ..
        } => fault("expected a map of `key: value` pairs"),
        Error::Unexpected {
            expected: "string scalar",
            ..
        } => fault("expected text, not a list or a map"),
        Error::InvalidScalar { ty: "boolean", .. } => {
            fault("expected true or false, without quotes")
        }
        Error::UnsupportedTag { .. } => fault("YAML tags are not supported here")
            .hint("put a value that begins with `!` in quotes"),
        Error::RecursiveReferencesRequireWeakTypes { .. } => fault("an alias contains itself"),
        Error::Budget {
            breach: BudgetBreach::Depth { depth },
            ..
        } => fault(&format!(
            "nested deeper than the limit of {} levels",
            depth.saturating_sub(1)
        )),
        Error::Budget { .. } | Error::AliasReplayLimitExceeded { .. } => fault(&format!(
            "aliases expand past the limit of {} MiB, or there are too many values",
            ALIAS_FLOOR_BYTES / MIB
        )),
        other => fault(&format!(
            "not YAML: {}",
            UserMessageFormatter.format_message(other)
        )),
    }
}

fn nearest<'a>(key: &str, known: &[&'a str]) -> &'a str {
    let likeness = |name: &str| strsim::jaro_winkler(&key.to_lowercase(), &name.to_lowercase());
    known
        .iter()
        .copied()
        .max_by(|a, b| likeness(a).total_cmp(&likeness(b)))
        .unwrap_or_default()
}
