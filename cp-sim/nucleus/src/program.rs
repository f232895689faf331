//! The command line that both engines' programs have.

use crate::{Cp, Engine, definition};
use std::path::Path;
use std::process::ExitCode;

pub fn main<E: Engine>(program: &str) -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let (path, lifeline) = match arguments.as_slice() {
        [path] => (path, false),
        [path, flag] if flag == "--lifeline" => (path, true),
        _ => {
            eprintln!("usage: {program} DEFINITION.json [--lifeline]");
            return ExitCode::from(2);
        }
    };
    let started = definition::load(Path::new(path), E::max_storage_pages())
        .and_then(|system| Cp::<E>::start(system, lifeline));
    let (status, outcome) = match started {
        Ok(mut cp) => {
            println!("ready");
            (1, cp.run())
        }
        Err(error) => (2, Err(error)),
    };
    outcome.map_or_else(
        |error| {
            eprintln!("{}", crate::cp::explain(&error));
            ExitCode::from(status)
        },
        |()| ExitCode::SUCCESS,
    )
}
