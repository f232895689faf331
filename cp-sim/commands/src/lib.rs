//! CP commands, the same from the control socket and from a guest's DIAG 8.

mod balloon;
mod call;
mod cap;
mod define;
mod devices;
mod error;
mod extensions;
mod indicate;
mod ksm;
mod mdc;
mod memassist;
mod operands;
mod paging;
mod processors;
mod query;
mod storage;
mod table;
mod units;
mod users;

use call::Call;
use cp_control::{Response, System};
use error::{Error, Lines};
use operands::Operands;

/// DIAG 8's limit, applied to every issuer.
const MAX_COMMAND_CHARS: usize = 240;

/// The user on whose behalf commands run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Issuer {
    pub userid: String,
    pub classes: String,
    /// A privileged user has given the command for this one, with FOR.
    is_vouched: bool,
}

impl Issuer {
    pub fn new(userid: &str, classes: &str) -> Self {
        Self {
            userid: userid.into(),
            classes: classes.into(),
            is_vouched: false,
        }
    }
}

/// Runs the commands in `text`, one a line, up to the first that fails.
pub fn execute(system: &mut dyn System, issuer: &Issuer, text: &str) -> Response {
    let mut response = Response::default();
    for line in text.lines() {
        match execute_line(system, issuer, line) {
            Ok(lines) => response.lines.extend(lines),
            Err(error) => {
                response.rc = error.return_code();
                response.lines.push(error.to_string());
                break;
            }
        }
    }
    response
}

fn execute_line(system: &mut dyn System, issuer: &Issuer, line: &str) -> Lines {
    if line.chars().nth(MAX_COMMAND_CHARS).is_some() {
        return Err(Error::TooLong);
    }
    let as_given: String = line.chars().map(printable).collect();
    let line = as_given.to_ascii_uppercase();
    let mut operands = Operands::new(&line);
    operands.accept("CP|#CP");
    if operands.peek().is_none_or(|word| word.starts_with('*')) {
        return Ok(Vec::new());
    }
    table::dispatch(&mut Call {
        system,
        issuer,
        operands,
        as_given: &as_given,
    })
}

/// Responses quote the command, so control characters must not survive to reach a terminal.
fn printable(character: char) -> char {
    if character.is_control() {
        ' '
    } else {
        character
    }
}
