//! Monitor samples.

use crate::cp::Cp;
use crate::engine::{Engine, Link};
use cp_control::{Memassist, Sample, UserSample};
use cp_core::GuestId;
use cp_link::{GuestUsage, Usage};
use std::sync::atomic::Ordering::SeqCst;

/// CP's commands work out rates from the oldest of a few samples.
const HISTORY_STEP_S: f64 = 15.0;
const HISTORY_SAMPLES: usize = 4;

impl<E: Engine> Cp<E> {
    pub fn take_sample(&self, wants_census: impl Fn(&str) -> bool) -> Sample {
        let ids = (0..self.users.len() as u32).map(GuestId);
        let mut sample = Sample {
            time_s: self.now() as f64 / 1e6,
            processors: self.engine.processors(),
            cp_cpu_s: self.engine.cp_cpu_s(),
            stolen_dead: E::stolen_dead(&self.storage.backing),
            essa: self.essa,
            memassist: self.memassist,
            users: ids
                .map(|id| self.sample_user(id, wants_census(self.userid(id))))
                .collect(),
            warnings: self.warnings.iter().cloned().collect(),
            ..Sample::default()
        };
        self.storage.describe(&mut sample);
        for user in &sample.users {
            sample.counters += user.counters;
        }
        sample
    }

    pub fn sample_user(&self, id: GuestId, census: bool) -> UserSample {
        let user = self.user(id);
        let mut sample = UserSample {
            userid: user.definition.userid.clone(),
            classes: user.definition.classes.clone(),
            ended: user.ended.clone(),
            resets: user.resets,
            counters: user.counters,
            ..UserSample::default()
        };
        sample.counters += self.storage.virtual_disk_counters(id);
        if let Some(machine) = &user.definition.machine {
            sample.guest = true;
            sample.cpus = machine.cpus;
            sample.devices = machine.disks.iter().map(|disk| disk.device).collect();
            sample.storage_pages = machine.storage_pages;
            sample.max_storage_pages = machine.max_storage_pages;
            sample.memassist.setting = machine.memassist;
        }
        if let Some(session) = &user.session {
            sample.logged_on = true;
            sample.pid = session.process.as_ref().map(|process| process.pid());
            sample.connected_s = (self.now() - session.logon_at) as f64 / 1e6;
            sample.cpu_s = self.engine.user_cpu_s(id, sample.pid);
        }
        if let Some(guest) = user.guest() {
            let flags = guest.area.flags();
            (sample.cpus, sample.storage_pages) = (guest.machine.cpus, guest.layout().initial);
            sample.devices = guest.machine.disks.iter().map(|disk| disk.device).collect();
            let ipl_device = guest.ipl.as_ref().map(|ipl| ipl.device);
            (sample.devices).sort_by_key(|device| Some(*device) != ipl_device);
            sample.memassist = Memassist {
                setting: guest.memassist,
                enabled: flags.essa_enabled(),
                active: flags.essa_active.load(SeqCst),
            };
            sample.page_wait = guest.link.waits_for_page();
            if let Some(balloon) = &guest.balloon {
                sample.balloon = Some(balloon.size);
                sample.stats = balloon.stats(self.now());
            }
            sample.smsg = guest.smsg;
            sample.last_smsg = guest.last_smsg.clone();
            self.storage.describe_guest(id, census, &mut sample);
        }
        sample
    }

    pub fn keep_history(&mut self) {
        let now_s = self.now() as f64 / 1e6;
        if self
            .history
            .back()
            .is_none_or(|last| now_s >= last.time_s + HISTORY_STEP_S)
        {
            if self.history.len() == HISTORY_SAMPLES {
                self.history.pop_front();
            }
            self.history.push_back(self.take_sample(|_| false));
        }
    }

    pub fn usage(&self, caller: GuestId) -> Usage {
        let sees_all = self.user(caller).definition.classes.contains('B');
        let visible =
            |id: &&GuestId| (sees_all || **id == caller) && self.user(**id).guest().is_some();
        let describe = |id: &GuestId| {
            let user = self.sample_user(*id, false);
            GuestUsage {
                userid: user.userid,
                cpu_s: user.cpu_s,
                connected_s: user.connected_s,
                cpus: user.cpus,
                storage_pages: user.storage_pages,
                resident_pages: user.resident_pages + user.shared_pages,
                reserved_pages: user.reserved_pages,
            }
        };
        let guests = self
            .logged_on
            .iter()
            .filter(visible)
            .map(describe)
            .collect();
        Usage {
            caller: self.userid(caller).into(),
            processors: self.engine.processors(),
            guests,
        }
    }
}
