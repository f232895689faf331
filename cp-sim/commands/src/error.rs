//! HCP messages. A message's number is the command's return code.

use crate::MAX_COMMAND_CHARS;
use crate::units::{megabytes, megabytes_up, size};
use cp_control::Refusal;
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

/// Module `SIM` marks the messages that z/VM does not have.
fn refused(userid: &str, refusal: &Refusal) -> (&'static str, u32, String) {
    match refusal {
        Refusal::NoSuchDevice => ("QVD", 40, format!("Device does not exist for {userid}")),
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
