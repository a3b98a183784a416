//! One object that is to go: whether it is still the release's to remove, and how it has drifted.

use serde_json::Value;

use crate::{
    cluster::{Address, Lookup},
    diff::{self, Claims, Drift, FieldSet},
    document::{Action, Entry, Plan, Retirement},
    engine::{plan::departures::how_to_let_go, session::Session},
    model::{Code, Error, Json, Result},
    release::{self, Custody},
};

/// A removal of which only the object itself has been read so far.
pub struct Draft {
    pub removal: Retirement,
    /// `None` when its kind is no longer served.
    pub address: Option<Address>,
    pub claims: Claims,
    pub is_marked_to_keep: bool,
    pub has_our_manager: bool,
}

pub fn draft_each(
    session: &Session<'_>,
    plan: &Plan,
    entries: &[&Entry],
) -> Result<Vec<Result<Draft>>> {
    let names = entries
        .iter()
        .map(|entry| (&entry.object, &entry.api_version));
    session.cluster.read_named(names, |index, lookup| {
        session.cluster.check_stop()?;
        match lookup {
            Lookup::Read(address, live) => draft(plan, entries[index], address, live),
            Lookup::Unserved(error) => draft_unserved(plan, entries[index], error),
            Lookup::Failed(fault) => Err(Error::from(fault).about(&entries[index].object)),
        }
    })
}

fn bare_removal(plan: &Plan, entry: &Entry) -> Retirement {
    entry.removal(if plan.choices.orphan {
        Action::Orphan
    } else {
        Action::Delete
    })
}

fn draft_unserved(plan: &Plan, entry: &Entry, error: Error) -> Result<Draft> {
    if error.code != Code::UnknownKind {
        return Err(error);
    }
    if !plan.choices.orphan {
        return Err(error.hint(format!(
            "that is no proof that it is gone; {}",
            how_to_let_go(plan, &entry.object)
        )));
    }
    let removal = Retirement {
        drift: Some("its kind is no longer served".into()),
        ..bare_removal(plan, entry)
    };
    Ok(Draft {
        removal,
        address: None,
        claims: Claims::default(),
        is_marked_to_keep: false,
        has_our_manager: false,
    })
}

fn draft(plan: &Plan, entry: &Entry, address: &Address, live: Option<Value>) -> Result<Draft> {
    let (id, manager) = (&entry.object, plan.release.field_manager());
    let Some(live) = live.filter(|live| live.uid() == entry.uid) else {
        return Err(Error::refused(
            Code::StalePlan,
            format!("{id} went while it was being planned"),
        )
        .hint("plan again"));
    };
    let mut drift =
        diff::drift(entry, Some(&live), &manager).map(|drift| describe(drift, &live, &manager));
    let is_named = |it| {
        address
            .resource
            .is_named_by(it, id, &plan.release.namespace)
    };
    let may_force =
        plan.choices.force_conflicts || plan.choices.force_conflicts_of.iter().any(is_named);
    if !plan.choices.orphan {
        match release::custody(entry, &live, &plan.release) {
            Custody::Ours => {}
            Custody::EditedAway if may_force => drift = Some(describe_edits(&live)),
            Custody::EditedAway => {
                let message = format!(
                    "{id} is not deleted, because it has drifted: {}",
                    describe_edits(&live)
                );
                let hint = format!(
                    "add --force-conflicts to delete it all the same; {}",
                    how_to_let_go(plan, id)
                );
                return Err(Error::refused(Code::ForeignObject, message).hint(hint));
            }
            Custody::Taken(taker) => {
                let message = format!("{id} is not deleted: {taker} has taken it over");
                return Err(
                    Error::refused(Code::ForeignObject, message).hint(how_to_let_go(plan, id))
                );
            }
        }
    }
    let removal = Retirement {
        content: release::reviewed_content(&live),
        resource_version: id.is_secret().then(|| live.resource_version().into()),
        drift,
        finalizers: live.finalizers().map(Into::into).collect(),
        defines: id.is_crd().then(|| live.text("/spec/names/kind").into()),
        ..bare_removal(plan, entry)
    };
    Ok(Draft {
        removal,
        address: Some(address.clone()),
        claims: Claims::of(&live),
        is_marked_to_keep: release::is_marked_to_keep(&live),
        has_our_manager: diff::owning_release(&live, &manager).is_some(),
    })
}

fn describe(drift: Drift, live: &Value, manager: &str) -> String {
    if drift == Drift::Terminating {
        return "it is already being deleted".into();
    }
    let others = diff::other_managers(live, manager);
    let others = if others.is_empty() {
        "none".into()
    } else {
        others.join(", ")
    };
    format!("it was changed after the last receipt (other managers: {others})")
}

/// Who holds which fields, now that the release holds none.
fn describe_edits(live: &Value) -> String {
    const SHOWN: usize = 10;
    let mut text = String::from("none of the release's fields is left");
    for manager in diff::managers(live) {
        let fields: Vec<String> = FieldSet::of([manager])
            .claims()
            .iter()
            .map(ToString::to_string)
            .collect();
        text += &format!(
            "; {} set {}",
            manager.text("/manager"),
            fields[..fields.len().min(SHOWN)].join(", ")
        );
        if fields.len() > SHOWN {
            text += &format!(" and {} more", fields.len() - SHOWN);
        }
    }
    text
}
