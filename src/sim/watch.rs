//! The means by which a test watches and disturbs requests of one kind: a log, and a hook that may return a fault.

use std::collections::VecDeque;

use parking_lot::Mutex;

use super::system::System;

const LOG_LENGTH: usize = 4096;

type Hook<Request, Fault> = Box<dyn FnMut(&System, &Request) -> Option<Fault> + Send>;

pub struct Watch<Request, Fault> {
    log: Mutex<VecDeque<Request>>,
    hook: Mutex<Option<Hook<Request, Fault>>>,
}

impl<Request, Fault> Default for Watch<Request, Fault> {
    fn default() -> Self {
        Self { log: Mutex::default(), hook: Mutex::default() }
    }
}

impl<Request: Clone, Fault> Watch<Request, Fault> {
    /// Oldest first.
    pub fn latest(&self) -> Vec<Request> {
        self.log.lock().iter().cloned().collect()
    }

    pub fn set_hook(&self, hook: Hook<Request, Fault>) {
        *self.hook.lock() = Some(hook);
    }

    /// Logs a request and asks the hook about it.
    pub fn announce(&self, system: &System, request: &Request) -> Option<Fault> {
        let mut log = self.log.lock();
        if log.len() == LOG_LENGTH {
            log.pop_front();
        }
        log.push_back(request.clone());
        drop(log);
        self.hook.lock().as_mut()?(system, request)
    }
}
