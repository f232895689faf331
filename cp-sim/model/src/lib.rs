//! CP with modelled guests, in virtual time: as a process, or inside the lab's web page.
//!
//! docs/model.md describes the mechanisms, and gives the source of every constant.

mod agenda;
mod backing;
pub mod browser;
mod clients;
#[cfg(unix)]
mod clock;
mod contents;
mod costs;
mod dispatcher;
mod engine;
mod linux;
#[cfg(unix)]
mod pace;
mod page_set;

pub use engine::Model;
