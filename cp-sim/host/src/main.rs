//! `cpsim-cp DEFINITION.json [--lifeline]`: the control program of one system.
//!
//! CP's state has one thread, which waits neither for a guest nor for a guest's disk. So no guest
//! can hold up another.

mod arena;
mod backing;
mod direct;
mod disk;
mod intercepts;
mod live;
mod paging_file;
mod qemu_options;
mod saved_systems;

fn main() -> std::process::ExitCode {
    cp_server::main::<live::Live>("cpsim-cp")
}
