//! Progress reports and cancellation.

use std::{
    fmt,
    ops::ControlFlow,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

use crate::{Error, Result};

/// What a running job tells its [`Monitor`].
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Event<'a> {
    /// Nothing new: a chance to cancel. Sent very often.
    Working,
    /// A further share of the job is done. The shares of one call add up to at most 1.
    Advanced(f64),
    /// A line of verbose output.
    Log(fmt::Arguments<'a>),
}

type Callback = dyn Fn(Event) -> ControlFlow<()> + Send + Sync;

/// A callback that follows a job and can stop it. The default does neither.
///
/// ```
/// use std::ops::ControlFlow;
/// use rkhsmetamod::{Event, Monitor};
///
/// let verbose = Monitor::new(|event| {
///     if let Event::Log(line) = event {
///         eprintln!("{line}");
///     }
///     ControlFlow::Continue(())
/// });
/// ```
#[derive(Clone, Default)]
pub struct Monitor {
    callback: Option<Arc<Callback>>,
    share: f64,
    /// Whether the callback has returned `Break` during this call. The caller's own monitor has no such memory.
    cancelled: Option<Arc<AtomicBool>>,
}

impl Monitor {
    /// Calls `callback` from the worker threads, so it should be quick. When it returns
    /// [`ControlFlow::Break`], even once, the job ends with [`Error::Cancelled`]. The monitor can then serve
    /// another job.
    pub fn new(callback: impl Fn(Event) -> ControlFlow<()> + Send + Sync + 'static) -> Self {
        Self { callback: Some(Arc::new(callback)), share: 1.0, cancelled: None }
    }

    /// The monitor of one call, which remembers a `Break`. Every later event fails too, so steps on other threads
    /// stop, and a step that recovers from errors cannot lose the cancellation.
    pub(crate) fn for_call(&self) -> Self {
        Self { cancelled: Some(Arc::default()), ..self.clone() }
    }

    /// The monitor of a step that makes up `share` of this job.
    pub(crate) fn part(&self, share: f64) -> Self {
        Self { share: self.share * share, ..self.clone() }
    }

    pub(crate) fn check(&self) -> Result<()> {
        self.send(Event::Working)
    }

    pub(crate) fn advance(&self, share: f64) -> Result<()> {
        self.send(Event::Advanced(self.share * share))
    }

    pub(crate) fn log(&self, line: fmt::Arguments) -> Result<()> {
        self.send(Event::Log(line))
    }

    fn send(&self, event: Event) -> Result<()> {
        let Some(callback) = &self.callback else { return Ok(()) };
        if self.cancelled.as_ref().is_some_and(|cancelled| cancelled.load(Relaxed)) {
            return Err(Error::Cancelled);
        }
        if callback(event).is_continue() {
            return Ok(());
        }
        if let Some(cancelled) = &self.cancelled {
            cancelled.store(true, Relaxed);
        }
        Err(Error::Cancelled)
    }
}

impl fmt::Debug for Monitor {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_struct("Monitor").finish_non_exhaustive()
    }
}
