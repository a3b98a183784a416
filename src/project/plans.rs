//! The plans of an environment with their index. A plan is read when it is needed, since there may be a thousand.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use crate::{
    document::{Index, Plan, Stored, encode},
    model::{Code, Digest, Error, Result},
    safe_fs::{Output, make_folder},
    workspace::{Workspace, carry_in},
};

const INDEX_FILE: &str = "index.json";

pub struct Plans {
    pub index: Arc<Stored<Index>>,
    place: Place,
}

enum Place {
    Folder(PathBuf),
    Workspace(Workspace),
}

impl Plans {
    /// Planning has left each plan in the workspace.
    pub fn made(index: Index, workspace: Workspace) -> Result<Self> {
        Ok(Self {
            index: Arc::new(Stored::new(index)?),
            place: Place::Workspace(workspace),
        })
    }

    pub fn read(folder: &Path) -> Result<Self> {
        let path = folder.join(INDEX_FILE);
        let index = carry_in::<Index>(&path).map_err(|error| match error.code {
            Code::FileMissing => {
                error.hint("name a folder that `deploy --env ENV --out DIR` wrote")
            }
            _ => error,
        })?;
        // A receipt keeps the index as a value, and its approvals have to fit that.
        if encode(&*index)? != index.bytes() {
            return Err(edited(&path, "it was reformatted"));
        }
        Ok(Self {
            index: Arc::new(index),
            place: Place::Folder(folder.to_owned()),
        })
    }

    /// The plan at this place in the index.
    pub fn get(&self, place: usize) -> Result<Stored<Plan>> {
        let entry = &self.index.plans[place];
        let (plan, path) = match &self.place {
            Place::Folder(folder) => {
                let path = folder.join(self.file_name(place));
                (Some(carry_in::<Plan>(&path)?), path)
            }
            Place::Workspace(workspace) => {
                (workspace.find(entry.plan)?, self.file_name(place).into())
            }
        };
        let is_as_listed = |plan: &Stored<Plan>| {
            let environment = plan.project.as_ref().map(|it| &it.environment);
            plan.digest() == entry.plan
                && (&plan.release, &plan.target.context) == (&entry.release, &entry.context)
                && (plan.summary, plan.nothing_to_do) == (entry.summary, entry.nothing_to_do)
                && (plan.kind, environment) == (self.index.kind, Some(&self.index.environment))
        };
        plan.filter(is_as_listed)
            .ok_or_else(|| edited(&path, "it is not the plan that the index lists"))
    }

    fn file_name(&self, place: usize) -> String {
        let entry = &self.index.plans[place];
        let context = context_in_a_file_name(&entry.context);
        format!("{:03}-{context}-{}.plan", place + 1, entry.release.name)
    }

    /// Finds out before the work whether `write` could succeed.
    pub fn reserve(folder: &Path) -> Result<()> {
        let is_empty = folder.read_dir().is_ok_and(|mut it| it.next().is_none());
        let first = match is_empty {
            true => folder.join(INDEX_FILE),
            false => folder.components().collect(),
        };
        Output::reserve(&first).map(drop)
    }

    /// The index comes last, so that a folder which has one is whole.
    pub fn write(&self, folder: &Path) -> Result<()> {
        make_folder(folder)?;
        for place in 0..self.index.plans.len() {
            Output::reserve(&folder.join(self.file_name(place)))?
                .write(self.get(place)?.bytes())?;
        }
        Output::reserve(&folder.join(INDEX_FILE))?.write(self.index.bytes())
    }
}

/// A context's name may hold anything: on EKS, colons and slashes. A digest then keeps two such names apart.
pub fn context_in_a_file_name(context: &str) -> String {
    let is_plain = |it: char| it.is_ascii_alphanumeric() || "-_".contains(it);
    if context.len() <= 80 && context.chars().all(is_plain) {
        return context.into();
    }
    let last = context.rsplit('/').next().unwrap_or_default();
    let digest = Digest::of(context.as_bytes()).hex();
    format!("{:.60}-{digest:.8}", last.replace(|it| !is_plain(it), "-"))
}

fn edited(path: &Path, how: &str) -> Error {
    Error::input(Code::BadDocument, format!("{}: {how}", path.display()))
        .hint("use the folder exactly as it was written, or plan again")
}
