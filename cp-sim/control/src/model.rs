//! What the model engine adds to the definition and to the control socket.

use crate::ClientPlan;
use serde::Deserialize;

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ModelDefinition {
    pub machine: MachineType,
    pub processors: u32,
    #[serde(default)]
    pub linux: LinuxKind,
    /// So many guests, the last of the directory, receive what the servers send.
    #[serde(default)]
    pub clients: u32,
    /// The clock runs as fast as it can, but only while the first client and every service
    /// wait for a sample. Otherwise it follows the wall clock.
    pub lockstep: bool,
    /// What a guest serves if its clients' plan names no site.
    pub files: u32,
    pub file_bytes: u64,
}

/// The files that a group of Apache servers shares.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Site {
    /// Sites with the same number are on the same disk.
    pub number: u16,
    pub files: u32,
    pub file_bytes: u64,
}

/// Whose needs and habits the guests have.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum LinuxKind {
    #[default]
    Cpsim,
    Sles10,
}

/// Whose processor times apply.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum MachineType {
    Z9,
    Z990,
    Z16,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(tag = "action", rename_all = "snake_case", deny_unknown_fields)]
pub enum WorkloadRequest {
    /// Replace the clients of every guest.
    Start(ClientPlan),
    /// The same, with a plan for each group of guests, in the order of the directory.
    StartGroups {
        groups: Vec<ClientPlan>,
    },
    Stop,
    /// Each guest's tally since the last such request, in the order of the directory.
    Take,
    /// The pages in a guest's balloon.
    Balloon {
        userid: String,
    },
}
