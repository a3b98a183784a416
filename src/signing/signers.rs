//! OpenSSH's allowed_signers: who may sign what, and when.

use std::collections::HashSet;

use jiff::{Timestamp, civil::DateTime, tz::TimeZone};
use ssh_key::{PublicKey, public::KeyData};

use super::{people, signature};
use crate::{
    model::{Code, Error, Result},
    text::{Fault, Read, small_text},
};

/// Bounds on comparing every wildcard with every name.
const MOST_PRINCIPALS: usize = 4096;
const LONGEST_PRINCIPAL: usize = 256;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Signer {
    /// The first field of the signer's line, as written.
    pub principal: String,
    pub fingerprint: String,
}

impl std::fmt::Display for Signer {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} ({})", self.principal, self.fingerprint)
    }
}

#[derive(Debug, Clone)]
pub struct Signers {
    lines: Vec<Line>,
    /// For each line, a number that it shares with every line that may be the same person.
    people: Vec<usize>,
}

#[derive(Debug, Clone)]
struct Line {
    principals: String,
    key: KeyData,
    options: Options,
}

#[derive(Debug, Clone, Default)]
struct Options {
    namespaces: Option<String>,
    valid_after: Option<Timestamp>,
    valid_before: Option<Timestamp>,
}

impl Signers {
    pub fn parse(name: &str, bytes: &[u8]) -> Result<Self> {
        const CODE: Code = Code::BadSigners;
        Self::read(&small_text(CODE, name, bytes)?).map_err(|fault| fault.in_file(CODE, name))
    }

    pub fn read(text: &str) -> Read<Self> {
        let fault = |line, message: String| {
            Fault::new(line, message)
                .hint("each line is a name, any options, and the contents of a .pub file")
        };
        let (mut lines, mut principals) = (Vec::new(), 0);
        for (number, text) in (1..).zip(text.lines().map(str::trim)) {
            if text.is_empty() || text.starts_with('#') {
                continue;
            }
            let line = Line::read(text).map_err(|message| fault(number, message))?;
            principals += line.principals.split(',').count();
            if principals > MOST_PRINCIPALS {
                return Err(Fault::new(
                    number,
                    format!("more names than the limit of {MOST_PRINCIPALS}"),
                ));
            }
            lines.push(line);
        }
        if lines.is_empty() {
            return Err(fault(1, "no signer is listed".into()));
        }
        let identities: Vec<_> = lines
            .iter()
            .map(|line| (&*line.principals, signature::material(&line.key)))
            .collect();
        Ok(Self {
            people: people::group(&identities),
            lines,
        })
    }

    /// The number of the person who holds a key, whatever it may sign.
    pub fn person(&self, key: &KeyData) -> Option<usize> {
        let material = signature::material(key);
        let line = self
            .lines
            .iter()
            .position(|line| signature::material(&line.key) == material)?;
        Some(self.people[line])
    }

    /// Who signed the message, if their key may sign in this namespace at that time.
    #[cfg(test)]
    pub fn verify(
        &self,
        namespace: &str,
        message: &[u8],
        armoured_signature: &str,
        at: Timestamp,
    ) -> Result<Signer> {
        let key = signature::signing_key(namespace, message, armoured_signature)?;
        self.holder(&key, namespace, &[at])
            .map(|(signer, _)| signer)
    }

    /// Who holds a key that must be valid at all of these times, and that person's number.
    pub fn holder(
        &self,
        key: &KeyData,
        namespace: &str,
        times: &[Timestamp],
    ) -> Result<(Signer, usize)> {
        let fingerprint = signature::fingerprint(key);
        let mut problem = format!("key {fingerprint} is not among the allowed signers");
        for (line, person) in self
            .lines
            .iter()
            .zip(&self.people)
            .filter(|(line, _)| line.key == *key)
        {
            match line.options.objection(namespace, times) {
                None => {
                    return Ok((
                        Signer {
                            principal: line.principals.clone(),
                            fingerprint,
                        },
                        *person,
                    ));
                }
                Some(objection) => problem = format!("the key of {} {objection}", line.principals),
            }
        }
        Err(Error::refused(Code::UnknownSigner, problem)
            .hint("have one of the allowed signers sign, with a valid key"))
    }

    pub fn keys_allowed(&self, namespace: &str) -> Vec<KeyData> {
        let allowed = self
            .lines
            .iter()
            .filter(|line| line.options.allows(namespace));
        allowed.map(|line| line.key.clone()).collect()
    }

    /// How many different people could sign in this namespace.
    pub fn people_allowed(&self, namespace: &str) -> usize {
        let allowed = self
            .lines
            .iter()
            .zip(&self.people)
            .filter(|(line, _)| line.options.allows(namespace));
        allowed
            .map(|(_, person)| person)
            .collect::<HashSet<_>>()
            .len()
    }
}

