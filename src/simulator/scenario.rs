//! Runs a whole script, and reports how it failed.

use std::{collections::HashMap, fmt};

use super::{checker::Violation, simulation::Simulation, way_out};

pub struct Failure {
    pub violation: Violation,
    /// The script up to the failure, with how each command ended. It can be pasted into a scenario.
    transcript: Vec<String>,
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(
            f,
            "broken: {}: {}",
            self.violation.promise, self.violation.detail
        )?;
        self.transcript
            .iter()
            .try_for_each(|line| writeln!(f, "    {line}"))
    }
}

/// Runs scripts. Many begin with the same install, which is played once and then copied.
#[derive(Default)]
pub struct Runner {
    installed: HashMap<String, Simulation>,
}

impl Runner {
    /// Plays the script, finds the way out of where it ends, and audits the receipts. Returns how many faults struck.
    pub fn run(&mut self, script: &str) -> Result<usize, Failure> {
        let lines = script
            .lines()
            .map(str::trim)
            .filter(|line| !line.is_empty() && !line.starts_with('#'));
        let lines: Vec<&str> = lines.collect();
        let (install, rest) = lines.split_at(install_length(&lines));
        let key = install.join("\n");
        if !self.installed.contains_key(&key) {
            self.installed
                .insert(key.clone(), play(Simulation::new(), install)?);
        }
        let mut simulation = play(self.installed[&key].fork(), rest)?;
        match way_out::find(&mut simulation).and_then(|()| simulation.audit()) {
            Ok(()) => Ok(simulation.faults_struck),
            Err(violation) => Err(Failure {
                violation,
                transcript: simulation.transcript,
            }),
        }
    }
}

/// The lines up to the first deploy, unless a fault awaits that.
fn install_length(lines: &[&str]) -> usize {
    match lines.iter().position(|line| !line.starts_with("create")) {
        Some(index) if lines[index].starts_with("deploy") => index + 1,
        _ => 0,
    }
}

fn play(mut simulation: Simulation, lines: &[&str]) -> Result<Simulation, Failure> {
    for line in lines {
        if let Err(violation) = simulation.play(line) {
            return Err(Failure {
                violation,
                transcript: simulation.transcript,
            });
        }
    }
    Ok(simulation)
}

#[track_caller]
pub fn scenario(script: &str) {
    if let Err(failure) = Runner::default().run(script) {
        panic!("{failure}");
    }
}
