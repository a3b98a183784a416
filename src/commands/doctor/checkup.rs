//! What `doctor` checks, and what it has found so far.

use serde::Serialize;

use crate::model::{Code, Error};

/// In the order in which they are checked.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Topic {
    Workspace,
    Tools,
    Kubeconfig,
    Pin,
    Kubectl,
    Reachability,
    Identity,
    Skew,
    Release,
    Guard,
    Permissions,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Health {
    Ok,
    Problem,
    Skipped,
}

#[derive(Serialize)]
pub struct Check {
    pub name: Topic,
    pub status: Health,
    pub detail: Option<String>,
    pub problems: Vec<Problem>,
}

#[derive(Serialize)]
pub struct Problem {
    pub code: Code,
    pub message: String,
    pub fix: String,
    /// For a shell, where the fix is one that can be pasted as it stands.
    pub command: Option<String>,
}

impl Problem {
    pub fn mended_by(error: Error, fix: &str, command: Option<String>) -> Self {
        Self {
            code: error.code,
            message: error.message,
            fix: fix.into(),
            command,
        }
    }
}

impl From<Error> for Problem {
    fn from(mut error: Error) -> Self {
        match error.hint.take() {
            Some(hint) if hint.starts_with("chmod ") => Self::mended_by(error, "run", Some(hint)),
            hint => Self::mended_by(
                error,
                hint.as_deref().unwrap_or("mend that, and run doctor again"),
                None,
            ),
        }
    }
}

/// Every check is skipped until it is reported.
pub struct Checkup(pub Vec<Check>);

impl Checkup {
    pub fn new(of_release: bool) -> Self {
        use Topic::*;
        let topics = [
            Workspace,
            Tools,
            Kubeconfig,
            Pin,
            Kubectl,
            Reachability,
            Identity,
            Skew,
            Release,
            Guard,
            Permissions,
        ];
        let skipped = |name| Check {
            name,
            status: Health::Skipped,
            detail: None,
            problems: Vec::new(),
        };
        Self(
            topics
                .into_iter()
                .filter(|topic| of_release || ![Release, Guard].contains(topic))
                .map(skipped)
                .collect(),
        )
    }

    /// `detail` says what is well, so it stands only where nothing is wrong.
    pub fn report(
        &mut self,
        topic: Topic,
        detail: impl ToString,
        problems: impl IntoIterator<Item = Problem>,
    ) -> bool {
        let problems = Vec::from_iter(problems);
        let well = problems.is_empty();
        if let Some(check) = self.0.iter_mut().find(|check| check.name == topic) {
            let status = if well { Health::Ok } else { Health::Problem };
            *check = Check {
                name: topic,
                status,
                detail: well.then(|| detail.to_string()),
                problems,
            };
        }
        well
    }

    pub fn fail(&mut self, topic: Topic, problem: impl Into<Problem>) {
        self.report(topic, "", [problem.into()]);
    }
}
