//! Runs a whole script, and reports how it failed.

use std::fmt;

use super::{checker::Violation, simulation::Simulation, way_out};

pub struct Failure {
    pub violation: Violation,
    /// The script up to the failure, with how each command ended. It can be pasted into a scenario.
    transcript: Vec<String>,
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "broken: {}: {}", self.violation.promise, self.violation.detail)?;
        self.transcript.iter().try_for_each(|line| writeln!(f, "    {line}"))
    }
}

/// Runs the script, finds the way out of where it ends, and audits the receipts. Returns how many faults struck.
pub fn try_scenario(script: &str) -> Result<usize, Failure> {
    let mut simulation = Simulation::new();
    let mut lines = script.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#'));
    let result = lines
        .try_for_each(|line| simulation.play(line).map(drop))
        .and_then(|()| way_out::find(&mut simulation))
        .and_then(|()| simulation.audit());
    match result {
        Ok(()) => Ok(simulation.faults_struck),
        Err(violation) => Err(Failure { violation, transcript: simulation.transcript }),
    }
}

#[track_caller]
pub fn scenario(script: &str) -> usize {
    match try_scenario(script) {
        Ok(faults_struck) => faults_struck,
        Err(failure) => panic!("{failure}"),
    }
}
