//! Pauses that grow, for all that gen tries again or waits for.

use std::time::{Duration, Instant};

use crate::base::diag::Result;

/// Each pause is twice as long as the one before, up to a limit.
pub(crate) struct Backoff {
    pause: Duration,
    longest: Duration,
    deadline: Instant,
}

impl Backoff {
    pub(crate) fn new(first: Duration, longest: Duration, deadline: Instant) -> Self {
        Self { pause: first, longest, deadline }
    }

    pub(crate) fn time_left(&self) -> Duration {
        self.deadline.saturating_duration_since(Instant::now())
    }

    /// Whether the next pause ends in time. `at_least` is what the server has asked for.
    pub(crate) fn can_wait(&self, at_least: Duration) -> bool {
        self.pause.max(at_least) <= self.time_left()
    }

    /// Sleeps for the next pause, but not past the deadline.
    pub(crate) fn wait(&mut self, at_least: Duration) {
        std::thread::sleep(self.pause.max(at_least).min(self.time_left()));
        self.pause = (self.pause * 2).min(self.longest);
    }

    /// Asks until there is a result, and once more at the deadline. `None` if there is still none.
    pub(crate) fn poll<T>(mut self, mut ask: impl FnMut() -> Result<Option<T>>) -> Result<Option<T>> {
        loop {
            let result = ask()?;
            if result.is_some() || self.time_left().is_zero() {
                return Ok(result);
            }
            self.wait(Duration::ZERO);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TICK: Duration = Duration::from_millis(1);

    #[test]
    fn polling_ends_with_the_first_result_or_at_the_deadline() {
        let mut answers = [None, None, Some(7), Some(8)].into_iter();
        let later = Instant::now() + Duration::from_secs(60);
        assert_eq!(Backoff::new(TICK, TICK, later).poll(|| Ok(answers.next().flatten())).unwrap(), Some(7));
        assert_eq!(Backoff::new(TICK, TICK, Instant::now()).poll(|| Ok(None::<u8>)).unwrap(), None);
    }

    #[test]
    fn a_server_that_asks_for_more_time_than_is_left_is_not_waited_for() {
        let backoff = Backoff::new(TICK, TICK, Instant::now() + Duration::from_secs(60));
        assert!(backoff.can_wait(Duration::ZERO) && !backoff.can_wait(Duration::from_secs(61)));
    }
}
