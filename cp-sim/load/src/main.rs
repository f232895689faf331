//! Apache's files, and every workload's clients. The first line of standard input is a `Job`.
//!
//! While clients run, each further line of input is answered with one line of JSON: every
//! server's `Tally` since the previous answer. The end of input ends the program, so it cannot
//! outlive the run that started it.

mod client;
mod files;
mod http;
mod stream;
mod tally;

use client::Group;
use files::FileSet;
use serde::Deserialize;
use std::error::Error;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

#[derive(Deserialize)]
#[serde(tag = "job", rename_all = "snake_case")]
enum Job {
    /// Write the files, and print their checksums.
    WriteFiles {
        directory: PathBuf,
        #[serde(flatten)]
        files: FileSet,
    },
    Request {
        groups: Vec<Group>,
    },
}

fn main() -> ExitCode {
    match run() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("cpsim-load: {error}");
            ExitCode::FAILURE
        }
    }
}

fn run() -> Result<(), Box<dyn Error>> {
    let mut input = io::stdin().lines();
    let job = input.next().ok_or("no job on standard input")??;
    match serde_json::from_str(&job)? {
        Job::WriteFiles { directory, files } => print_json(&files.write(&directory)?),
        Job::Request { groups } => {
            let servers = client::start(groups)?;
            input
                .map_while(Result::ok)
                .try_for_each(|_| print_json(&servers.iter().map(|s| s.take()).collect::<Vec<_>>()))
        }
    }
}

fn print_json(value: &impl serde::Serialize) -> Result<(), Box<dyn Error>> {
    Ok(writeln!(io::stdout(), "{}", serde_json::to_string(value)?)?)
}