impl Line {
    fn read(text: &str) -> Result<Self, String> {
        let is_key_type = |word: &str| {
            ["ssh-", "ecdsa-", "sk-"]
                .iter()
                .any(|start| word.starts_with(start))
        };
        let words: Vec<&str> = split_unquoted(text, char::is_whitespace)
            .filter(|word| !word.is_empty())
            .collect();
        let (principals, options, kind, encoded) = match words[..] {
            [principals, kind, encoded, ..] if is_key_type(kind) => {
                (principals, Options::default(), kind, encoded)
            }
            [principals, options, kind, encoded, ..] if is_key_type(kind) => {
                (principals, Options::read(options)?, kind, encoded)
            }
            [first, ..] if is_key_type(first) => {
                return Err("the signer's name must come before the key".into());
            }
            _ => return Err("expected NAME [OPTIONS] KEY-TYPE KEY".into()),
        };
        // YAML folds lines that are not under `|` into one, which would make every later signer a comment.
        if words
            .iter()
            .filter(|word| word.starts_with("AAAA") && word.len() > 40)
            .count()
            > 1
        {
            return Err("this line has more than one key; in a policy, write `signers: |` and a signer a line".into());
        }
        let principals = unquote(principals);
        let sound =
            |name: &str| (1..=LONGEST_PRINCIPAL).contains(&name.len()) && !name.contains('"');
        if !principals.split(',').all(sound)
            || principals.split(',').all(|name| name.starts_with('!'))
        {
            return Err(format!("{principals:?} is not a name or a list of names"));
        }
        let key = PublicKey::from_openssh(&format!("{kind} {encoded}"))
            .map_err(|_| format!("the key of {principals} is not a whole {kind} public key"))?;
        signature::check_supported(key.key_data())?;
        Ok(Self {
            principals: principals.into(),
            key: key.key_data().clone(),
            options,
        })
    }
}

impl Options {
    fn read(text: &str) -> Result<Self, String> {
        let mut options = Self::default();
        for option in split_unquoted(text, |c| c == ',') {
            let (name, value) = option.split_once('=').unwrap_or((option, ""));
            let value = unquote(value);
            let repeated = match name.to_lowercase().as_str() {
                "namespaces" if value.is_empty() || value.contains('"') => {
                    return Err("`namespaces` needs a list in quotes".into());
                }
                "namespaces" => options.namespaces.replace(value.into()).is_some(),
                "valid-after" => options.valid_after.replace(time(value)?).is_some(),
                "valid-before" => options.valid_before.replace(time(value)?).is_some(),
                _ => {
                    return Err(format!(
                        "option `{name}` is not supported: only namespaces, valid-after, valid-before"
                    ));
                }
            };
            if repeated {
                return Err(format!("option `{name}` is given twice"));
            }
        }
        if options
            .valid_after
            .zip(options.valid_before)
            .is_some_and(|(after, before)| before <= after)
        {
            return Err("`valid-before` is not later than `valid-after`".into());
        }
        Ok(options)
    }

    fn allows(&self, namespace: &str) -> bool {
        self.namespaces
            .as_ref()
            .is_none_or(|list| people::list_allows(list, namespace))
    }

    fn objection(&self, namespace: &str, times: &[Timestamp]) -> Option<String> {
        if !self.allows(namespace) {
            return Some(format!("may not sign in namespace {namespace}"));
        }
        let early = self
            .valid_after
            .filter(|after| times.iter().any(|time| time < after));
        let late = self
            .valid_before
            .filter(|before| times.iter().any(|time| time > before));
        early
            .map(|after| format!("is not valid until {after}"))
            .or(late.map(|before| format!("expired at {before}")))
    }
}

/// Always UTC. OpenSSH would use the local zone without a `Z`, but every machine must reach the same verdict.
fn time(text: &str) -> Result<Timestamp, String> {
    let digits = text
        .strip_suffix(['Z', 'z'])
        .or(text.strip_suffix("UTC"))
        .unwrap_or(text);
    let sound =
        matches!(digits.len(), 8 | 12 | 14) && digits.bytes().all(|byte| byte.is_ascii_digit());
    let civil = sound
        .then(|| DateTime::strptime("%Y%m%d%H%M%S", format!("{digits:0<14}")).ok())
        .flatten();
    // The last day that can be written is a common way to say "never", and is past the last timestamp.
    let time = civil.map(|civil| TimeZone::UTC.to_timestamp(civil).unwrap_or(Timestamp::MAX));
    time.ok_or_else(|| format!("{text:?} is not a time such as 20300131Z or 203001311800Z"))
}

fn split_unquoted(text: &str, separates: impl Fn(char) -> bool) -> impl Iterator<Item = &str> {
    let mut quoted = false;
    text.split(move |c| {
        quoted ^= c == '"';
        !quoted && separates(c)
    })
}

fn unquote(text: &str) -> &str {
    text.strip_prefix('"')
        .and_then(|text| text.strip_suffix('"'))
        .unwrap_or(text)
}
