//! Carries out what CP commands order.

use crate::cp::Cp;
use crate::definition::MIN_STORAGE_PAGES;
use crate::engine::{Engine, Link};
use crate::user::Guest;
use cp_control::{
    DiskIpl, MachineReport, OPERATOR, Order, PageReport, Refusal, Sample, SmsgSetting,
    SpecialMessage, System, SystemReport, Trace,
};
use cp_core::{GuestId, Micros, Page, Progress};
use cp_link::{MESSAGE_LIMIT, ToGuest};
use std::ops::Range;
use std::sync::atomic::Ordering::SeqCst;

/// Orders that may wait for a guest that is not reading them.
const MAX_UNREAD_ORDERS: usize = 1024;
/// Under less than 16 MiB, Linux would do little but wait for its own kernel.
const MIN_CAP_PAGES: u64 = 4096;

impl<E: Engine> System for Cp<E> {
    fn sample(&mut self, census_of: Option<&str>) -> Sample {
        self.take_sample(|userid| census_of.is_some_and(|named| named == userid || named == "*"))
    }

    fn earlier_sample(&self) -> Sample {
        self.history.front().cloned().unwrap_or_default()
    }

    fn report(&self) -> SystemReport {
        let absent = self.absent_users.iter().map(|user| user.userid.clone());
        SystemReport {
            age_list: self.storage.age_list(),
            paging_warning_percent: self.shortage.warning_percent,
            unix_time_s: self.surroundings.time_of_day_s(),
            absent_users: absent.collect(),
        }
    }

    fn machine(&self, userid: &str) -> Result<MachineReport, Refusal> {
        let id = self.logged_on_user(userid)?;
        let guest = self.user(id).guest().ok_or(Refusal::NotAGuest)?;
        let deadline = self.user(id).session.iter().flat_map(|each| &each.deadline);
        let left_s = deadline.map(|(at, _)| at.saturating_sub(self.now()).div_ceil(1_000_000));
        let mut machine = guest.machine.clone();
        machine.set_layout(guest.layout());
        Ok(MachineReport {
            machine,
            directory_pages: (self.user(id).definition.machine.as_ref())
                .map_or(0, |defined| defined.storage_pages),
            share: guest.claim.share,
            quick_dispatch: guest.area.flags().quick_dispatch.load(SeqCst),
            locked_pages: self.storage.locked_pages(id),
            is_runnable: guest.link.runnable_cpus(&guest.area) > 0,
            is_limited: guest.claim.is_limited(),
            signalled_s: left_s.min(),
        })
    }

    fn order(&mut self, order: Order) -> Result<(), Refusal> {
        let now = self.now();
        match order {
            Order::Logon { userid } => {
                let id = self.find(&userid).ok_or(Refusal::NotInDirectory)?;
                if self.logged_on.contains(&id) {
                    return Err(Refusal::AlreadyLoggedOn);
                }
                self.logon(id).map_err(|error| self.failure(&error))?;
            }
            Order::Force {
                userid,
                by,
                within_s,
            } => self.force(&userid, &by, within_s)?,
            Order::Ipl { userid, disk } => self.ipl(&userid, disk)?,
            Order::Smsg { userid, message } => self.smsg(&userid, message)?,
            Order::SetSmsg { userid, setting } => self.guest_named(&userid)?.1.smsg = setting,
            Order::SetMemassist { userid, on } => {
                match userid {
                    Some(userid) => self.guest_named(&userid)?.1.memassist = on,
                    None => self.memassist = on,
                }
                self.logged_on.iter().for_each(|id| self.offer_essa(*id));
            }
            Order::SetReserved { userid, pages } => self.reserve(&userid, pages)?,
            Order::SetBalloon { userid, pages } => {
                self.guest_named(&userid)?.1.set_balloon(pages)?;
            }
            Order::SetCap { userid, pages } => self.cap(&userid, pages)?,
            Order::SetRealStorage { pages } => self.resize(pages)?,
            Order::SetMdc { on } => self.storage.set_mdc(on),
            Order::SetMdcLimits { tier, limits } => self.storage.set_mdc_limits(tier, limits, now),
            Order::SetMinidiskCache { userid, device, on } => {
                let link = &mut self.guest_named(&userid)?.1.link;
                *link.caching(device).ok_or(Refusal::NoSuchDevice)? = on;
            }
            Order::FlushMdc => self.storage.flush_mdc(),
            Order::SetKsm(settings) => self.storage.set_ksm(settings),
            Order::SetTrace { userid, pages } => {
                let (id, guest) = self.guest_named(&userid)?;
                let pages = guest.check_range(pages.unwrap_or_default())?;
                guest.area.flags().set_trace(pages.clone());
                E::recorder(&mut self.storage.backing, id).pages = pages;
            }
            Order::Steal {
                userid,
                pages,
                to_dasd,
            } => self.steal(&userid, pages, to_dasd)?,
            Order::SetAgeList(settings) => self.storage.set_age_list(settings),
            Order::SetPagingWarning { percent } => self.shortage.warning_percent = percent,
            Order::SetShare { userid, share } => {
                let guest = self.guest_named(&userid)?.1;
                guest.claim.share = share.unwrap_or(guest.claim.initial_share);
                self.scheduler.look_again();
            }
            Order::SetQuickDispatch { userid, on } => {
                let flags = self.guest_named(&userid)?.1.area.flags();
                flags.quick_dispatch.store(on, SeqCst);
            }
            Order::Lock { userid, pages, on } => self.lock(&userid, pages, on)?,
            Order::Message { userid, text } => self.message(&userid, text)?,
            Order::Type { userid, text } => {
                self.guest_named(&userid)?.1.order(ToGuest::Type(text))?;
            }
            Order::Reconfigure { userid, change } => {
                let id = self.guest_named(&userid)?.0;
                self.reconfigure(id, change)?;
            }
            Order::Shutdown { by, within_s } => self.begin_shutdown(&by, within_s),
        }
        Ok(())
    }

