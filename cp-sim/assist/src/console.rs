//! The console's log, which is limited in size and shows no password from the kernel's parameters.

use cp_control::{ConsoleDefinition, Password};
use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

/// A full log takes the place of the one before, with ".1" added to its name.
const FULL_BYTES: u64 = 4 << 20;

pub struct ConsoleLog {
    path: PathBuf,
    file: File,
    censor: Censor,
}

fn open(path: &Path) -> io::Result<File> {
    File::options().create(true).append(true).open(path)
}

impl ConsoleLog {
    pub fn open(definition: ConsoleDefinition) -> io::Result<Self> {
        Ok(Self {
            file: open(&definition.log)?,
            path: definition.log,
            censor: Censor::new(definition.passwords),
        })
    }

    pub fn write(&mut self, output: &[u8]) -> io::Result<()> {
        let shown = self.censor.pass(output);
        if self.file.metadata()?.len() >= FULL_BYTES {
            std::fs::rename(&self.path, self.path.with_added_extension("1"))?;
            self.file = open(&self.path)?;
        }
        self.file.write_all(&shown)
    }
}

/// It holds nothing back, since a prompt must show at once. So it goes by what came before, and
/// hides a password that is cut short too.
struct Censor {
    /// Each with how many of its bytes the output ends in.
    passwords: Vec<(Password, usize)>,
    recent: Vec<u8>,
    longest_context: usize,
    hiding: bool,
}

impl Censor {
    fn new(passwords: Vec<Password>) -> Self {
        Self {
            longest_context: passwords
                .iter()
                .map(|one| one.follows.len())
                .max()
                .unwrap_or(0),
            passwords: passwords
                .into_iter()
                .map(|password| (password, 0))
                .collect(),
            recent: Vec::new(),
            hiding: false,
        }
    }

    fn pass(&mut self, output: &[u8]) -> Vec<u8> {
        let mut shown = Vec::with_capacity(output.len());
        for &byte in output {
            let mut hidden = false;
            for (password, matched) in &mut self.passwords {
                let is_at = |index: usize| password.text.as_bytes().get(index) == Some(&byte);
                *matched = match *matched > 0 && is_at(*matched) {
                    true => *matched + 1,
                    false => {
                        usize::from(is_at(0) && self.recent.ends_with(password.follows.as_bytes()))
                    }
                };
                hidden |= *matched > 0;
            }
            match (std::mem::replace(&mut self.hiding, hidden), hidden) {
                (_, false) => shown.push(byte),
                (false, true) => shown.extend(b"***"),
                (true, true) => {}
            }
            self.recent.push(byte);
        }
        self.recent
            .drain(..self.recent.len().saturating_sub(self.longest_context));
        shown
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn passwords_are_hidden_however_the_output_is_cut() {
        let password = |follows: &str, text: &str| Password {
            follows: follows.into(),
            text: text.into(),
        };
        let output = b"pw=first pw=fine first u=bob:se/cret@h pw=fir";
        for size in 1..output.len() {
            let passwords = [("pw=", "first"), ("pw=", "fine"), ("bob:", "se/cret")];
            let mut censor = Censor::new(
                passwords
                    .map(|(follows, text)| password(follows, text))
                    .into(),
            );
            let shown: Vec<u8> = output
                .chunks(size)
                .flat_map(|part| censor.pass(part))
                .collect();
            assert_eq!(shown, b"pw=*** pw=*** first u=bob:***@h pw=***");
        }
    }
}
