//! A CP that answers from fixed samples and records what it is asked.

use cp_commands::{Issuer, execute};
use cp_control::*;

pub const GIB: u64 = 262_144;

#[derive(Default)]
pub struct Double {
    pub now: Sample,
    pub earlier: Sample,
    pub machine: MachineReport,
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

fn machine() -> MachineReport {
    let disk = |device, medium, size_bytes| DiskDefinition {
        device,
        medium,
        size_bytes,
        writable: medium == Medium::VDisk,
        ..DiskDefinition::default()
    };
    MachineReport {
        machine: MachineDefinition {
            storage_pages: GIB,
            max_storage_pages: 100 * GIB,
            cpus: 2,
            max_cpus: 4,
            cards: vec![0x600],
            disks: vec![
                disk(0x152, Medium::VDisk, 102_400_000),
                disk(0x100, Medium::Image, 1 << 20),
            ],
            ..MachineDefinition::default()
        },
        directory_pages: GIB / 2,
        ..MachineReport::default()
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
                aging_pages: 2560,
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
            machine: machine(),
            now,
            ..Self::default()
        }
    }

    pub fn run(&mut self, userid: &str, classes: &str, text: &str) -> Response {
        execute(self, &Issuer::new(userid, classes), text)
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

    fn report(&self) -> SystemReport {
        SystemReport {
            age_list: (self.now.level == Level::Seven).then(AgeList::default),
            paging_warning_percent: 90,
            unix_time_s: 1_206_383_110,
            absent_users: vec!["MAINT".into()],
        }
    }

    fn machine(&self, userid: &str) -> Result<MachineReport, Refusal> {
        match self.now.users.iter().find(|user| user.userid == userid) {
            Some(user) if user.logged_on && user.guest => Ok(self.machine.clone()),
            Some(user) if user.logged_on => Err(Refusal::NotAGuest),
            _ => Err(Refusal::NotLoggedOn),
        }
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
