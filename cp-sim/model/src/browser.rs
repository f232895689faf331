//! The model as a WebAssembly module. An instance is one system.
//!
//! The page writes a line where `input` says, runs `call`, and reads the reply at `output`. The
//! first line is CP's definition, and each later one a request of the control protocol. Time passes
//! only while a request waits for a sample. The page runs VMRM too, and orders their requests.

use crate::dispatcher::run_slice;
use crate::engine::{Cp, Model};
use anyhow::{Error, Result, ensure};
use cp_control::{Reply, Request, UserDefinition};
use cp_core::{GuestId, Micros};
use cp_nucleus::{Engine, Exit, Process, Surroundings, check_definition};
use std::cell::{Cell, RefCell};

thread_local! {
    static SYSTEM: RefCell<Option<Cp>> = const { RefCell::new(None) };
    static LINE: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) };
    static TIME_OF_DAY_S: Cell<u32> = const { Cell::new(0) };
}

// SAFETY: for each of these, nothing else in the module exports that name.
#[cfg_attr(target_family = "wasm", unsafe(no_mangle))]
pub extern "C" fn input(length: usize) -> *mut u8 {
    LINE.with_borrow_mut(|line| {
        line.resize(length, 0);
        line.as_mut_ptr()
    })
}

/// Returns the length of the reply.
#[cfg_attr(target_family = "wasm", unsafe(no_mangle))]
pub extern "C" fn call(time_of_day_s: u32) -> usize {
    TIME_OF_DAY_S.set(time_of_day_s);
    LINE.with_borrow_mut(|line| {
        let reply = SYSTEM.with_borrow_mut(|system| answer(system, line));
        let reply = reply.unwrap_or_else(|error| Reply::Refused {
            error: Page.explain(&error),
        });
        *line = serde_json::to_vec(&reply).expect("a reply is plain data");
        line.len()
    })
}

#[cfg_attr(target_family = "wasm", unsafe(no_mangle))]
pub extern "C" fn output() -> *const u8 {
    LINE.with_borrow(|line| line.as_ptr())
}

fn answer(system: &mut Option<Cp>, line: &[u8]) -> Result<Reply> {
    let Some(cp) = system else {
        let definition = serde_json::from_slice(line)?;
        check_definition(&definition, Model::max_storage_pages())?;
        let engine = Model::with_storage(&definition)?;
        let cp = system.insert(Cp::start(definition, engine, Box::new(Page))?);
        run_until(cp, 0);
        return Ok(Reply::Done {});
    };
    ensure!(!cp.stopping, "CP has been shut down");
    let request = serde_json::from_slice(line)?;
    if let Request::Sample { at_s, .. } = request {
        run_until(cp, (at_s * 1e6).ceil() as Micros);
    }
    let reply = cp.reply_to(request);
    run_until(cp, 0);
    Ok(reply)
}

/// Takes the same steps as the process does in a measurement, so that both give the same result.
fn run_until(cp: &mut Cp, time: Micros) {
    loop {
        cp.run_directory_commands();
        cp.keep_history();
        run_slice(cp, time);
        if cp.now() >= time {
            return;
        }
    }
}

/// It keeps no logs. A service is the page's to run, which samples tell that it has logged on.
struct Page;

impl Surroundings for Page {
    fn start_service(&self, _: GuestId, _: &UserDefinition) -> Result<Box<dyn Process>> {
        Ok(Box::new(Page))
    }

    fn time_of_day_s(&self) -> u64 {
        TIME_OF_DAY_S.get().into()
    }

    fn log(&self, _: &str) {}

    fn log_for(&self, _: &UserDefinition, _: &[String]) {}

    fn explain(&self, error: &Error) -> String {
        format!("{error:#}")
    }
}

impl Process for Page {
    fn pid(&self) -> u32 {
        0
    }

    fn is_stopped(&self) -> bool {
        false
    }

    fn try_exit(&mut self) -> Option<Exit> {
        None
    }
}
