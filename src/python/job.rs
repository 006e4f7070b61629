//! Runs a job on a thread pool while the calling thread, without the GIL, listens for Ctrl-C.

use std::{
    collections::{BTreeMap, VecDeque},
    ops::ControlFlow,
    panic::{AssertUnwindSafe, catch_unwind, resume_unwind},
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
        mpsc,
    },
    time::Duration,
};

use pyo3::{exceptions::PyRuntimeError, prelude::*};
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::{Event, Monitor, Result, error::invalid};

const POLL: Duration = Duration::from_millis(50);
pub(super) const MAX_THREADS: usize = 1024;
/// The most pools that wait for another call. A new one costs only the start of its threads.
const MAX_IDLE_POOLS: usize = 4;
/// Progress is counted in multiples of this share.
const TICK: f64 = 1e-12;

/// How Python wants a job run.
#[derive(FromPyObject)]
pub(super) struct Job<'py> {
    n_threads: Option<usize>,
    /// Takes each line of verbose output.
    log: Option<Bound<'py, PyAny>>,
    /// Takes the share that is done, at every poll.
    progress: Bound<'py, PyAny>,
}

#[derive(Default)]
struct Shared {
    cancelled: AtomicBool,
    ticks: AtomicU64,
}

enum Message<T> {
    Log(String),
    Done(Outcome<T>),
}

/// What the work returned, or its panic.
type Outcome<T> = std::thread::Result<Result<T>>;

impl Job<'_> {
    /// The work owns its data, so that Ctrl-C need not wait for it to notice.
    pub(super) fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce(Monitor) -> Result<T> + Send + 'static,
    ) -> PyResult<T> {
        let shared = Arc::new(Shared::default());
        let (sender, receiver) = mpsc::channel();
        let state = shared.clone();
        let lines = self.log.as_ref().map(|_| sender.clone());
        let monitor = Monitor::new(move |event| {
            match (event, &lines) {
                (Event::Advanced(share), _) => drop(state.ticks.fetch_add((share / TICK) as u64, Relaxed)),
                (Event::Log(line), Some(lines)) => drop(lines.send(Message::Log(line.to_string()))),
                _ => {}
            }
            if state.cancelled.load(Relaxed) { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        });
        let pool = Pool::take(self.n_threads)?;
        pool.threads.spawn(move || {
            let outcome = catch_unwind(AssertUnwindSafe(|| work(monitor)));
            // Nobody listens after Ctrl-C.
            let _ = sender.send(Message::Done(outcome));
        });
        // Abandoned work keeps its pool, whose threads end when the work does.
        let outcome = self.wait(receiver, &shared).inspect_err(|_| shared.cancelled.store(true, Relaxed))?;
        pool.release();
        Ok(outcome.unwrap_or_else(|panic| resume_unwind(panic))?)
    }

    fn wait<T: Send>(&self, mut receiver: mpsc::Receiver<Message<T>>, shared: &Shared) -> PyResult<Outcome<T>> {
        let py = self.progress.py();
        loop {
            let receiver = &mut receiver;
            match (py.detach(move || receiver.recv_timeout(POLL)), &self.log) {
                (Ok(Message::Done(outcome)), _) => return Ok(outcome),
                (Ok(Message::Log(line)), Some(log)) => log.call1((line,))?,
                _ => self.progress.call1((shared.ticks.load(Relaxed) as f64 * TICK,))?,
            };
            py.check_signals()?;
        }
    }
}

/// Threads that serve one call at a time, so that no call waits for another.
struct Pool {
    /// As asked for: `None` is all cores.
    n_threads: Option<usize>,
    threads: ThreadPool,
}

impl Pool {
    /// An idle pool of this size, or else a new one.
    fn take(n_threads: Option<usize>) -> PyResult<Self> {
        if let Some(count) = n_threads.filter(|count| !(1..=MAX_THREADS).contains(count)) {
            return Err(invalid!(
                "n_threads",
                "is {count}, but must be between 1 and {MAX_THREADS}, or None for all cores"
            )
            .into());
        }
        let reused = Self::with_idle(|idle| idle.remove(idle.iter().position(|pool| pool.n_threads == n_threads)?));
        if let Some(pool) = reused {
            return Ok(pool);
        }
        let threads = ThreadPoolBuilder::new()
            .num_threads(n_threads.unwrap_or(0))
            .build()
            .map_err(|error| PyRuntimeError::new_err(error.to_string()))?;
        Ok(Self { n_threads, threads })
    }

    /// Keeps the pool for a later call, in place of the one that has been idle longest if there are too many.
    fn release(self) {
        Self::with_idle(|idle| {
            idle.push_front(self);
            idle.truncate(MAX_IDLE_POOLS);
        });
    }

    /// Pools are kept by process: a forked child has none of its parent's threads, so it can neither use nor drop
    /// their pools. The lock is only held with the GIL, so a fork cannot inherit it closed.
    fn with_idle<T>(action: impl FnOnce(&mut VecDeque<Self>) -> T) -> T {
        static IDLE: Mutex<BTreeMap<u32, VecDeque<Pool>>> = Mutex::new(BTreeMap::new());
        let mut by_process = IDLE.lock().expect("nothing panics under the lock");
        action(by_process.entry(std::process::id()).or_default())
    }
}
