//! The kubeconfig that children get now, renewed when its credentials expire or are refused.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use jiff::{SignedDuration, Timestamp};

use super::{
    context::{Context, Source, read_token},
    helper::Issued,
};
use crate::{
    document::access::AccessPin,
    model::{Digest, Error, Result, locked},
    process::{Handover, Role, Runner, Scratch},
};

/// After a renewal that did not help, so that every refused request does not start another login.
const PAUSE: Duration = Duration::from_secs(5);

type Issuer = Box<dyn Fn() -> Result<Issued> + Send + Sync>;

pub struct Credentials {
    context: Context,
    issuer: Issuer,
    scratch: Arc<Scratch>,
    /// Held while the issuer runs, so that side-by-side children share one login.
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    current: Option<Current>,
    failure: Option<(Instant, Error)>,
    /// When a refusal last caused a renewal, unless the server has accepted something since.
    renewed_unproved: Option<Instant>,
}

struct Current {
    kubeconfig: Arc<Handover>,
    digest: Digest,
    renew_at: Option<Timestamp>,
}

impl Credentials {
    /// `context` has been held to `pin`, which gave `pinned_env`. A credential helper's runs go to the runner's steps.
    pub fn new(
        context: Context,
        pin: &AccessPin,
        pinned_env: &BTreeMap<String, String>,
        runner: &Runner,
    ) -> Self {
        let issuer: Issuer = match (context.source.clone(), pin.helper.clone()) {
            (Source::Helper(exec), Some(helper)) => {
                let (context, pinned_env, sink) = (
                    context.clone(),
                    pinned_env.clone(),
                    Arc::clone(runner.sink()),
                );
                Box::new(move || exec.run(&helper, &context, &pinned_env, &*sink))
            }
            (Source::TokenFile(path), _) => Box::new(move || {
                Ok(Issued {
                    fields: read_token(&path)?,
                    expires: None,
                })
            }),
            _ => Box::new(|| Ok(Issued::default())),
        };
        Self::issued_by(context, issuer, Arc::clone(runner.scratch()))
    }

    fn issued_by(context: Context, issuer: Issuer, scratch: Arc<Scratch>) -> Self {
        Self {
            context,
            issuer,
            scratch,
            state: Mutex::default(),
        }
    }

    /// The same `Arc` for as long as the credentials are the same.
    pub fn current(&self) -> Result<Arc<Handover>> {
        self.current_at(Timestamp::now())
    }

    fn current_at(&self, now: Timestamp) -> Result<Arc<Handover>> {
        let mut state = locked(&self.state);
        match &state.current {
            Some(current) if current.renew_at.is_none_or(|at| now < at) => {
                Ok(Arc::clone(&current.kubeconfig))
            }
            _ => self.issue(&mut state),
        }
    }

    /// Whether `current` would have to log in first.
    pub fn is_due(&self) -> bool {
        locked(&self.state)
            .current
            .as_ref()
            .is_none_or(|now| now.renew_at.is_some_and(|at| at <= Timestamp::now()))
    }

    pub fn accepted(&self) {
        if let Ok(mut state) = self.state.try_lock() {
            state.renewed_unproved = None;
        }
    }

    /// The server answered 401 to `refused`. Says whether there are other credentials to try.
    pub fn renew(&self, refused: &Arc<Handover>) -> Result<bool> {
        let mut state = locked(&self.state);
        if state
            .current
            .as_ref()
            .is_some_and(|current| !Arc::ptr_eq(&current.kubeconfig, refused))
        {
            return Ok(true);
        }
        if state
            .renewed_unproved
            .is_some_and(|at| at.elapsed() < PAUSE)
        {
            return Ok(false);
        }
        let renewed = self.issue(&mut state)?;
        state.renewed_unproved = Some(Instant::now());
        Ok(!Arc::ptr_eq(&renewed, refused))
    }

