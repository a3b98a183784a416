//! The progress of a transfer: how many bytes have passed, and how long the rest will take.

use std::time::{Duration, Instant};

use indicatif::{DecimalBytes, HumanDuration};

#[derive(Default)]
pub struct Transfer {
    began: Option<Instant>,
    shown: Option<Instant>,
}

impl Transfer {
    /// A line, if `interval` has passed since the last. A transfer begins with nothing done.
    pub fn line(
        &mut self,
        doing: &str,
        done: u64,
        total: u64,
        interval: Duration,
    ) -> Option<String> {
        let now = Instant::now();
        if done == 0 {
            (self.began, self.shown) = (Some(now), Some(now));
            return (total > 0).then(|| format!("{doing}: {}", DecimalBytes(total)));
        }
        if now - self.shown? < interval {
            return None;
        }
        self.shown = Some(now);
        Some(describe(doing, done, total, now - self.began?))
    }
}

fn describe(doing: &str, done: u64, total: u64, taken: Duration) -> String {
    let seconds = taken.as_secs_f64() * total.saturating_sub(done) as f64 / done as f64;
    let left = Duration::try_from_secs_f64(seconds).unwrap_or_default();
    format!(
        "{doing}: {} of {}, about {} left",
        DecimalBytes(done),
        DecimalBytes(total),
        HumanDuration(left)
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_time_left_follows_from_the_rate_so_far() {
        assert_eq!(
            describe(
                "pushing",
                500_000_000,
                2_000_000_000,
                Duration::from_secs(60)
            ),
            "pushing: 500.00 MB of 2.00 GB, about 3 minutes left"
        );
    }
}
