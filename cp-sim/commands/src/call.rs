//! One command in progress: who issued it, what is left of it, and the system it acts on.

use crate::Issuer;
use crate::error::{Error, Lines, Result};
use crate::operands::Operands;
use cp_control::{
    MachineReport, OPERATOR, Order, Reconfiguration, Refusal, Sample, System, UserSample,
};

/// In place of privilege classes: open to every user.
pub const ANY: &str = "Any";
/// Whom a refusal names when the order concerns no user.
pub const SYSTEM: &str = "SYSTEM";

pub struct Call<'a> {
    pub system: &'a mut dyn System,
    pub issuer: &'a Issuer,
    pub operands: Operands<'a>,
    /// The whole command, before it was folded to capitals.
    pub as_given: &'a str,
}

impl Call<'_> {
    pub fn has_class(&self, classes: &str) -> bool {
        let held = &self.issuer.classes;
        classes == ANY
            || held
                .chars()
                .any(|class| classes.contains(class.to_ascii_uppercase()))
    }

    /// Reads a user id, or `*` for the issuer. Naming another user takes one of `classes`.
    pub fn target(&mut self, classes: &str) -> Result<String> {
        match self.operands.userid()? {
            "*" => Ok(self.issuer.userid.clone()),
            userid if userid == self.issuer.userid || self.has_class(classes) => Ok(userid.into()),
            userid => Err(Error::InvalidOption(userid.into())),
        }
    }

    /// Reads a last, optional user id.
    pub fn target_or_issuer(&mut self, classes: &str) -> Result<String> {
        let userid = match self.operands.peek() {
            Some(_) => self.target(classes)?,
            None => self.issuer.userid.clone(),
        };
        self.operands.end()?;
        Ok(userid)
    }

    /// For queries that take no operands.
    pub fn sample_at_end(&mut self) -> Result<Sample> {
        self.operands.end()?;
        Ok(self.system.sample(None))
    }

    pub fn guest(&mut self, userid: &str) -> Result<UserSample> {
        guest(&self.system.sample(None), userid).cloned()
    }

    pub fn machine(&self, userid: &str) -> Result<MachineReport> {
        let unknown = |refusal| match refusal {
            Refusal::NotLoggedOn => refused(userid, Refusal::NotInDirectory),
            other => refused(userid, other),
        };
        self.system.machine(userid).map_err(unknown)
    }

    /// For the queries of the issuer's own machine that take no operands.
    pub fn own_machine(&self) -> Result<MachineReport> {
        self.operands.end()?;
        self.machine(&self.issuer.userid)
    }

    /// Those of all guests that are logged on.
    pub fn machines(&mut self) -> Result<Vec<(String, MachineReport)>> {
        let sample = self.system.sample(None);
        let report = |guest: &UserSample| Ok((guest.userid.clone(), self.machine(&guest.userid)?));
        guests(&sample).map(report).collect()
    }

    pub fn reconfigure(&mut self, change: Reconfiguration) -> Lines {
        let userid = self.issuer.userid.clone();
        self.order(&self.issuer.userid, Order::Reconfigure { userid, change })
    }

    /// For a response that never changes.
    pub fn answer(&self, lines: &[&str]) -> Lines {
        self.operands.end()?;
        Ok(lines.iter().map(ToString::to_string).collect())
    }

    /// Gives an order once the whole command has been read. Success is silent.
    pub fn order(&mut self, userid: &str, order: Order) -> Lines {
        self.operands.end()?;
        self.system
            .order(order)
            .map_err(|refusal| refused(userid, refusal))?;
        Ok(Vec::new())
    }
}

/// Only a logon looks in the directory; to other commands an unknown user is not logged on.
pub fn refused(userid: &str, refusal: Refusal) -> Error {
    let refusal = match refusal {
        Refusal::NotInDirectory if userid == OPERATOR => Refusal::NotAGuest,
        Refusal::NotInDirectory => Refusal::NotLoggedOn,
        other => other,
    };
    Error::Refused(userid.into(), refusal)
}

pub fn logged_on(sample: &Sample) -> impl Iterator<Item = &UserSample> {
    sample.users.iter().filter(|user| user.logged_on)
}

pub fn guests(sample: &Sample) -> impl Iterator<Item = &UserSample> {
    logged_on(sample).filter(|user| user.guest)
}

pub fn user<'a>(sample: &'a Sample, userid: &str) -> Result<&'a UserSample> {
    logged_on(sample)
        .find(|user| user.userid == userid)
        .ok_or_else(|| refused(userid, Refusal::NotInDirectory))
}

pub fn guest<'a>(sample: &'a Sample, userid: &str) -> Result<&'a UserSample> {
    let user = user(sample, userid)?;
    user.guest
        .then_some(user)
        .ok_or_else(|| refused(userid, Refusal::NotAGuest))
}

/// Lays entries out `per_line` to a line.
pub fn columns(entries: &[String], per_line: usize, separator: &str) -> Vec<String> {
    entries
        .chunks(per_line)
        .map(|line| line.join(separator).trim_end().into())
        .collect()
}
