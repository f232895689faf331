//! A CP that answers from fixed samples and records what it is asked.

use cp_commands::{Issuer, execute};
use cp_control::*;

pub const GIB: u64 = 262_144;

#[derive(Default)]
pub struct Double {
    pub now: Sample,
    pub earlier: Sample,
    pub refusal: Option<Refusal>,
    pub orders: Vec<Order>,
    /// Users whose pages were examined.
    pub examined: Vec<String>,
}

fn user(userid: &str, classes: &str, guest: bool, logged_on: bool) -> UserSample {
    UserSample {
        userid: userid.into(),
        classes: classes.into(),
        guest,
        logged_on,
        storage_pages: GIB,
        devices: vec![0x100, 0x600],
        ..UserSample::default()
    }
}

impl Double {
    pub fn new() -> Self {
        let now = Sample {
            processors: 2,
            memassist: true,
            storage: StorageSample {
                cp_frames: 0,
                frames: 6 * GIB,
                free_frames: 500,
                xstor_pages: 2 * GIB,
                xstor_used: GIB,
                paging_pages: 40 * GIB,
                paging_used: GIB,
                paging_high: 300_000,
                last_used_s: Default::default(),
            },
            users: vec![
                user("LINUX01", "G", true, true),
                user("LINUX02", "G", true, true),
                user("LINUX03", "G", true, false),
                user("VMRMSVM", "AEG", false, true),
            ],
            ..Sample::default()
        };
        Self {
            earlier: now.clone(),
            now,
            ..Self::default()
        }
    }

    pub fn run(&mut self, userid: &str, classes: &str, text: &str) -> Response {
        let issuer = Issuer {
            userid: userid.into(),
            classes: classes.into(),
        };
        execute(self, &issuer, text)
    }

    pub fn operator(&mut self, text: &str) -> Response {
        self.run(OPERATOR, "ABCDEFG", text)
    }

    pub fn guest(&mut self, text: &str) -> Response {
        self.run("LINUX01", "G", text)
    }
}

impl System for Double {
    fn sample(&mut self, census_of: Option<&str>) -> Sample {
        self.examined.extend(census_of.map(String::from));
        self.now.clone()
    }

    fn earlier_sample(&self) -> Sample {
        self.earlier.clone()
    }

    fn order(&mut self, order: Order) -> Result<(), Refusal> {
        self.orders.push(order);
        self.refusal.clone().map_or(Ok(()), Err)
    }

    fn page(&mut self, userid: &str, page: u64) -> Result<PageReport, Refusal> {
        self.examined.push(userid.into());
        Ok(PageReport {
            state: "Sp",
            place: Place::Xstor,
            changed: true,
            pins: 0,
            idle_ms: Some(page),
        })
    }

    fn take_trace(&mut self, userid: &str) -> Result<Trace, Refusal> {
        self.examined.push(userid.into());
        let steal = Transition {
            time_s: 1.5,
            page: 0x123,
            from: "Vr",
            to: "Vz",
            cause: "STEAL",
        };
        Ok(Trace {
            transitions: vec![steal],
            lost: 2,
        })
    }
}
