//! The life of either engine's program, from its command line to its exit status.

use crate::control::Control;
use crate::events::{Events, Source};
use crate::unix::{Unix, explain};
use anyhow::{Context, Result};
use cp_control::Definition;
use cp_core::FramePool;
use cp_nucleus::{Cp, Engine, check_definition};
use rustix::process::{Resource, getrlimit, setrlimit};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM, SIGXFSZ};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::ExitCode;

/// An engine that runs as a process.
pub trait Program: Engine {
    fn create(definition: &Definition, events: &Events)
    -> Result<(Self, FramePool, Self::Backing)>;

    fn serve_until_stopped(cp: &mut Cp<Self>, control: &mut Control, events: &Events)
    -> Result<()>;
}

pub fn main<E: Program>(program: &str) -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let (path, lifeline) = match arguments.as_slice() {
        [path] => (path, false),
        [path, flag] if flag == "--lifeline" => (path, true),
        _ => {
            eprintln!("usage: {program} DEFINITION.json [--lifeline]");
            return ExitCode::from(2);
        }
    };
    let mut status = 2;
    let outcome = run::<E>(Path::new(path), lifeline, || {
        println!("ready");
        status = 1;
    });
    outcome.map_or_else(
        |error| {
            eprintln!("{}", explain(&error));
            ExitCode::from(status)
        },
        |()| ExitCode::SUCCESS,
    )
}

fn run<E: Program>(path: &Path, lifeline: bool, when_ready: impl FnOnce()) -> Result<()> {
    let definition = load(path, E::max_storage_pages())?;
    // Each guest takes about ten descriptors.
    let mut descriptors = getrlimit(Resource::Nofile);
    descriptors.current = descriptors.maximum;
    setrlimit(Resource::Nofile, descriptors)?;
    let events = Events::new()?;
    let _signals = watch_signals(&events)?;
    if lifeline {
        events
            .watch(std::io::stdin(), Source::Stop)
            .context("the lifeline is not a pipe")?;
    }
    let engine = E::create(&definition, &events)?;
    let mut control = Control::listen(&definition.control_socket, &events)?;
    let mut cp = Cp::<E>::start(definition, engine, Box::new(Unix(events.clone())))?;
    when_ready();
    let outcome = E::serve_until_stopped(&mut cp, &mut control, &events);
    cp.shut_down();
    outcome
}

fn load(path: &Path, max_storage_pages: u64) -> Result<Definition> {
    let read = || {
        let definition = serde_json::from_slice(&std::fs::read(path)?)?;
        check_definition(&definition, max_storage_pages).map(|()| definition)
    };
    read().with_context(|| format!("bad definition {}", path.display()))
}

fn watch_signals(events: &Events) -> Result<UnixStream> {
    let (signals, sender) = UnixStream::pair()?;
    for signal in [SIGTERM, SIGINT, SIGHUP] {
        signal_hook::low_level::pipe::register(signal, sender.try_clone()?)?;
    }
    // Caught, so that a write beyond the file size limit fails like one to a full disk.
    signal_hook::flag::register(SIGXFSZ, Default::default())?;
    events.watch(&signals, Source::Stop)?;
    Ok(signals)
}
