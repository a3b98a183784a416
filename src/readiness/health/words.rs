//! What the words in a condition's type, a reason or a phase usually mean.

/// Each list is in lower case, with spaces between the words.
const FAILURE: &str = "aborted backoff broken crash crashed degraded denied err error errored errors exceeded \
    fail failed failing failure failures fatal invalid misconfigured noncompliant red rejected stalled terminal \
    timeout unavailable unhealthy unreachable unready unschedulable";
/// After `not` or `non`, these are failures.
const WANTED: &str = "accepted available compliant found healthy ready reconciled synced valid";
const WORK: &str = "applying bootstrapping building creating deleting deploying initialising initializing \
    inprogress installing issuing migrating pending progress progressing promoting provisioning reconciling \
    restarting restoring rolling scaling starting syncing terminating updating upgrading waiting";
/// As the last word of a condition's type, these are good when true.
const GOAL: &str = "accepted admitted applied available bound complete completed configured created date \
    deployed established healthy initialized installed programmed promoted provisioned ready reconciled registered \
    resolved scheduled succeeded success successful synced synchronized valid validated";
const PAUSE: &str = "hibernated paused stopped suspended";

/// A name or a phrase, split into lower-case words: `PodsNotReady`, `HEALTH_ERR`, `rolling update`.
pub struct Words(Vec<String>);

fn is_in(list: &str, word: &str) -> bool {
    list.split_whitespace().any(|listed| listed == word)
}

impl Words {
    pub fn of(text: &str) -> Self {
        // What comes before a slash is the domain of a condition's type.
        let name = text.rsplit('/').next().unwrap_or(text);
        let letters: Vec<char> = name.chars().collect();
        let mut spaced = String::new();
        for (index, letter) in letters.iter().enumerate() {
            let after_small = index > 0 && letters[index - 1].is_lowercase();
            let before_small = letters.get(index + 1).is_some_and(|it| it.is_lowercase());
            if !letter.is_alphanumeric() || letter.is_uppercase() && (after_small || before_small) {
                spaced.push(' ');
            }
            if letter.is_alphanumeric() {
                spaced.extend(letter.to_lowercase());
            }
        }
        Self(spaced.split_whitespace().map(Into::into).collect())
    }

    /// A phase may go on with a message, as in `Failed: could not connect`.
    pub fn of_phase(text: &str) -> Self {
        let first = Self::of(text.split([':', ',', '(']).next().unwrap_or(text));
        if first.mean_failure() {
            first
        } else {
            Self::of(text)
        }
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Whether it is just one word, and one of these.
    pub fn is(&self, list: &str) -> bool {
        matches!(&self.0[..], [word] if is_in(list, word))
    }

    pub fn has(&self, list: &str) -> bool {
        self.0.iter().any(|word| is_in(list, word))
    }

    pub fn starts_with(&self, list: &str) -> bool {
        self.0.first().is_some_and(|word| is_in(list, word))
    }

    pub fn ends_with(&self, list: &str) -> bool {
        self.0.last().is_some_and(|word| is_in(list, word))
    }

    fn is_negated(&self) -> bool {
        self.has("no non not without")
    }

    pub fn mean_failure(&self) -> bool {
        if self.is_negated() {
            let lacks = |pair: &[String]| is_in("non not", &pair[0]) && is_in(WANTED, &pair[1]);
            return self.0.windows(2).any(lacks);
        }
        self.has(FAILURE) || self.has("notfound notready") || self.0 == ["out", "of", "sync"]
    }

    pub fn mean_work(&self) -> bool {
        self.has(WORK) && !self.is_negated() && !self.ends_with(GOAL)
    }

    /// An update that is not available is no shortcoming.
    pub fn name_a_goal(&self) -> bool {
        self.ends_with(GOAL) && !self.is_negated() && !self.has("update updates upgrade upgrades")
    }

    pub fn mean_pause(&self) -> bool {
        self.ends_with(PAUSE) && !self.is_negated()
    }
}
