//! `cpsim-model DEFINITION.json [--lifeline]`: CP with modelled guests, in virtual time.
//!
//! docs/model.md describes the mechanisms, and gives the source of every constant.

mod agenda;
mod backing;
mod clients;
mod clock;
mod contents;
mod costs;
mod dispatcher;
mod engine;
mod linux;
mod pace;

fn main() -> std::process::ExitCode {
    cp_server::main::<engine::Model>("cpsim-model")
}
