//! Two operators against a model of the API server, in every order that a seed can find, with crashes and stalls.

use std::{collections::HashMap, time::Duration};

use proptest::{
    prelude::*,
    test_runner::{Config, RngSeed},
};

use super::*;
use crate::{
    document::{Attempt, Base, Document, Head, Holder, Outcome},
    model::{Digest, Release},
};

const LEASE: u32 = 3;

/// The head as it was read, with the revision that a swap must still find.
#[derive(Clone)]
struct Seen(Option<Head>, u64);

#[derive(Default)]
struct Server {
    head: Option<Head>,
    revision: u64,
    receipts: HashMap<Digest, Base>,
    commits: Vec<Digest>,
    /// Attempts, in the order in which they came to hold the head.
    holders: Vec<String>,
    object_revision: u64,
    object_writer: Option<String>,
    clock: u64,
    attempts: u64,
}

impl Server {
    fn read(&self) -> Seen {
        Seen(self.head.clone(), self.revision)
    }

    fn swap(&mut self, seen: &Seen, next: Option<Head>) -> bool {
        let Some(next) = next.filter(|_| seen.1 == self.revision) else {
            return false;
        };
        next.check().unwrap();
        match &next.holder {
            Some(holder) if self.holders.last() != Some(&holder.attempt.id) => {
                self.holders.push(holder.attempt.id.clone())
            }
            Some(_) => {}
            None => self.commits.push(next.receipt.unwrap()),
        }
        (self.head, self.revision) = (Some(next), self.revision + 1);
        true
    }

    fn attempt(&mut self) -> Attempt {
        self.attempts += 1;
        let (id, since) = (self.attempts.to_string(), jiff::Timestamp::UNIX_EPOCH);
        Attempt {
            id,
            actor: "a".into(),
            host: "h".into(),
            journal: Digest::default(),
            since,
            lease_seconds: LEASE,
        }
    }

    fn turn(&self, attempt: &str) -> Option<usize> {
        self.holders.iter().position(|holder| holder == attempt)
    }
}

#[derive(Clone, Default)]
#[allow(clippy::large_enum_variant)]
enum Operator {
    #[default]
    Idle,
    Planned(Base),
    Taking(Seen, Box<Head>),
    Watching(LeaseWatch, u64),
    Holding(String),
    ReadObject(String, u64),
    Confirmed(String, u64),
    Written(String),
    Committing(String, Seen, Digest),
}

fn step(operator: Operator, server: &mut Server) -> Operator {
    let seen = server.read();
    let holder = seen.0.as_ref().and_then(|head| head.holder.clone());
    let held_by = |id: &str| seen.0.as_ref().is_some_and(|head| holds(head, id));
    match operator {
        Operator::Idle => match holder {
            Some(holder) => Operator::Watching(LeaseWatch::new(&holder), server.clock),
            None => Operator::Planned(seen.0.as_ref().map(Head::base).unwrap_or_default()),
        },
        Operator::Planned(base) => {
            let attempt = server.attempt();
            let (ceremony, intent) = (attempt.id.clone(), Digest::default());
            let holder = Holder {
                ceremony,
                intent,
                attempt,
                renewals: 0,
                stepped_down: false,
                interruptions: vec![],
            };
            let Ok(next) = take(
                seen.0.as_ref(),
                &Release::new("web", "shop").unwrap(),
                base,
                holder,
            ) else {
                return Operator::Idle;
            };
            assert_eq!(next.base(), base, "a stale plan took the head");
            assert!(
                seen.0.as_ref().is_none_or(|head| head.holder.is_none()),
                "a held head was taken"
            );
            Operator::Taking(seen, Box::new(next))
        }
        Operator::Watching(watch, since) => {
            let watched = Duration::from_secs(server.clock - since);
            match holder.map(|holder| watch.observe(&holder, watched, false)) {
                Some(Sign::Vacant(why)) => {
                    let next = take_over(seen.0.as_ref().unwrap(), server.attempt(), why).unwrap();
                    Operator::Taking(seen, Box::new(next))
                }
                Some(Sign::Undecided(_)) => Operator::Watching(watch, since),
                _ => Operator::Idle,
            }
        }
        Operator::Taking(seen, next) => {
            let id = next.holder.as_ref().unwrap().attempt.id.clone();
            if server.swap(&seen, Some(*next)) {
                Operator::Holding(id)
            } else {
                Operator::Idle
            }
        }
        Operator::Holding(id) => Operator::ReadObject(id, server.object_revision),
        Operator::ReadObject(id, revision) if held_by(&id) => Operator::Confirmed(id, revision),
        Operator::Confirmed(id, revision) if revision == server.object_revision => {
            let last = server
                .object_writer
                .as_deref()
                .and_then(|writer| server.turn(writer));
            assert!(
                last <= server.turn(&id),
                "an earlier holder overwrote a later one"
            );
            (server.object_revision, server.object_writer) = (revision + 1, Some(id.clone()));
            Operator::Written(id)
        }
        Operator::Confirmed(id, _) => Operator::Holding(id),
        Operator::Written(id) => {
            // Stored whoever holds the head: only a receipt that the head reaches may count.
            let receipt = Digest::of(id.as_bytes());
            server
                .receipts
                .insert(receipt, seen.0.as_ref().unwrap().base());
            Operator::Committing(id, seen, receipt)
        }
        Operator::Committing(id, seen, receipt) => {
            let outcome = if id.len() % 2 == 0 {
                Outcome::Aborted
            } else {
                Outcome::Verified
            };
            if server.swap(
                &seen,
                finish(
                    seen.0.as_ref().unwrap(),
                    &id,
                    Ending {
                        environment: None,
                        receipt,
                        outcome,
                        lock: None,
                    },
                ),
            ) {
                assert_eq!(
                    server.holders.last(),
                    Some(&id),
                    "someone other than the holder finished"
                );
            }
            Operator::Idle
        }
        Operator::ReadObject(..) => Operator::Idle,
    }
}