    fn page(&mut self, userid: &str, page: u64) -> Result<PageReport, Refusal> {
        let (id, guest) = self.guest_named(userid)?;
        let page = guest.check_range(page..page.saturating_add(1))?.start;
        Ok(self.storage.describe_page(id, page))
    }

    fn take_trace(&mut self, userid: &str) -> Result<Trace, Refusal> {
        let (id, _) = self.guest_named(userid)?;
        Ok(E::recorder(&mut self.storage.backing, id).take())
    }
}

impl<L: Link> Guest<L> {
    fn check_range(&self, pages: Range<u64>) -> Result<Range<Page>, Refusal> {
        let size = u64::from(self.area.table.pages());
        if pages.start > pages.end || pages.end > size {
            return Err(Refusal::OutOfRange {
                min: 0,
                max: size - 1,
            });
        }
        Ok(pages.start as Page..pages.end as Page)
    }

    pub(crate) fn check_room(&self) -> Result<(), Refusal> {
        match self.outbox.len() < MAX_UNREAD_ORDERS {
            true => Ok(()),
            false => Err(Refusal::TooManyMessages),
        }
    }

    fn order(&mut self, notice: ToGuest) -> Result<(), Refusal> {
        self.check_room()?;
        self.send(notice);
        Ok(())
    }
}

impl<E: Engine> Cp<E> {
    fn logged_on_user(&self, userid: &str) -> Result<GuestId, Refusal> {
        self.logged_on
            .iter()
            .copied()
            .find(|id| self.userid(*id) == userid)
            .ok_or(Refusal::NotLoggedOn)
    }

    fn guest_named(&mut self, userid: &str) -> Result<(GuestId, &mut Guest<E::Link>), Refusal> {
        let id = self.logged_on_user(userid)?;
        Ok((id, self.guest_mut(id).ok_or(Refusal::NotAGuest)?))
    }

    fn ipl(&mut self, userid: &str, asked: Option<DiskIpl>) -> Result<(), Refusal> {
        let user = self.user(self.logged_on_user(userid)?);
        let (Some(guest), Some(machine)) = (user.guest(), &user.definition.machine) else {
            return Err(Refusal::NotAGuest);
        };
        let is_bootable = |disk: &DiskIpl| {
            let found = guest.link.has_boot_record(disk.device);
            found.map_err(|error| Refusal::Failed(error.to_string()))
        };
        let source = match asked {
            None => guest.ipl.clone(),
            Some(disk) if is_bootable(&disk)? => Some(after_mode_parm(disk, &machine.mode_parm)?),
            // Any other disk stands for the kernel that the guest logged on with.
            Some(disk)
                if machine.ipl.is_none() && disk.loadparm.is_empty() && disk.parm.is_empty() =>
            {
                None
            }
            Some(DiskIpl { device, .. }) => {
                return Err(Refusal::Failed(format!("{device:04X} has no boot record")));
            }
        };
        let guest = self.guest_named(userid)?.1;
        guest.order(ToGuest::Ipl(source.clone()))?;
        guest.ipl = source;
        Ok(())
    }

    fn force(&mut self, userid: &str, by: &str, within_s: Option<u32>) -> Result<(), Refusal> {
        let id = self.logged_on_user(userid)?;
        let reason = if by == userid {
            "logged itself off".into()
        } else {
            format!("forced by {by}")
        };
        let now = self.now();
        let session = self
            .user_mut(id)
            .session
            .as_mut()
            .ok_or(Refusal::NotLoggedOn)?;
        match (within_s, &mut session.guest) {
            (Some(seconds), Some(guest)) => {
                guest.order(ToGuest::SignalShutdown)?;
                session.deadline = Some((now + Micros::from(seconds) * 1_000_000, reason));
            }
            _ => self.logoff(id, false, reason),
        }
        Ok(())
    }

    fn smsg(&mut self, userid: &str, message: SpecialMessage) -> Result<(), Refusal> {
        let id = self.logged_on_user(userid)?;
        let guest = self.guest_mut(id).ok_or(Refusal::NotReceiving)?;
        let flags = guest.area.flags();
        if guest.smsg != SmsgSetting::Iucv || !flags.listening.load(SeqCst) {
            return Err(Refusal::NotReceiving);
        }
        if flags.messages_waiting.load(SeqCst) >= MESSAGE_LIMIT {
            return Err(Refusal::TooManyMessages);
        }
        flags.messages_waiting.fetch_add(1, SeqCst);
        guest.send(ToGuest::Smsg(message.clone()));
        guest.last_smsg = Some(message);
        self.storage.counters_mut(id).smsgs_received += 1;
        Ok(())
    }

