//! Assessing every object of a lock.

use std::collections::HashMap;

use serde_json::Value;

use super::{
    assessor::Assessor,
    hooks,
    place::Item,
    rejected::{after_rejection, deferred},
    rerun::rerun,
    supplies::{Supplier, Supplies},
    verdict::{Assessment, Intended, Steady, Verdict},
};
use crate::{
    cluster::{Address, side_by_side},
    diff::{self, Stage},
    document::{Action, Hooks, Retained},
    engine::groundwork::Groundwork,
    model::{Code, Error, Result},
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
    /// The lock brings its kind, which is not served at this version yet. It may exist at another.
    Unserved(Option<Value>),
}

impl FirstLook {
    fn verdict(&self) -> Option<&Verdict> {
        match self {
            Self::Assessed(assessment) => Some(&assessment.verdict),
            Self::Unserved(_) => None,
        }
    }
}

/// `new_home`: the home namespace, when the ceremony creates it along with the lock's objects.
pub fn survey(
    assessor: &Assessor<'_>,
    items: &[Item<'_>],
    new_home: Option<&str>,
    hooks: Option<&Hooks>,
    groundwork: &[&Groundwork],
) -> Result<Survey> {
    let looks = first_looks(assessor, items)?;
    let mut instead = after_failed_dry_runs(assessor, items, &looks, new_home, groundwork);
    let mut survey = Survey::default();
    for (index, (item, look)) in items.iter().zip(looks).enumerate() {
        let verdict = look.map(|look| match look {
            FirstLook::Assessed(assessment) => {
                survey.retained.extend(assessment.retained);
                survey
                    .warnings
                    .extend(assessor.warnings_about(item, &assessment.warnings));
                Some(assessment.verdict)
            }
            FirstLook::Unserved(_) => None,
        });
        let outlook = match (verdict, instead.remove(&index)) {
            (_, Some(intended)) => intended.map(Box::new).map(Outlook::Changing),
            (Ok(Some(Verdict::Steady(steady))), _) => Ok(Outlook::Steady(steady)),
            (Ok(Some(Verdict::Changing(intended))), _) => Ok(Outlook::Changing(intended)),
            (Ok(_), None) => Err(Error::refused(
                Code::Incomplete,
                format!("{} was not assessed", item.id()),
            )),
            (Err(problem), _) => Err(problem),
        };
        match outlook {
            Ok(mut outlook) => {
                if let Outlook::Changing(intended) = &mut outlook {
                    intended.change.notes.extend(hooks::notes(item, hooks));
                    survey.warnings.extend(size_warning(item));
                }
                survey.outlooks.push(outlook);
            }
            Err(problem) => survey.problems.push(problem),
        }
    }
    Ok(survey)
}

fn size_warning(item: &Item<'_>) -> Option<String> {
    let may_be = item.rank.stage == Stage::Oversized || item.id().is_crd();
    (may_be && diff::is_oversized(item.source())).then(|| {
        format!(
            "{} takes {:.1} MB, and etcd stores at most 1.5 MiB by default, which a dry run does not check; it is written early",
            item.id(),
            item.source().to_string().len() as f64 / 1e6
        )
    })
}

/// What becomes of each item, by its index, that the server rejected or does not serve.
fn after_failed_dry_runs(
    assessor: &Assessor<'_>,
    items: &[Item<'_>],
    looks: &[Result<FirstLook>],
    new_home: Option<&str>,
    groundwork: &[&Groundwork],
) -> HashMap<usize, Result<Intended>> {
    let brought = groundwork.iter().flat_map(|it| &it.namespaces);
    let mut supplies = Supplies {
        cluster: assessor.cluster,
        items,
        groundwork,
        new_namespaces: brought.map(String::as_str).chain(new_home).collect(),
        written: Vec::new(),
        promised: Default::default(),
    };
    for (item, look) in items.iter().zip(looks) {
        let change = match look.as_ref().ok().and_then(FirstLook::verdict) {
            Some(Verdict::Steady(_)) => continue,
            Some(Verdict::Changing(intended)) => Some(&intended.change),
            Some(Verdict::Rejected(..)) | None => None,
        };
        if item.id().is_namespace() && change.is_some_and(|it| it.action == Action::Create) {
            supplies.new_namespaces.push(&item.id().name);
        }
        supplies.written.push(Supplier { item, change });
    }
    let unserved = |item: &Item<'_>, live: &Option<Value>| {
        let Some(cause) = supplies.cause_of_unserved(item) else {
            let (discovery, id) = (assessor.cluster.discovery()?, item.id());
            return Err(discovery.unknown(&id.group, &id.kind).about(id));
        };
        deferred(assessor, item, live.as_ref(), cause)
    };
    let mut instead = HashMap::new();
    for (index, (item, look)) in items.iter().zip(looks).enumerate() {
        let Ok(look) = look else { continue };
        if let FirstLook::Unserved(live) = look {
            instead.insert(index, unserved(item, live));
        } else if let Some(Verdict::Rejected(fault, live)) = look.verdict() {
            instead.insert(
                index,
                after_rejection(assessor, &supplies, item, fault, live.as_ref()),
            );
        }
    }
    instead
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
