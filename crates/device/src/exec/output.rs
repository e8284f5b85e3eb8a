//! What kernels have printed, and the program has not yet been shown.

use parking_lot::Mutex;

pub(crate) struct Output {
    print: fn(&[u8]),
    state: Mutex<State>,
}

struct State {
    text: Vec<u8>,
    capacity: u64,
    is_used: bool,
}

impl Output {
    pub fn new(print: fn(&[u8]), capacity: u64) -> Output {
        Output { print, state: Mutex::new(State { text: Vec::new(), capacity, is_used: false }) }
    }

    /// A GPU overwrites the oldest text when its buffer is full. This shows it early instead.
    pub fn append(&self, text: &[u8]) {
        let mut state = self.state.lock();
        state.is_used = true;
        state.text.extend(text);
        if state.text.len() as u64 > state.capacity {
            (self.print)(&std::mem::take(&mut state.text));
        }
    }

    pub fn flush(&self) {
        let text = &mut self.state.lock().text;
        if !text.is_empty() {
            (self.print)(&std::mem::take(text));
        }
    }

    /// Sets the size of the buffer, unless a kernel has used it already.
    pub fn resize(&self, capacity: u64) -> bool {
        let mut state = self.state.lock();
        if !state.is_used {
            state.capacity = capacity;
        }
        !state.is_used
    }
}
