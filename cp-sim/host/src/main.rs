//! `cpsim-cp DEFINITION.json [--lifeline]`: the control program of one system.
//!
//! CP is one thread, and never waits for a guest, so no guest can hold up another.

mod arena;
mod backing;
mod control;
mod cp;
mod definition;
mod direct;
mod events;
mod intercepts;
mod logon;
mod minidisk;
mod monitor;
mod orders;
mod process;
mod shortage;
mod user;

use std::path::Path;
use std::process::ExitCode;

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let (path, lifeline) = match arguments.as_slice() {
        [path] => (path, false),
        [path, flag] if flag == "--lifeline" => (path, true),
        _ => {
            eprintln!("usage: cpsim-cp DEFINITION.json [--lifeline]");
            return ExitCode::from(2);
        }
    };
    let started =
        definition::load(Path::new(path)).and_then(|system| cp::Cp::start(system, lifeline));
    let (status, outcome) = match started {
        Ok(mut cp) => {
            println!("ready");
            (1, cp.run())
        }
        Err(error) => (2, Err(error)),
    };
    outcome.map_or_else(
        |error| {
            eprintln!("{error:#}");
            ExitCode::from(status)
        },
        |()| ExitCode::SUCCESS,
    )
}
