//! Compiles several files at once, within Cargo's `--jobs` for the whole build.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{LazyLock, Mutex, mpsc};
use std::{env, panic, thread};

use jobserver::Client;

/// Cargo's jobserver. A build script counts as one job, and needs a token for each further one.
static SERVER: LazyLock<Option<Client>> = LazyLock::new(|| {
    // SAFETY: the descriptors that the environment names were opened by Cargo before this process began, and nothing in
    // it owns them. The client checks that they are pipes, and works on duplicates.
    let cargos = unsafe { Client::from_env_ext(true) }.client.ok();
    cargos.or_else(|| Client::new(job_limit() - 1).ok())
});

fn job_limit() -> usize {
    env::var("NUM_JOBS").ok().and_then(|jobs| jobs.parse().ok()).unwrap_or(1).max(1)
}

/// Maps `items` on this thread, and on one more for each token that comes while work is left.
pub(crate) fn map<I: Sync, T: Send>(items: &[I], work: impl Fn(&I) -> T + Sync) -> Vec<T> {
    let next = AtomicUsize::new(0);
    let worker = || {
        let indices = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
        indices.map_while(|index| Some((index, work(items.get(index)?)))).collect::<Vec<_>>()
    };
    let (sender, tokens) = mpsc::channel();
    let tokens = Mutex::new(tokens);
    let requests =
        SERVER.clone().and_then(|server| server.into_helper_thread(move |token| _ = sender.send(token)).ok());
    let with_token = || {
        let token = tokens.lock().ok()?.recv().ok()?.ok()?;
        let results = worker();
        drop(token);
        Some(results)
    };

    let mut results = thread::scope(|scope| {
        let mut others = Vec::new();
        for requests in (1..job_limit().min(items.len())).filter_map(|_| requests.as_ref()) {
            requests.request_token();
            others.push(scope.spawn(with_token));
        }
        let mut results = worker();
        // This closes the channel, which ends the threads that still wait for a token.
        drop(requests);
        for other in others {
            results.extend(other.join().unwrap_or_else(|panic| panic::resume_unwind(panic)).unwrap_or_default());
        }
        results
    });
    results.sort_by_key(|(index, _)| *index);
    results.into_iter().map(|(_, result)| result).collect()
}