    fn message(&mut self, userid: &str, text: String) -> Result<(), Refusal> {
        if userid == OPERATOR {
            self.log(&text);
            return Ok(());
        }
        let id = self.logged_on_user(userid)?;
        match self.guest_mut(id) {
            Some(guest) => guest.order(ToGuest::Message(text))?,
            None => self.log_for(id, &[text]),
        }
        Ok(())
    }

    fn begin_shutdown(&mut self, by: &str, within_s: Option<u32>) {
        self.is_shutting_down = true;
        for id in self.logged_on.clone() {
            let userid = self.userid(id).to_owned();
            // One that has not read a thousand orders would not read the signal either.
            if self.force(&userid, by, within_s).is_err() {
                self.logoff(id, false, "CP shut down".into());
            }
        }
        self.stop_if_shut_down();
    }

    /// Reserved and locked frames, which CP may not steal.
    fn promised_pages(&self) -> u64 {
        let guests = self
            .logged_on
            .iter()
            .filter(|id| self.user(**id).guest().is_some());
        guests
            .map(|id| self.sample_user(*id, false).reserved_pages + self.storage.locked_pages(*id))
            .sum()
    }

    /// A quarter of real storage always stays stealable, so that every guest can run.
    fn unpromised_pages(&self, released: u64) -> u64 {
        (self.storage.pageable_frames() * 3 / 4).saturating_sub(self.promised_pages() - released)
    }

    fn reserve(&mut self, userid: &str, pages: u64) -> Result<(), Refusal> {
        let (id, guest) = self.guest_named(userid)?;
        let size = u64::from(guest.area.table.pages());
        let max = size.min(self.unpromised_pages(self.sample_user(id, false).reserved_pages));
        if pages > max {
            return Err(Refusal::OutOfRange { min: 0, max });
        }
        self.storage.set_reserved(id, pages);
        Ok(())
    }

    fn lock(&mut self, userid: &str, pages: Range<u64>, on: bool) -> Result<(), Refusal> {
        let (id, guest) = self.guest_named(userid)?;
        let pages = guest.check_range(pages)?;
        let max = self.unpromised_pages(0);
        let outcome = match on {
            true if self.storage.unlocked_among(id, &pages) > max => {
                return Err(Refusal::OutOfRange { min: 0, max });
            }
            true => self.storage.lock(id, pages, self.now()),
            false => self.storage.unlock(id, pages),
        };
        outcome.map_err(|error| Refusal::Failed(error.to_string()))
    }

    fn cap(&mut self, userid: &str, pages: Option<u64>) -> Result<(), Refusal> {
        let (id, guest) = self.guest_named(userid)?;
        let max = u64::from(guest.area.table.pages());
        let min = MIN_CAP_PAGES.min(max);
        if pages.is_some_and(|pages| !(min..=max).contains(&pages)) {
            return Err(Refusal::OutOfRange { min, max });
        }
        self.storage.set_cap(id, pages);
        Ok(())
    }

    fn resize(&mut self, pages: u64) -> Result<(), Refusal> {
        let min = MIN_STORAGE_PAGES.max(self.promised_pages() * 4 / 3);
        let max = E::max_storage_pages();
        if !(min..=max).contains(&pages) {
            return Err(Refusal::OutOfRange { min, max });
        }
        self.storage.set_frames(pages);
        self.shortage.look_again();
        Ok(())
    }

    fn steal(&mut self, userid: &str, pages: Range<u64>, to_dasd: bool) -> Result<(), Refusal> {
        let now = self.now();
        let (id, guest) = self.guest_named(userid)?;
        let pages = guest.check_range(pages)?;
        if guest.outbox.is_empty() {
            guest.send(ToGuest::Wanted(pages.clone()));
        }
        let mut progress = self.storage.steal_range(id, pages.clone(), now);
        if to_dasd && matches!(progress, Progress::Enough) {
            progress = self.storage.migrate_range(id, pages, now);
        }
        self.tick(now);
        match progress {
            Progress::PagingFull => Err(Refusal::Failed("paging space is full".into())),
            Progress::Failed(error) => Err(Refusal::Failed(error.to_string())),
            _ => Ok(()),
        }
    }
}

fn after_mode_parm(disk: DiskIpl, mode_parm: &str) -> Result<DiskIpl, Refusal> {
    let (sign, own) = disk.parm.split_at(usize::from(disk.parm.starts_with('=')));
    let parm = format!("{sign}{mode_parm} {own}").trim().to_owned();
    if parm.len() > DiskIpl::PARM_BYTES || !parm.is_ascii() {
        return Err(Refusal::Failed(format!(
            "PARM holds {} ASCII characters, including the mode's {mode_parm}",
            DiskIpl::PARM_BYTES
        )));
    }
    Ok(DiskIpl { parm, ..disk })
}
