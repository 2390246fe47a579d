//! Runs futures on one thread in a fixed order. Time passes only when all of them are waiting.

use std::collections::{BTreeMap, VecDeque};
use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};
use std::time::Duration;

use futures_util::future::{BoxFuture, Either, select};
use parking_lot::Mutex;

#[derive(Default)]
struct Queues {
    elapsed: Duration,
    spawned: Vec<BoxFuture<'static, ()>>,
    woken: VecDeque<usize>,
    timers: BTreeMap<Duration, Vec<Waker>>,
}

#[derive(Clone, Default)]
pub struct Scheduler(Arc<Mutex<Queues>>);

impl Scheduler {
    pub fn elapsed(&self) -> Duration {
        self.0.lock().elapsed
    }

    pub fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        self.0.lock().spawned.push(Box::pin(task));
    }

    pub async fn sleep(&self, duration: Duration) {
        let until = self.elapsed() + duration;
        let waker = poll_fn(|context| Poll::Ready(context.waker().clone())).await;
        self.0.lock().timers.entry(until).or_default().push(waker);
        poll_fn(|_| if self.elapsed() >= until { Poll::Ready(()) } else { Poll::Pending }).await;
    }

    /// Returns `None`, and drops the future at its current await, if it takes longer than `limit`.
    pub async fn timeout<T>(&self, limit: Duration, future: impl Future<Output = T>) -> Option<T> {
        match select(pin!(future), pin!(self.sleep(limit))).await {
            Either::Left((output, _)) => Some(output),
            Either::Right(_) => None,
        }
    }

    fn skip_to_next_timer(&self) {
        let (at, wakers) = self.0.lock().timers.pop_first().expect("every task waits for another");
        self.0.lock().elapsed = at;
        wakers.into_iter().for_each(Waker::wake);
    }
}

struct TaskWaker(Scheduler, usize);

impl Wake for TaskWaker {
    fn wake(self: Arc<Self>) {
        self.0.0.lock().woken.push_back(self.1);
    }
}

#[derive(Default)]
pub struct Executor(Scheduler);

impl Executor {
    pub fn scheduler(&self) -> Scheduler {
        self.0.clone()
    }

    /// Runs until `main` is done, and drops whatever it leaves running.
    pub fn run(self, main: impl Future<Output = ()> + Send + 'static, limit: Duration) {
        let scheduler = self.0;
        scheduler.spawn(main);
        let mut tasks = Vec::new();
        while tasks.first().is_none_or(Option::is_some) {
            let spawned = std::mem::take(&mut scheduler.0.lock().spawned);
            for task in spawned {
                let waker = Waker::from(Arc::new(TaskWaker(scheduler.clone(), tasks.len())));
                waker.wake_by_ref();
                tasks.push(Some((task, waker)));
            }
            let woken = scheduler.0.lock().woken.pop_front();
            let Some(number) = woken else {
                scheduler.skip_to_next_timer();
                assert!(scheduler.elapsed() < limit, "the run never came to rest");
                continue;
            };
            if let Some((task, waker)) = &mut tasks[number]
                && task.as_mut().poll(&mut Context::from_waker(waker)).is_ready()
            {
                tasks[number] = None;
            }
        }
        *scheduler.0.lock() = Queues::default();
    }
}

/// A queue with any number of senders and one receiver.
pub struct Channel<T>(Mutex<(VecDeque<T>, Option<Waker>)>);

impl<T> Channel<T> {
    pub fn new() -> Arc<Self> {
        Arc::new(Self(Mutex::default()))
    }

    pub fn put(&self, item: T) {
        let (items, receiver) = &mut *self.0.lock();
        items.push_back(item);
        receiver.take().into_iter().for_each(Waker::wake);
    }

    pub async fn next(&self) -> T {
        poll_fn(|context| {
            let (items, receiver) = &mut *self.0.lock();
            *receiver = Some(context.waker().clone());
            items.pop_front().map_or(Poll::Pending, Poll::Ready)
        })
        .await
    }
}
