//! The guest's end of CP. QEMU loads it at run time, so changing it never rebuilds QEMU.
//!
//! Storage accesses come from any thread and take no lock. Everything else comes with QEMU's big
//! lock held, so the mutexes here are never contended, except for those of KVM's window.

mod abi;
mod absent;
mod accounting;
mod balloon;
mod command;
mod console;
mod cpu;
mod dispatching;
mod ebcdic;
mod iucv;
mod kvm;
mod link;
mod machine;
mod pfault;
mod qemu;
mod release;
mod saved_system;
mod sharing;
mod standby;
mod storage;
mod vswitch;
mod window;