fn attempt_of(operator: &Operator) -> Option<&str> {
    match operator {
        Operator::Holding(id) | Operator::Written(id) | Operator::Committing(id, ..) => Some(id),
        Operator::ReadObject(id, _) | Operator::Confirmed(id, _) => Some(id),
        _ => None,
    }
}

fn assert_one_chain(server: &Server) {
    let mut previous = Base::default();
    for receipt in &server.commits {
        assert_eq!(server.receipts[receipt], previous, "the chain forked");
        previous = Base {
            generation: previous.generation + 1,
            receipt: Some(*receipt),
        };
    }
    assert_eq!(
        server.head.as_ref().map(Head::base).unwrap_or_default(),
        previous
    );
}

proptest! {
    #![proptest_config(Config { cases: 4000, rng_seed: RngSeed::Fixed(3), failure_persistence: None, ..Config::default() })]

    #[test]
    fn one_holder_one_chain_and_always_a_way_out(moves in prop::collection::vec((0..2_usize, 0..20_u8), 0..90)) {
        let mut server = Server::default();
        let mut operators = [Operator::Idle, Operator::Idle];
        for (who, what) in moves {
            let (seen, mine) = (server.read(), attempt_of(&operators[who]).map(str::to_owned));
            let amended = |change: fn(&Head, &str) -> Option<Head>| change(seen.0.as_ref()?, mine.as_deref()?);
            match what {
                0 => operators[who] = Operator::Idle,
                1 => {
                    server.swap(&seen, amended(step_down));
                    operators[who] = Operator::Idle;
                }
                2 => drop(server.swap(&seen, amended(renew))),
                3..=6 => server.clock += 2,
                _ => operators[who] = step(operators[who].clone(), &mut server),
            }
            let holding = operators.iter().filter_map(attempt_of).filter(|id| holds(server.head.as_ref().unwrap(), id));
            prop_assert!(holding.count() <= 1);
            assert_one_chain(&server);
        }

        // Both are gone for good. A third, with nothing but cluster access, must reach a free head.
        let (commits, mut rescuer) = (server.commits.len(), Operator::Idle);
        for _ in 0..LEASE + 8 {
            if server.commits.len() == commits {
                rescuer = step(rescuer, &mut server);
                server.clock += 1;
            }
        }
        prop_assert_eq!(server.commits.len(), commits + 1);
        prop_assert!(when_free(server.head.as_ref()).is_ok());
        assert_one_chain(&server);
    }
}
