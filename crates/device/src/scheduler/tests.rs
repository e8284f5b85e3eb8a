use std::sync::{Barrier, mpsc};

use super::*;

struct Call<F>(u64, F);

impl<F: Fn() -> Progress + Send + Sync> Job for Call<F> {
    fn width(&self) -> u64 {
        self.0
    }

    fn work(&self, _: &mut Worker) -> Progress {
        self.1()
    }
}

const DONE: Progress = Progress::Finished(Ok(()));

/// One context, whose jobs spell out the order that they ran in.
struct Bench {
    scheduler: Scheduler,
    health: Arc<Health>,
    trace: Arc<Mutex<String>>,
}

impl Bench {
    fn new(workers: usize) -> Bench {
        let scheduler = Scheduler::new(workers.try_into().unwrap(), |_| ()).unwrap();
        Bench { scheduler, health: Arc::default(), trace: Arc::default() }
    }

    fn lane(&self, ordering: Ordering) -> Lane {
        Lane {
            id: Id::fresh(),
            context: Id(0),
            branch: None,
            health: self.health.clone(),
            ordering,
            priority: 0,
        }
    }

    fn job(
        &self,
        lane: &Lane,
        width: u64,
        work: impl Fn() -> Progress + Send + Sync + 'static,
    ) -> Arc<Fence> {
        self.scheduler.submit(lane, Action::Job(Arc::new(Call(width, work))), Fences::new())
    }

    fn append(&self, lane: &Lane, letter: char) -> Arc<Fence> {
        let trace = self.trace.clone();
        self.job(lane, 1, move || {
            trace.lock().push(letter);
            DONE
        })
    }

    /// Holds a stream until the result is dropped.
    fn hold(&self, lane: &Lane) -> mpsc::Sender<()> {
        let (gate, opened) = mpsc::channel();
        let wait = Box::new(move || _ = opened.recv());
        self.scheduler.submit(lane, Action::Host(wait), Fences::new());
        gate
    }

    fn finish(&self) -> String {
        self.scheduler.wait(&self.scheduler.tails_of_context(&self.health));
        self.trace.lock().clone()
    }
}

#[test]
fn the_legacy_stream_orders_blocking_streams_and_no_others() {
    let bench = Bench::new(2);
    let [first, legacy, second, free] =
        [Ordering::Blocking, Ordering::Legacy, Ordering::Blocking, Ordering::NonBlocking]
            .map(|ordering| bench.lane(ordering));
    let gate = bench.hold(&first);
    bench.append(&first, 'b');
    bench.append(&legacy, 'c');
    bench.append(&second, 'd');
    bench.scheduler.wait(&[bench.append(&free, 'a')]);
    drop(gate);
    assert_eq!(bench.finish(), "abcd");
}

#[test]
fn the_more_urgent_of_two_ready_streams_runs_first() {
    let bench = Bench::new(1);
    let legacy = bench.lane(Ordering::Legacy);
    let gate = bench.hold(&legacy);
    bench.append(&bench.lane(Ordering::Blocking), 'b');
    bench.append(&Lane { priority: -1, ..bench.lane(Ordering::Blocking) }, 'a');
    drop(gate);
    assert_eq!(bench.finish(), "ab");
}

#[test]
fn one_job_gets_every_worker() {
    let bench = Bench::new(3);
    let all_here = Barrier::new(3);
    let lane = bench.lane(Ordering::Legacy);
    bench.job(
        &lane,
        100,
        move || if all_here.wait().is_leader() { DONE } else { Progress::Drained },
    );
    bench.append(&lane, 'a');
    assert_eq!(bench.finish(), "a");
}

#[test]
fn a_polling_job_lets_a_less_urgent_stream_use_the_only_worker() {
    let bench = Bench::new(1);
    let trace = bench.trace.clone();
    let poller = Lane { priority: -5, ..bench.lane(Ordering::NonBlocking) };
    bench.job(&poller, 1, move || if trace.lock().is_empty() { Progress::Polling } else { DONE });
    bench.append(&poller, 'b');
    bench.append(&bench.lane(Ordering::NonBlocking), 'a');
    assert_eq!(bench.finish(), "ab");
}

#[test]
fn a_panic_is_an_internal_fault_that_skips_the_rest_of_the_context() {
    let bench = Bench::new(2);
    let lane = bench.lane(Ordering::NonBlocking);
    bench.job(&bench.lane(Ordering::NonBlocking), 1, || Progress::Polling);
    bench.job(&lane, 1, || panic!("on purpose"));
    bench.append(&lane, 'x');
    assert_eq!(bench.finish(), "");
    let Err(Error::Fault(fault)) = bench.health.check() else { panic!("no fault was kept") };
    assert!(matches!(fault.kind, FaultKind::Internal) && fault.message.contains("on purpose"));
}

#[test]
fn a_fault_cancels_the_other_streams_jobs_before_its_own_ends() {
    /// Polls for ever, or faults. Its letters mark its cancellation and its end.
    struct Witness(Arc<Mutex<String>>, bool);

    impl Job for Witness {
        fn work(&self, _: &mut Worker) -> Progress {
            assert!(!self.1, "on purpose");
            Progress::Polling
        }

        fn cancel(&self) {
            self.0.lock().push('c');
        }
    }

    impl Drop for Witness {
        fn drop(&mut self) {
            self.0.lock().push('e');
        }
    }

    let bench = Bench::new(1);
    let lanes = [(); 2].map(|()| bench.lane(Ordering::NonBlocking));
    let gate = bench.hold(&lanes[1]);
    for (lane, faults) in lanes.iter().zip([false, true]) {
        let job = Arc::new(Witness(bench.trace.clone(), faults));
        bench.scheduler.submit(lane, Action::Job(job), Fences::new());
    }
    drop(gate);
    assert_eq!(bench.finish(), "ccee");
}

#[test]
fn the_caller_takes_its_turn_in_stream_order() {
    let bench = Bench::new(2);
    let lane = bench.lane(Ordering::Legacy);
    for _ in 0..2 * MAX_QUEUED_TASKS {
        bench.append(&lane, 'a');
    }
    bench.scheduler.run_in_turn(&lane, |_| bench.trace.lock().push('b'));
    assert_eq!(bench.finish(), "a".repeat(2 * MAX_QUEUED_TASKS) + "b");
}

#[test]
fn exit_cancels_work_that_never_ends() {
    let bench = Bench::new(1);
    let endless = bench.job(&bench.lane(Ordering::Legacy), 1, || Progress::Polling);
    assert!(!bench.scheduler.wind_down(Duration::ZERO, || false));
    bench.scheduler.wait(&[endless]);
}
