//! The policy's `checks`: a violation fails at once, and what is pending is watched until the deadline.

use std::{
    collections::HashSet,
    time::{Duration, Instant},
};

use super::run::Run;
use crate::{
    document::policy::{Assertion, Finding, FindingState},
    engine::{assertions, observation::Observation},
    model::{Code, Error, Release, Result},
};

pub fn await_checks(run: &mut Run<'_>, checks: &[Assertion], deadline: Instant) -> Result<()> {
    let (ceremony, mut announced) = (run.ceremony, HashSet::new());
    let session = ceremony.session;
    loop {
        let findings = assertions::evaluate(session, &ceremony.intent.release, checks)?;
        let has = |state| findings.iter().any(|finding| finding.state == state);
        if has(FindingState::Violated)
            || !has(FindingState::Pending)
            || session.cluster.clock.now() >= deadline
        {
            let broken = findings
                .iter()
                .filter(|finding| finding.state != FindingState::Holds)
                .map(|finding| failure(finding, &ceremony.intent.release))
                .collect();
            run.observe(Observation::Checks(findings));
            return Error::all(broken);
        }
        for finding in findings
            .iter()
            .filter(|finding| finding.state == FindingState::Pending)
        {
            if announced.insert(finding.assertion.clone()) {
                session.observer.note(&format!(
                    "waiting until {}: {}",
                    finding.assertion, finding.detail
                ));
            }
        }
        ceremony.pause(Duration::from_secs(1))?;
    }
}

fn failure(finding: &Finding, release: &Release) -> Error {
    let Release { name, namespace } = release;
    Error::failed(
        Code::CheckFailed,
        format!(
            "the policy checks that {}: {}",
            finding.assertion, finding.detail
        ),
    )
    .hint(format!("mend the release and deploy again, or run `kubectl ceremony rollback {name} -n {namespace}`"))
}
