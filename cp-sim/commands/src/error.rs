//! HCP messages. A message's number is the command's return code.

use crate::MAX_COMMAND_CHARS;
use crate::units::{megabytes, megabytes_up, size};
use cp_control::{HeldLink, LinkKind, Refusal};
use std::fmt;

pub type Result<T> = std::result::Result<T, Error>;
/// What a command answers.
pub type Lines = Result<Vec<String>>;

#[derive(Debug)]
pub enum Error {
    UnknownCommand(String),
    InvalidOption(String),
    TooLong,
    BadUserid,
    BadDevice,
    BadOperand,
    NoDevice(u16),
    NoSystem(String),
    /// Of a device that the command would have added.
    NotAdded(u16, Refusal),
    /// The user id and the device number of a minidisk.
    NotLinked(String, u16, Refusal),
    /// The new device, and the link that keeps it from being written.
    ForcedReadOnly(u16, HeldLink),
    CpuExists(u32),
    NoCpu(u32),
    TooManyCpus(u32),
    ExceedsMaximum,
    /// Something that z/VM can do, or can at another level.
    NotHere(&'static str),
    /// CP refused something that concerns this user.
    Refused(String, Refusal),
    /// An address beyond the user's storage, whose size is given in pages.
    BeyondStorage(String, u64),
}

impl Error {
    pub fn return_code(&self) -> u32 {
        self.parts().1
    }

    /// Module, number, severity and text.
    fn parts(&self) -> (&'static str, u32, char, String) {
        let (module, number, text) = match self {
            Self::UnknownCommand(verb) => ("CMD", 1, format!("Unknown CP command: {verb}")),
            Self::InvalidOption(word) => ("CQV", 3, format!("Invalid option - {word}")),
            Self::TooLong => (
                "CMD",
                2,
                format!("Invalid operand - command exceeds {MAX_COMMAND_CHARS} characters"),
            ),
            Self::BadUserid => ("CFC", 20, "Userid missing or invalid".into()),
            Self::BadDevice => (
                "CFC",
                22,
                "A virtual device number was not supplied or it was invalid".into(),
            ),
            Self::BadOperand => ("CFC", 26, "Operand missing or invalid".into()),
            Self::NoDevice(device) => ("QVD", 40, format!("Device {device:04X} does not exist")),
            Self::NoSystem(name) => ("CLS", 44, format!("System {name} does not exist")),
            Self::NotAdded(device, Refusal::DeviceExists) => (
                "DFN",
                92,
                format!("DASD {device:04X} not defined; device {device:04X} already defined"),
            ),
            Self::NotAdded(device, refusal) => refused(&format!("{device:04X}"), refusal),
            Self::NotLinked(owner, device, refusal) => not_linked(owner, *device, refusal),
            Self::ForcedReadOnly(device, other) => (
                "LNM",
                if other.kind == LinkKind::Read {
                    101
                } else {
                    102
                },
                format!("DASD {device:04X} forced R/O; {}", held_by(other)),
            ),
            Self::CpuExists(address) => ("CPU", 92, format!("CPU {address:02X} already defined")),
            Self::NoCpu(address) => (
                "CPU",
                1456,
                format!("Virtual CPU {address:02X} is not defined"),
            ),
            Self::TooManyCpus(most) => (
                "CPU",
                1462,
                format!("An attempt was made to define more CPUs than the maximum of {most}"),
            ),
            Self::ExceedsMaximum => (
                "DST",
                94,
                "Storage size requested exceeds maximum allowed".into(),
            ),
            Self::NotHere(what) => ("SIM", 9004, (*what).into()),
            Self::BeyondStorage(userid, pages) => (
                "SIM",
                160,
                format!(
                    "Address exceeds the {} of storage of {userid}",
                    size(*pages)
                ),
            ),
            Self::Refused(userid, refusal) => refused(userid, refusal),
        };
        let severity = if number == 57 { 'I' } else { 'E' };
        (module, number, severity, text)
    }
}

fn held_by(link: &HeldLink) -> String {
    let access = match link.kind {
        LinkKind::Read => "R/O",
        LinkKind::Write => "R/W",
        LinkKind::Stable => "stable access",
        LinkKind::Exclusive => "exclusive access",
    };
    format!("{access} by {}", link.userid)
}

fn not_linked(owner: &str, device: u16, refusal: &Refusal) -> (&'static str, u32, String) {
    let (number, cause) = match refusal {
        Refusal::NotLinked(other) if other.kind == LinkKind::Read => (104, held_by(other)),
        Refusal::NotLinked(other) => (105, held_by(other)),
        Refusal::NoSuchDevice => (107, "not in CP directory".into()),
        Refusal::DeviceExists => (110, "your device number is already defined".into()),
        Refusal::LinkNotAllowed => (114, "mode or password incorrect".into()),
        other => return refused(owner, other),
    };
    (
        "LNM",
        number,
        format!("{owner} {device:04X} not linked; {cause}"),
    )
}

/// Module `SIM` marks the messages that z/VM does not have.
fn refused(userid: &str, refusal: &Refusal) -> (&'static str, u32, String) {
    match refusal {
        Refusal::NoSuchDevice => ("QVD", 40, format!("Device does not exist for {userid}")),
        Refusal::DeviceExists
        | Refusal::LinkNotAllowed
        | Refusal::NotLinked(_)
        | Refusal::ForcedReadOnly(_) => unreachable!("only DEFINE and LINK meet {refusal:?}"),
        Refusal::NoBalloon => ("QVD", 40, format!("{userid} has no virtio balloon")),
        Refusal::NotLoggedOn => ("CQU", 45, format!("{userid} not logged on")),
        Refusal::NotInDirectory => ("LNM", 53, format!("{userid} not in CP directory")),
        Refusal::AlreadyLoggedOn => ("LGA", 54, format!("{userid} already logged on")),
        Refusal::NotReceiving => ("MFS", 57, format!("{userid} not receiving; SMSG off")),
        Refusal::TooManyMessages => (
            "MFS",
            57,
            format!("{userid} not receiving; message limit exceeded"),
        ),
        Refusal::NotAGuest => (
            "SIM",
            9001,
            format!("{userid} has no virtual machine; name a guest"),
        ),
        Refusal::OutOfRange { min, max } => (
            "SIM",
            9002,
            format!(
                "Size must be from {} to {}",
                megabytes_up(*min),
                megabytes(*max)
            ),
        ),
        Refusal::Failed(cause) => ("SIM", 9003, format!("Failed for {userid}: {cause}")),
    }
}

impl fmt::Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (module, number, severity, text) = self.parts();
        write!(out, "HCP{module}{number:03}{severity} {text}")
    }
}