    fn issue(&self, state: &mut State) -> Result<Arc<Handover>> {
        if let Some((_, error)) = state
            .failure
            .as_ref()
            .filter(|(at, _)| at.elapsed() < PAUSE)
        {
            return Err(error.clone());
        }
        let issued = (self.issuer)()
            .inspect_err(|error| state.failure = Some((Instant::now(), error.clone())))?;
        let bytes = self.context.kubeconfig_with(issued.fields);
        let digest = Digest::of(&bytes);
        let kubeconfig = match state
            .current
            .as_ref()
            .filter(|current| current.digest == digest)
        {
            Some(same) => Arc::clone(&same.kubeconfig),
            None => Arc::new(Handover::new(Role::Kubeconfig, &bytes, || {
                Ok(Arc::clone(&self.scratch))
            })?),
        };
        let renew_at = issued
            .expires
            .map(|expires| renewal_time(Timestamp::now(), expires));
        state.current = Some(Current {
            kubeconfig: Arc::clone(&kubeconfig),
            digest,
            renew_at,
        });
        Ok(kubeconfig)
    }
}

/// A little early, so that a child does not start with credentials that expire under it,
/// but not at once, whatever the helper's clock says.
fn renewal_time(now: Timestamp, expires: Timestamp) -> Timestamp {
    let lifetime = expires.duration_since(now);
    let margin = (lifetime / 5).min(SignedDuration::from_secs(30));
    now.checked_add((lifetime - margin).max(SignedDuration::from_secs(1)))
        .unwrap_or(expires)
}

#[cfg(test)]
mod tests {
    use std::{
        path::Path,
        sync::atomic::{AtomicU32, Ordering::Relaxed},
    };

    use super::*;
    use crate::kubeconfig::context::{Fields, tests::context};
    use crate::model::Code;

    fn counted(issue: fn(u32) -> Result<Issued>) -> (Credentials, Arc<AtomicU32>) {
        let calls = Arc::new(AtomicU32::new(0));
        let counter = Arc::clone(&calls);
        let context = context(Path::new("/"), "server: 'https://a.test'", "").unwrap();
        let issuer = Box::new(move || issue(counter.fetch_add(1, Relaxed)));
        (
            Credentials::issued_by(context, issuer, Arc::new(Scratch::new().unwrap())),
            calls,
        )
    }

    fn hourly(call: u32) -> Result<Issued> {
        let fields = Fields::from_iter([("token".to_owned(), call.to_string().into())]);
        Ok(Issued {
            fields,
            expires: Some(Timestamp::now() + SignedDuration::from_hours(1)),
        })
    }

    #[test]
    fn many_children_share_one_login_until_it_expires() {
        let (credentials, calls) = counted(hourly);
        std::thread::scope(|scope| {
            (0..8).for_each(|_| drop(scope.spawn(|| credentials.current().map(drop).unwrap())))
        });
        let first = credentials.current().unwrap();
        assert_eq!(calls.load(Relaxed), 1);
        let later = credentials
            .current_at(Timestamp::now() + SignedDuration::from_hours(1))
            .unwrap();
        assert!(calls.load(Relaxed) == 2 && !Arc::ptr_eq(&first, &later));
    }

    #[test]
    fn refusals_share_one_renewal_and_a_useless_one_is_not_repeated() {
        let (credentials, calls) = counted(hourly);
        let first = credentials.current().unwrap();
        assert_eq!(
            (credentials.renew(&first), credentials.renew(&first)),
            (Ok(true), Ok(true))
        );
        let second = credentials.current().unwrap();
        assert_eq!(
            (credentials.renew(&second), calls.load(Relaxed)),
            (Ok(false), 2)
        );
        credentials.accepted();
        assert_eq!(
            (credentials.renew(&second), calls.load(Relaxed)),
            (Ok(true), 3)
        );
    }

    #[test]
    fn the_same_credentials_are_not_tried_twice_and_a_failure_is_shared() {
        let (fixed, _) = counted(|_| Ok(Issued::default()));
        assert_eq!(fixed.renew(&fixed.current().unwrap()), Ok(false));
        let (failing, calls) = counted(|_| Err(Error::refused(Code::HelperFailed, "no")));
        assert!(failing.current().is_err() && failing.current().is_err());
        assert_eq!(calls.load(Relaxed), 1);
    }

    #[test]
    fn renewal_comes_a_little_before_expiry() {
        let at = |second| Timestamp::from_second(second).unwrap();
        assert_eq!(
            [900, 10, -60].map(|expires| renewal_time(at(0), at(expires))),
            [at(870), at(8), at(1)]
        );
    }
}
