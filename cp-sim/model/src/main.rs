//! `cpsim-model DEFINITION.json [--lifeline]`: the model as a process.

fn main() -> std::process::ExitCode {
    cp_server::main::<cp_model::Model>("cpsim-model")
}
