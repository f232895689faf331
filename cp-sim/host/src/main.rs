//! `cpsim-cp DEFINITION.json [--lifeline]`: the control program of one system.
//!
//! CP is one thread, and never waits for a guest, so no guest can hold up another.

mod arena;
mod backing;
mod direct;
mod intercepts;
mod live;
mod minidisk;
mod paging_file;
mod saved_systems;

fn main() -> std::process::ExitCode {
    cp_nucleus::main::<live::Live>("cpsim-cp")
}
