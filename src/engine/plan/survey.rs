//! Assessing every object of a lock.

use serde_json::Value;

use super::{
    assess::{Assessment, Assessor, Intended, Steady, Verdict},
    hooks,
    place::Item,
    rejected::{Supplies, after_rejection, deferred},
    rerun::rerun,
};
use crate::{
    cluster::{Address, side_by_side},
    document::{Action, Retained},
    model::{Error, Result},
};

pub enum Outlook {
    Steady(Box<Steady>),
    Changing(Box<Intended>),
}

#[derive(Default)]
pub struct Survey {
    /// One for each item, as long as there is no problem.
    pub outlooks: Vec<Outlook>,
    pub retained: Vec<Retained>,
    pub warnings: Vec<String>,
    pub problems: Vec<Error>,
}

enum FirstLook {
    Assessed(Assessment),
    /// Its CRD is in the lock and does not serve this version yet. It may exist at another.
    Unserved(Option<Value>),
}

/// `new_home`: the home namespace, when the ceremony creates it along with the lock's objects.
pub fn survey(
    assessor: &Assessor<'_>,
    items: &[Item<'_>],
    new_home: Option<&str>,
) -> Result<Survey> {
    let looks = first_looks(assessor, items)?;
    let written = |(item, look): (&'_ Item<'_>, &Result<FirstLook>)| match look {
        Ok(FirstLook::Assessed(Assessment {
            verdict: Verdict::Steady(_),
            ..
        })) => None,
        Ok(FirstLook::Assessed(Assessment {
            verdict: Verdict::Changing(intended),
            ..
        })) => Some(intended.change.action),
        _ => Supplies::may_supply(item.id()).then_some(Action::Update),
    };
    let actions: Vec<Option<Action>> = items.iter().zip(&looks).map(written).collect();
    let acting = |wanted: fn(&Item<'_>, Action) -> bool| {
        items
            .iter()
            .zip(&actions)
            .filter(move |(item, action)| action.is_some_and(|action| wanted(item, action)))
            .map(|(item, _)| item)
    };
    let namespaces = acting(|item, action| item.id().is_namespace() && action == Action::Create);
    let supplies = Supplies {
        new_namespaces: namespaces
            .map(|item| item.id().name.as_str())
            .chain(new_home)
            .collect(),
        written: acting(|item, _| Supplies::may_supply(item.id())).collect(),
    };

    let mut survey = Survey::default();
    for (item, look) in items.iter().zip(looks) {
        let outlook = look.and_then(|look| match look {
            FirstLook::Unserved(live) => {
                let unknown = || {
                    assessor.cluster.discovery().map_or_else(
                        |error| error,
                        |known| {
                            known
                                .unknown(&item.id().group, &item.id().kind)
                                .about(item.id())
                        },
                    )
                };
                let crd = supplies.crd_of(item.id()).ok_or_else(unknown)?;
                deferred(
                    assessor,
                    item,
                    live.as_ref(),
                    format!("{crd} is written first"),
                )
                .map(Box::new)
                .map(Outlook::Changing)
            }
            FirstLook::Assessed(Assessment {
                verdict,
                retained,
                warnings,
            }) => {
                survey.retained.extend(retained);
                survey.warnings.extend(warnings.iter().map(|text| {
                    format!("{}: {}", item.id(), assessor.cluster.secrets.redact(text))
                }));
                match verdict {
                    Verdict::Steady(steady) => Ok(Outlook::Steady(steady)),
                    Verdict::Changing(intended) => Ok(Outlook::Changing(intended)),
                    Verdict::Rejected(fault, live) => {
                        after_rejection(assessor, &supplies, item, &fault, live.as_ref())
                            .map(Box::new)
                            .map(Outlook::Changing)
                    }
                }
            }
        });
        match outlook {
            Ok(mut outlook) => {
                if let Outlook::Changing(intended) = &mut outlook {
                    intended.change.notes.extend(hooks::notes(item));
                }
                survey.outlooks.push(outlook);
            }
            Err(problem) => survey.problems.push(problem),
        }
    }
    Ok(survey)
}

fn first_looks(assessor: &Assessor<'_>, items: &[Item<'_>]) -> Result<Vec<Result<FirstLook>>> {
    let (cluster, discovery) = (assessor.cluster, assessor.cluster.discovery()?);
    let is_served = |item: &Item<'_>| {
        discovery
            .exact(item.api_version(), &item.id().kind)
            .is_some()
    };
    let (served, unserved): (Vec<&Item<'_>>, Vec<&Item<'_>>) =
        items.iter().partition(|item| is_served(item));
    let addresses: Vec<&Address> = served.iter().map(|item| &item.address).collect();
    let assessed = cluster.read_each(&addresses, |index, live| {
        let item = served[index];
        let live = live.map_err(|fault| item.error(&fault))?;
        match live
            .as_ref()
            .map(|live| rerun(assessor, item, live))
            .transpose()?
            .flatten()
        {
            Some(intended) => Ok(Verdict::Changing(Box::new(intended)).into()),
            None => assessor.assess(item, live),
        }
        .map(FirstLook::Assessed)
    });
    let waiting = side_by_side(&unserved, cluster.concurrency, |_, item| {
        match discovery.address(item.id(), item.api_version()) {
            Ok(elsewhere) => cluster
                .read(&elsewhere)
                .map(FirstLook::Unserved)
                .map_err(|fault| item.error(&fault)),
            Err(_) => Ok(FirstLook::Unserved(None)),
        }
    });
    let (mut assessed, mut waiting) = (assessed.into_iter(), waiting.into_iter());
    Ok(items
        .iter()
        .filter_map(|item| {
            if is_served(item) {
                assessed.next()
            } else {
                waiting.next()
            }
        })
        .collect())
}
