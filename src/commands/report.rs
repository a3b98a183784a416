//! `report`: gathering the trails of releases from their clusters.

use super::trail::trail;
use crate::{
    audit::{Row, Trail},
    engine::{Session, state::ReleaseState},
    model::{Code, Error, Release, Result},
};

/// Which releases of a cluster.
#[derive(Clone)]
pub enum Scope {
    Named(Release),
    /// One of these that has never been deployed is passed over.
    OfProject(Vec<Release>),
    /// Empty for all.
    Namespace(String),
}

impl Scope {
    pub fn releases(&self, session: &Session<'_>) -> Result<Vec<Release>> {
        match self {
            Self::Named(release) => Ok(vec![release.clone()]),
            Self::OfProject(releases) => Ok(releases.clone()),
            Self::Namespace(namespace) => {
                let releases = session
                    .cluster
                    .recorded_releases(namespace)
                    .map_err(|error| match error.code {
                        Code::Forbidden if namespace.is_empty() => {
                            error.hint("ask for that permission, or name one namespace with -n")
                        }
                        _ => error,
                    })?;
                if releases.is_empty()
                    && !namespace.is_empty()
                    && session.cluster.lacks_namespace(namespace)
                {
                    return Err(Error::refused(
                        Code::NoNamespace,
                        format!("there is no namespace {namespace}"),
                    )
                    .hint("check -n and --context"));
                }
                Ok(releases)
            }
        }
    }
}

/// What cannot be read is a gap in the report, and an error after it.
#[derive(Default)]
pub struct Gathered {
    pub trails: Vec<Trail>,
    pub gaps: Vec<Row>,
    pub errors: Vec<Error>,
}

impl Gathered {
    pub fn of_error(context: &str, error: Error) -> Self {
        let mut gathered = Self::default();
        gathered.add_error(context, None, error);
        gathered
    }

    fn add_error(&mut self, context: &str, release: Option<Release>, error: Error) {
        self.gaps.push(Row::unread(
            context,
            release,
            format!("it could not be read: {error}"),
        ));
        self.errors.push(error.about(context));
    }

    pub fn extend(&mut self, other: Self) {
        self.trails.extend(other.trails);
        self.gaps.extend(other.gaps);
        self.errors.extend(other.errors);
    }
}

pub fn gather(session: &Session<'_>, scope: &Scope) -> Result<Gathered> {
    let mut gathered = Gathered::default();
    for release in scope.releases(session)? {
        session.cluster.check_stop()?;
        match ReleaseState::known(session, &release).and_then(|state| trail(session, &state)) {
            Ok(trail) => gathered.trails.push(trail),
            Err(error)
                if error.code == Code::UnknownRelease && matches!(scope, Scope::OfProject(_)) => {}
            Err(error) => gathered.add_error(&session.pin.context, Some(release), error),
        }
    }
    Ok(gathered)
}
