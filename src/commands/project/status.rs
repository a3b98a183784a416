//! Where each release of a project stands in each cluster, and what is waiting for promotion.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::Serialize;

use super::{clusters::Clusters, gate::history, left::left_behind};
use crate::{
    cluster::{Rights, side_by_side},
    commands::status::{Status, status_of},
    document::{Candidate, EarlierHistory, Gate},
    engine::{Session, state::ReleaseState},
    model::{Error, Release, Result},
    policy,
    project::{After, Context, Environment, Project, Spec},
};

pub struct ContextStatus {
    pub environment: String,
    pub context: String,
    /// An error if the cluster could not be read.
    pub cells: Result<Vec<Cell>>,
    /// The releases that it still runs, and that the file no longer gives it.
    pub left: Vec<Release>,
}

/// One release in one cluster.
pub struct Cell {
    pub name: String,
    /// `None` if it has never been deployed there.
    pub status: Result<Option<Status>>,
    pub waiting: Option<Waiting>,
    history: Option<EarlierHistory>,
}

/// What the earlier environment runs, and this cluster does not yet.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Waiting {
    pub from: String,
    pub label: String,
    /// Why the gate would not let it through now.
    pub held_by: Option<String>,
}

/// `environments` are in the project's order. Promotions show between those that are among them.
pub fn status(
    clusters: &Clusters<'_>,
    project: &Project,
    environments: &[&Environment],
) -> Vec<ContextStatus> {
    let contexts: Vec<(&Environment, &Context)> = (environments.iter())
        .flat_map(|environment| {
            environment
                .contexts
                .iter()
                .map(move |context| (*environment, context))
        })
        .collect();
    // A cluster that does not answer takes a while to give up on, and reading takes one proxy.
    let mut all = side_by_side(&contexts, clusters.parallel, |_, (environment, context)| {
        let mut left = Vec::new();
        let session = clusters.connect(&context.name, Rights::Read, clusters.observer);
        let cells = session
            .map_err(|error| clusters.with_init_hint(error, &environment.name))
            .map(|session| {
                left = left_behind(clusters, project, environment, &session).unwrap_or_default();
                side_by_side(&context.releases, clusters.parallel, |_, spec| {
                    cell(clusters, &session, spec)
                })
            });
        ContextStatus {
            environment: environment.name.clone(),
            context: context.name.clone(),
            cells,
            left,
        }
    });
    for (place, (environment, _)) in contexts.iter().enumerate() {
        let (earlier, later) = all.split_at_mut(place);
        let Some((after, cells)) = environment.after.as_ref().zip(later[0].cells.as_mut().ok())
        else {
            continue;
        };
        for cell in cells {
            cell.waiting = waiting(after, earlier, cell);
        }
    }
    all
}

fn cell(clusters: &Clusters<'_>, session: &Session<'_>, spec: &Spec) -> Cell {
    let mut read = None;
    let status = clusters
        .release(&session.pin.context, spec)
        .and_then(|release| {
            let state = ReleaseState::read(session, &release)?;
            let has_changed = |it: &EarlierHistory| {
                it.receipts.last().map(|it| &it.candidate)
                    != it.receipts.first().map(|it| &it.candidate)
            };
            read = history(session, &state, has_changed).ok();
            Ok::<_, Error>(state.head().is_some().then(|| status_of(session, &state)))
        });
    Cell {
        name: spec.name.clone(),
        status,
        waiting: None,
        history: read,
    }
}

impl Cell {
    /// What it runs, if a project's deploy put that there and it has not failed.
    fn candidate(&self) -> Option<&Candidate> {
        let last = self.history.as_ref()?.receipts.first()?;
        last.candidate.as_ref().filter(|_| !last.is_a_setback())
    }
}

fn waiting(after: &After, earlier: &[ContextStatus], cell: &Cell) -> Option<Waiting> {
    let contexts: Vec<&ContextStatus> = earlier
        .iter()
        .filter(|it| it.environment == after.environment)
        .collect();
    let cells = contexts.iter().flat_map(|it| it.cells.iter().flatten());
    let cells: Vec<&Cell> = cells.filter(|it| it.name == cell.name).collect();
    let (first, wanted) = cells.iter().find_map(|it| Some((it, it.candidate()?)))?;
    if cell.status.is_err()
        || cell
            .candidate()
            .is_some_and(|own| policy::differences(own, wanted).is_empty())
    {
        return None;
    }
    let gate = Gate {
        environment: after.environment.clone(),
        clusters: BTreeMap::new(),
        soak: after.soak,
        max_age: after.max_age,
        signers: None,
    };
    let mut histories = cells.iter().filter_map(|it| it.history.as_ref());
    let refusal =
        histories.find_map(|history| policy::judge(&gate, history, wanted, Timestamp::now()).err());
    let unread = contexts.iter().find(|it| it.cells.is_err());
    Some(Waiting {
        from: after.environment.clone(),
        label: first.status.as_ref().ok()?.as_ref()?.label(),
        held_by: (refusal.map(|error| error.message))
            .or(unread.map(|it| format!("{} could not be read", it.context))),
    })
}
