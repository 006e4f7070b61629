//! Runs a job on a thread pool while the calling thread, without the GIL, listens for Ctrl-C.

use std::{
    collections::BTreeMap,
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
const MAX_THREADS: usize = 1024;
/// Progress is summed in units of this share.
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
    Done(std::thread::Result<Result<T>>),
}

impl Job<'_> {
    /// The work owns its data, so that Ctrl-C need not wait for it to notice.
    pub(super) fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce(Monitor) -> Result<T> + Send + 'static,
    ) -> PyResult<T> {
        let (shared, (sender, receiver)) = (Arc::new(Shared::default()), mpsc::channel());
        let (state, lines) = (shared.clone(), self.log.as_ref().map(|_| sender.clone()));
        let monitor = Monitor::new(move |event| {
            match (event, &lines) {
                (Event::Advanced(share), _) => drop(state.ticks.fetch_add((share / TICK) as u64, Relaxed)),
                (Event::Log(line), Some(lines)) => drop(lines.send(Message::Log(line.to_string()))),
                _ => {}
            }
            if state.cancelled.load(Relaxed) { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        });
        self.pool()?.spawn(move || drop(sender.send(Message::Done(catch_unwind(AssertUnwindSafe(|| work(monitor)))))));
        self.wait(receiver, &shared).inspect_err(|_| shared.cancelled.store(true, Relaxed))
    }

    fn wait<T: Send>(&self, mut receiver: mpsc::Receiver<Message<T>>, shared: &Shared) -> PyResult<T> {
        let py = self.progress.py();
        loop {
            let receiver = &mut receiver;
            match (py.detach(move || receiver.recv_timeout(POLL)), &self.log) {
                (Ok(Message::Done(outcome)), _) => return Ok(outcome.unwrap_or_else(|panic| resume_unwind(panic))?),
                (Ok(Message::Log(line)), Some(log)) => log.call1((line,))?,
                _ => self.progress.call1((shared.ticks.load(Relaxed) as f64 * TICK,))?,
            };
            py.check_signals()?;
        }
    }

    /// Pools are kept by process, since a forked child has none of its parent's threads. The lock is
    /// only held with the GIL, so a fork cannot inherit it closed.
    fn pool(&self) -> PyResult<Arc<ThreadPool>> {
        static POOLS: Mutex<BTreeMap<(u32, usize), Arc<ThreadPool>>> = Mutex::new(BTreeMap::new());
        if let Some(count) = self.n_threads.filter(|count| !(1..=MAX_THREADS).contains(count)) {
            return Err(invalid!(
                "n_threads",
                "is {count}, but must be between 1 and {MAX_THREADS}, or None for all cores"
            )
            .into());
        }
        let key = (std::process::id(), self.n_threads.unwrap_or(0));
        let mut pools = POOLS.lock().expect("nothing panics under the lock");
        if let Some(pool) = pools.get(&key) {
            return Ok(pool.clone());
        }
        let pool = ThreadPoolBuilder::new()
            .num_threads(key.1)
            .build()
            .map_err(|error| PyRuntimeError::new_err(error.to_string()))?;
        Ok(pools.entry(key).or_insert(Arc::new(pool)).clone())
    }
}
