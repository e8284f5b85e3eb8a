//! The order among the work of one family. Nothing here blocks, or knows what the work is.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct TaskId(u64);

/// A task is a step, all the tasks that it starts, and then each of its tail launches likewise.
///
/// A tail launch takes over its parent's task, so a chain of them needs no more memory than one.
struct Task<S> {
    parent: Option<TaskId>,
    /// The steps to come. The current one's tail launches go before the others.
    steps: VecDeque<S>,
    /// How many of `steps` are the current one's tail launches.
    own_tails: usize,
    /// What the next step waits for: earlier tasks at first, then the last step and its children.
    awaited: usize,
    followers: SmallVec<[TaskId; 1]>,
}

/// The tasks that are not complete.
pub(super) struct Tasks<S> {
    tasks: FxHashMap<TaskId, Task<S>>,
    last_id: u64,
    unstarted_steps: usize,
    /// The steps whose turn has come, oldest first.
    pub ready: VecDeque<(TaskId, S)>,
}

impl<S> Default for Tasks<S> {
    fn default() -> Self {
        Tasks {
            tasks: FxHashMap::default(),
            last_id: 0,
            unstarted_steps: 0,
            ready: VecDeque::new(),
        }
    }
}

impl<S> Tasks<S> {
    pub fn is_empty(&self) -> bool {
        self.tasks.is_empty()
    }

    /// A measure of the memory in use.
    pub fn size(&self) -> usize {
        self.tasks.len() + self.unstarted_steps
    }

    /// The tail launches that wait for a task's current step.
    pub fn tails_of(&self, task: TaskId) -> usize {
        self.tasks[&task].steps.len()
    }

    /// Adds a task that starts when those `after` are complete. With no step it only joins them.
    pub fn add(
        &mut self,
        parent: Option<TaskId>,
        after: impl IntoIterator<Item = TaskId>,
        step: impl FnOnce(TaskId) -> Option<S>,
    ) -> TaskId {
        self.last_id += 1;
        let (id, mut awaited) = (TaskId(self.last_id), 1);
        for earlier in after {
            if let Some(earlier) = self.tasks.get_mut(&earlier) {
                earlier.followers.push(id);
                awaited += 1;
            }
        }
        if let Some(parent) = parent {
            self.task(parent).awaited += 1;
        }
        let steps: VecDeque<S> = step(id).into_iter().collect();
        self.unstarted_steps += steps.len();
        self.tasks
            .insert(id, Task { parent, steps, own_tails: 0, awaited, followers: SmallVec::new() });
        self.release(id);
        id
    }

    /// Adds a tail launch of a task's current step.
    pub fn add_tail(&mut self, task: TaskId, step: S) {
        self.unstarted_steps += 1;
        let task = self.task(task);
        task.steps.insert(task.own_tails, step);
        task.own_tails += 1;
    }

    /// Notes the end of one thing that a task waits for, such as its current step.
    pub fn release(&mut self, task: TaskId) {
        let mut released: SmallVec<[TaskId; 4]> = smallvec::smallvec![task];
        while let Some(id) = released.pop() {
            let task = self.task(id);
            task.awaited -= 1;
            if task.awaited > 0 {
                continue;
            }
            if let Some(step) = task.steps.pop_front() {
                (task.awaited, task.own_tails) = (1, 0);
                self.unstarted_steps -= 1;
                self.ready.push_back((id, step));
            } else if let Some(Task { parent, followers, .. }) = self.tasks.remove(&id) {
                released.extend(parent.into_iter().chain(followers));
            }
        }
    }

    fn task(&mut self, id: TaskId) -> &mut Task<S> {
        self.tasks.get_mut(&id).expect("a task outlasts its step, its children and its forerunners")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Checks that exactly `step` is ready, and takes it.
    #[track_caller]
    fn start(tasks: &mut Tasks<&'static str>, step: &str) -> TaskId {
        assert_eq!(tasks.ready.iter().map(|&(_, step)| step).collect::<Vec<_>>(), [step]);
        tasks.ready.pop_front().unwrap().0
    }

    #[test]
    fn a_stream_waits_for_the_descendants_of_its_earlier_work() {
        let mut tasks = Tasks::default();
        let first = tasks.add(None, [], |_| Some("first"));
        tasks.add(None, [first], |_| Some("second"));
        start(&mut tasks, "first");
        tasks.add(Some(first), [], |_| Some("child"));
        tasks.release(first);
        for step in ["child", "second"] {
            let task = start(&mut tasks, step);
            tasks.release(task);
        }
        assert!(tasks.is_empty());
    }

    #[test]
    fn the_tails_of_a_tail_go_before_its_siblings() {
        let mut tasks = Tasks::default();
        let task = tasks.add(None, [], |_| Some("parent"));
        for (step, tails) in [
            ("parent", &["a", "b"][..]),
            ("a", &["a1", "a2"]),
            ("a1", &[]),
            ("a2", &[]),
            ("b", &[]),
        ] {
            start(&mut tasks, step);
            tails.iter().for_each(|tail| tasks.add_tail(task, tail));
            tasks.release(task);
        }
        assert_eq!(tasks.size(), 0);
    }
}
