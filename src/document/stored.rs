//! A document together with the exact bytes that its digest names.

use std::ops::Deref;

use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::model::{Code, Digest, Error, Result, parse_json};

pub trait Document: Serialize + DeserializeOwned {
    const SCHEMA: &'static str;
    const NOUN: &'static str;

    /// What must hold beyond the document's shape.
    fn check(&self) -> Result<(), String> {
        Ok(())
    }
}

#[derive(Debug, Clone)]
pub struct Stored<T> {
    value: T,
    bytes: Vec<u8>,
    digest: Digest,
}

impl<T: Document> Stored<T> {
    pub fn new(value: T) -> Result<Self> {
        let bytes = encode(&value)?;
        Ok(Self::from_parts(value, bytes))
    }

    pub(super) fn from_parts(value: T, bytes: Vec<u8>) -> Self {
        Self {
            value,
            digest: Digest::of(&bytes),
            bytes,
        }
    }

    /// Whether `bytes` are this kind of document, in a version that this build does not know.
    pub fn is_of_another_version(bytes: &[u8]) -> bool {
        schema_of(bytes).is_ok_and(|schema| {
            schema != T::SCHEMA && schema.starts_with(&format!("ceremony/{}/", T::NOUN))
        })
    }

    pub fn parse(bytes: Vec<u8>) -> Result<Self> {
        let malformed = |why: String| {
            Error::input(Code::BadDocument, format!("not a valid {}: {why}", T::NOUN)).hint(
                format!(
                    "use the {} exactly as it was written; it cannot be edited",
                    T::NOUN
                ),
            )
        };
        let schema = schema_of(&bytes)?;
        if schema != T::SCHEMA {
            let error = malformed(format!("its schema is {schema:?}, not {:?}", T::SCHEMA));
            let newer = Self::is_of_another_version(&bytes);
            return Err(if newer {
                error.hint("a newer kubectl ceremony wrote it: upgrade")
            } else {
                error
            });
        }
        let value: T = parse_json(&bytes).map_err(|error| malformed(describe(&error)))?;
        value.check().map_err(malformed)?;
        Ok(Self::from_parts(value, bytes))
    }
}

impl<T> Stored<T> {
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub fn digest(&self) -> Digest {
        self.digest
    }
}

impl<T> Deref for Stored<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

pub fn encode(value: &impl Serialize) -> Result<Vec<u8>> {
    let mut bytes = serde_json::to_vec_pretty(value)
        .map_err(|error| Error::input(Code::BadDocument, error.to_string()))?;
    bytes.push(b'\n');
    Ok(bytes)
}

/// Whether age has encrypted it, in its binary or its text form.
pub fn is_encrypted(bytes: &[u8]) -> bool {
    bytes.starts_with(b"age-encryption.org/") || bytes.starts_with(b"-----BEGIN AGE ENCRYPTED FILE")
}

/// The `schema` field, which says what kind of document this is.
pub fn schema_of(bytes: &[u8]) -> Result<String> {
    #[derive(Deserialize)]
    struct Labelled {
        schema: String,
    }
    if is_encrypted(bytes) {
        return Err(
            Error::input(Code::EncryptedFile, "it is encrypted with age")
                .hint("pass the private key with --identity FILE"),
        );
    }
    // JSON escapes every carriage return that we write, so a raw one was put there on the way.
    let cause = match bytes {
        [0xFF, 0xFE, ..] | [0xFE, 0xFF, ..] | [0xEF, 0xBB, 0xBF, ..] => {
            Some("its encoding was changed")
        }
        [b'{', ..] if bytes.contains(&b'\r') => Some("its line ends were changed to CRLF"),
        _ => None,
    };
    if let Some(cause) = cause {
        return Err(Error::input(
            Code::BadDocument,
            format!("{cause} in transit, so its digest no longer fits"),
        )
        .hint(
            "copy the original again as a binary file (in git, mark it `-text` in .gitattributes)",
        ));
    }
    parse_json::<Labelled>(bytes)
        .map(|labelled| labelled.schema)
        .map_err(|error| {
            Error::input(
                Code::BadDocument,
                format!("not a ceremony document: {}", describe(&error)),
            )
            .hint("name a lock, plan, approval or receipt that kubectl ceremony wrote")
        })
}

/// serde quotes the value that it did not expect, and in a lock that could be a Secret's.
fn describe(error: &serde_json::Error) -> String {
    let text = error.to_string();
    if text.starts_with("invalid type") || text.starts_with("invalid value") {
        return format!(
            "a value of the wrong type at line {} column {}",
            error.line(),
            error.column()
        );
    }
    text
}
