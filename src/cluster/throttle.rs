//! Giving way to a busy server: after a 429 every request waits, and fewer go at once until it has recovered.

use std::{
    sync::{Condvar, Mutex, PoisonError, atomic::Ordering::SeqCst},
    time::{Duration, Instant},
};

use super::Stop;
use crate::model::locked;

const USUAL_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);

#[derive(Default)]
pub(super) struct Throttle {
    state: Mutex<State>,
    freed: Condvar,
}

#[derive(Default)]
struct State {
    in_flight: usize,
    /// `None` until the server has been busy.
    width: Option<usize>,
    /// How many of the last burst that met a refusal were not refused.
    seated: usize,
    narrowings: u32,
    last_answer: Option<Instant>,
    /// Since the width last changed.
    answers: usize,
    quiet_until: Option<Instant>,
}

/// One request's place among those in flight.
pub(super) struct Place<'a>(&'a Throttle);

impl Throttle {
    pub fn enter(&self, stop: &Stop) -> Place<'_> {
        let is_full = |state: &mut State| {
            state.width.is_some_and(|width| state.in_flight >= width) && !stop.forced().load(SeqCst)
        };
        let mut state = self
            .freed
            .wait_while(locked(&self.state), is_full)
            .unwrap_or_else(PoisonError::into_inner);
        state.in_flight += 1;
        let quiet_until = state.quiet_until;
        drop(state);
        if let Some(pause) =
            quiet_until.and_then(|until| until.checked_duration_since(Instant::now()))
        {
            stop.sleep(pause).ok();
        }
        Place(self)
    }

    pub fn has_answered_since(&self, then: Instant) -> bool {
        locked(&self.state)
            .last_answer
            .is_some_and(|last| last > then)
    }

    /// How many requests the server is known to take at once, if it has ever been busy.
    pub fn width(&self) -> Option<usize> {
        locked(&self.state).width
    }
}

impl Place<'_> {
    pub fn answered(self) {
        let mut state = locked(&self.0.state);
        (state.answers, state.last_answer) = (state.answers + 1, Some(Instant::now()));
        // One place too many costs a pause, so the more often that has happened, the longer the next is put off.
        if let Some(width) = state
            .width
            .filter(|width| state.answers >= width << (2 * state.narrowings.min(4)))
        {
            (state.width, state.answers) = (Some(width + 1), 0);
        }
    }

    pub fn turned_away(self, retry_after: Option<Duration>) {
        let (mut state, now) = (locked(&self.0.state), Instant::now());
        if state.quiet_until.is_some_and(|until| until > now) {
            state.seated = state.seated.saturating_sub(1);
            state.width = state.width.map(|width| width.min(state.seated).max(1));
        } else if state.in_flight > 1 {
            // A lone request was not too many.
            (state.width, state.seated, state.answers) =
                (Some(state.in_flight / 2), state.in_flight - 1, 0);
            state.narrowings = state.narrowings.saturating_add(1);
        }
        state.quiet_until = Some(now + retry_after.unwrap_or(USUAL_PAUSE).min(LONGEST_PAUSE));
    }
}

impl Drop for Place<'_> {
    fn drop(&mut self) {
        locked(&self.0.state).in_flight -= 1;
        self.0.freed.notify_all();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_burst_of_refusals_leaves_the_width_that_the_server_took_and_answers_widen_it_again() {
        let (throttle, stop) = (Throttle::default(), Stop::default());
        throttle.enter(&stop).turned_away(Some(Duration::ZERO));
        let burst: Vec<Place<'_>> = (0..16).map(|_| throttle.enter(&stop)).collect();
        assert_eq!(throttle.width(), None);
        burst
            .into_iter()
            .take(12)
            .for_each(|place| place.turned_away(Some(LONGEST_PAUSE)));
        assert_eq!(throttle.width(), Some(4));

        // A signal ends the pause.
        stop.ask();
        (1..16).for_each(|_| throttle.enter(&stop).answered());
        assert_eq!(throttle.width(), Some(4));
        throttle.enter(&stop).answered();
        assert_eq!(throttle.width(), Some(5));
    }
}
