//! The words of one upper-cased command, consumed from the left.

use crate::error::{Error, Result};
use crate::units::{parse_digits, parse_size};

const MAX_USERID_CHARS: usize = 8;

#[derive(Clone, Copy)]
pub struct Operands<'a> {
    rest: &'a str,
}

/// A keyword's capitals are its shortest abbreviation, and `|` separates synonyms.
pub fn abbreviates(word: &str, keyword: &str) -> bool {
    keyword.split('|').any(|spelling| {
        let shortest = spelling.find(char::is_lowercase).unwrap_or(spelling.len());
        word.len() >= shortest
            && spelling
                .get(..word.len())
                .is_some_and(|start| start.eq_ignore_ascii_case(word))
    })
}

impl<'a> Operands<'a> {
    pub fn new(line: &'a str) -> Self {
        Self { rest: line.trim() }
    }

    pub fn peek(&self) -> Option<&'a str> {
        self.rest.split_whitespace().next()
    }

    pub fn word(&mut self) -> Option<&'a str> {
        let word = self.peek()?;
        self.rest = self.rest[word.len()..].trim_start();
        Some(word)
    }

    /// Consumes the next word if it is this keyword.
    pub fn accept(&mut self, keyword: &str) -> bool {
        self.peek().is_some_and(|word| abbreviates(word, keyword)) && self.word().is_some()
    }

    /// The value that goes with the keyword that must come next.
    pub fn choice<T: Copy>(&mut self, choices: &[(&str, T)]) -> Result<T> {
        let chosen = choices.iter().find(|(keyword, _)| self.accept(keyword));
        chosen
            .map(|(_, value)| *value)
            .ok_or_else(|| self.unexpected())
    }

    pub fn switch(&mut self) -> Result<bool> {
        self.choice(&[("ON", true), ("OFF", false)])
    }

    pub fn parsed<T>(&mut self, parse: impl FnOnce(&str) -> Option<T>) -> Result<T> {
        self.word().and_then(parse).ok_or(Error::BadOperand)
    }

    pub fn size_pages(&mut self) -> Result<u64> {
        self.parsed(parse_size)
    }

    pub fn device(&mut self) -> Result<u16> {
        self.word().and_then(parse_device).ok_or(Error::BadDevice)
    }

    pub fn userid(&mut self) -> Result<&'a str> {
        self.word()
            .filter(|word| word.len() <= MAX_USERID_CHARS)
            .ok_or(Error::BadUserid)
    }

    /// All that is left, with its inner blanks.
    pub fn text(&mut self) -> Result<&'a str> {
        self.peek().ok_or(Error::BadOperand)?;
        Ok(std::mem::take(&mut self.rest))
    }

    /// Commands call this before they act, so that a mistyped one changes nothing.
    pub fn end(&self) -> Result<()> {
        self.peek().map_or(Ok(()), |_| Err(self.unexpected()))
    }

    pub fn unexpected(&self) -> Error {
        self.peek()
            .map_or(Error::BadOperand, |word| Error::InvalidOption(word.into()))
    }
}

pub fn parse_device(word: &str) -> Option<u16> {
    parse_digits(word, 16)?.try_into().ok()
}
