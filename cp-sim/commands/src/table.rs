//! The one table that drives parsing, privilege classes and HELP.

use crate::call::{ANY, Call};
use crate::error::{Error, Lines};
use crate::operands::{Operands, abbreviates};
use crate::{
    balloon, cap, define, devices, extensions, indicate, ksm, mdc, memassist, paging, processors,
    query, storage, users,
};

struct Command {
    /// Keywords; capitals are the shortest abbreviation.
    name: &'static str,
    operands: &'static str,
    /// Any one of these admits the issuer. Naming another user may take more.
    classes: &'static str,
    summary: &'static str,
    run: fn(&mut Call) -> Lines,
}

macro_rules! commands {
    ($($name:literal, $operands:literal, $classes:expr, $run:path, $summary:literal;)*) => {
        &[$(Command { name: $name, operands: $operands, classes: $classes, summary: $summary, run: $run },)*]
    };
}

/// The first match wins, so a verb's bare form comes after its keywords.
const COMMANDS: &[Command] = commands! {
    "Query AGELIST", "", "ACE", paging::query_age_list, "Level 7's aging list";
    "Query ALLOC", "PAGE", "D", storage::alloc_page, "Paging space in use";
    "Query BALLOON", "[* | userid]", "AEG", balloon::query, "Not in z/VM: virtio balloons, their targets and sizes";
    "Query CAP", "", "AE", cap::query, "Not in z/VM: limits on resident pages";
    "Query CONsole", "", ANY, query::console, "The virtual console";
    "Query CPLEVEL", "", ANY, query::cplevel, "CP's level";
    "Query CPUS", "", "G", processors::virtual_cpus, "Your CPUs";
    "Query DAsd", "", "BG", devices::real_disks, "Volumes; with class G alone, your disks";
    "Query FRAMES", "", "ABE", storage::frames, "Real frames by use";
    "Query KSM", "", "AE", ksm::query, "Not in z/VM: the controls and counters of page merging";
    "Query MDCache", "", "B", mdc::query, "Minidisk cache limits and use";
    "Query MDisk", "[USERid userid] vdev [LOCation]", "BG", devices::minidisk, "Whose minidisk a device is, and where";
    "Query MEMAssist", "[FOR] [* | USER userid]", "BG", memassist::query, "Whether a guest may use ESSA, and does";
    "Query MT|MULTIThread", "", ANY, processors::multithreading, "Multithreading, which is off";
    "Query Names", "[AT *]", ANY, query::names, "Users that are logged on";
    "Query NSS", "", "E", query::saved_systems, "Saved segments, of which there are none";
    "Query PAGing", "", "BE", paging::query, "Paging's aliases and warning level";
    "Query PRIVclass", "", ANY, query::privclass, "Your privilege classes";
    "Query PROCessors", "[TOPOlogy]", "ABCE", processors::query, "Real processors";
    "Query QUICKDSp", "[userid]", "AEG", processors::query_quick_dispatch, "Whether a guest passes the queue";
    "Query REORDer", "userid|SYSTEM", "BE", processors::reorder, "Page reordering, which is off";
    "Query REServed", "", "AE", storage::query_reserved, "Frames reserved for guests";
    "Query SET", "", "G", query::settings, "Your settings";
    "Query SHARE", "[userid]", "AEG", processors::query_share, "A guest's share of the processors";
    "Query SIGnals", "", "AC", query::signals, "Guests that have been asked to shut down";
    "Query SPACES", "", "G", storage::spaces, "Your address space";
    "Query SRM", "", "AE", processors::scheduler, "The scheduler's constants";
    "Query STorage|STORE", "", "ABCEG", storage::query, "Real storage; with class G alone, your own";
    "Query SXSPages", "", "ABE", storage::execution_space, "CP's own pages";
    "Query TERMinal", "", ANY, query::terminal, "Console settings";
    "Query Time", "[FULldate]", ANY, query::time, "The time, and yours since logon";
    "Query TIMEZONes", "", ANY, query::timezone, "The time zone, which is UTC";
    "Query USERID", "", ANY, query::userid, "Your user id";
    "Query Users", "[userid]", ANY, query::users, "How many are logged on, or whether one is";
    "Query VDISK", "[USERid userid]", "BG", devices::disks_in_storage, "V-DISKs; with class G alone, your own";
    "Query Virtual ALL", "", "G", devices::virtual_all, "Your storage, CPUs and devices";
    "Query Virtual CONsole", "", "G", query::console, "The virtual console";
    "Query Virtual CPUS", "", "G", processors::virtual_cpus, "Your CPUs";
    "Query Virtual DAsd", "", "G", devices::virtual_disks, "Your disks";
    "Query Virtual NIC|OSA", "", "G", devices::virtual_cards, "Your network cards";
    "Query Virtual STorage", "", "G", storage::query_virtual, "Your own storage";
    "Query Virtual", "[vdev]", "G", devices::virtual_device, "One of your devices";
    "Query VSWITCh", "", "BG", devices::switches, "Virtual switches, of which there are none";
    "Query XSTOrage|XSTORE", "", "B", storage::xstore, "Expanded storage in use";
    "Query", "userid", ANY, query::user, "Whether a user is logged on";
    "INDicate PAGing", "[WAIT | ALL]", "E", indicate::paging, "Guests in page wait, or each guest's paged-out pages";
    "INDicate Queues", "", "E", indicate::queues, "Guests that have run lately, and their pages";
    "INDicate SPaces", "[USER userid]", "EG", indicate::spaces, "A guest's pages and paging";
    "INDicate USER", "[* | userid] [EXPanded]", "BCEG", indicate::user, "A guest's pages, paging and processor time";
    "INDicate", "[LOAD]", "BCEG", indicate::load, "Processor, paging and cache rates";
    "Set AGELIST", "[SIZE n%|size] [EARLYWrites|KEEPSlot Yes|No]", "A", paging::set_age_list, "Tune level 7's aging list";
    "Set BALLOON", "userid size|OFF", "A", balloon::set, "Not in z/VM: ask a guest to give its virtio balloon this size";
    "Set CAP", "userid size|OFF", "A", cap::set, "Not in z/VM: limit a guest's resident pages";
    "Set KSM", "[RUN 0|1|2] [PAGES n] [SLEEP ms]", "A", ksm::set, "Not in z/VM: stop, run or undo page merging, and pace it";
    "Set MDCache MDisk", "ON|OFF [USERid userid] vdev", "BG", mdc::set_minidisk, "Cache one minidisk, or do not";
    "Set MDCache STORage", "min max", "B", mdc::set_storage, "Limit the cache in real storage";
    "Set MDCache SYSTEM", "ON|OFF|FLUSH", "B", mdc::set_system, "Start, stop or empty the cache";
    "Set MDCache XSTore|XSTORage", "min max", "B", mdc::set_xstore, "Limit the cache in expanded storage";
    "Set MEMAssist", "ON|OFF [FOR] [* | ALL | USER userid]", "BG", memassist::set, "Allow ESSA; OFF waits for an active guest's next reset";
    "Set PAGing WARNing", "n%", "A", paging::set_warning, "When CP warns that paging space is filling";
    "Set QUICKDSp", "userid ON|OFF", "A", processors::set_quick_dispatch, "Let a guest pass the queue for processors";
    "Set REServed", "[USER] userid frames|size|OFF", "A", storage::set_reserved, "Protect a guest's frames from stealing";
    "Set SHARE", "userid INITial | share [maximum] [limit]", "A", processors::set_share, "Choose who gets processors";
    "Set SMsg", "ON|OFF|IUCV", "G", users::set_smsg, "Accept special messages";
    "Set STORage", "[+|-]size", "A", storage::set, "Change real storage";
    "DEFine CPU", "address[-address]", "G", define::cpu, "Add CPUs";
    "DEFine STORage", "size|MAXimum [STANDBY size] [RESERVED size]", "G", define::storage, "Change your storage, and boot again";
    "DEFine VFB-512", "[AS] vdev [BLK] blocks", "G", define::virtual_disk, "Add a V-DISK";
    "LINK", "[To] userid vdev [As] vdev [mode]", "G", define::link, "Add a minidisk";
    "DETach CPU", "address[-address] | ALL", "G", define::detach_cpu, "Remove CPUs, and boot again";
    "DETach", "vdev[-vdev] ...", "G", define::detach, "Remove disks";
    "LOCK", "[USERID] userid first-page last-page", "A", storage::lock, "Keep pages in real storage";
    "UNLOCK", "[USERID] userid first-page last-page", "A", storage::unlock, "Let them go again";
    "Message|MSG", "userid|*|OPerator|ALL text", ANY, users::message, "Also MSG: show a line on a user's console";
    "SEND", "[CP] userid text", "C", users::send, "Type a line there, or run a command as that user";
    "SHUTDOWN", "[IMMEDiate | WITHin seconds]", "A", users::shutdown, "Shut all guests down, and end CP";
    "AUTOLOg", "userid", "AB", users::autolog, "Log a user on";
    "SMsg", "userid|* text", "G", users::smsg, "Send a special message";
    "XAUTOlog", "userid", "AB", users::xautolog, "Log a user on";
    "FORCE", "userid [LOGoff] [IMMEDiate | WITHin seconds]", "A", users::force, "Log a user off";
    "SIGnal SHUTdown", "ALL | [USER] userid [WITHin seconds]", "AC", users::signal_shutdown, "Ask guests to shut down";
    "Ipl", "[vdev [LOADParm n] [PARM text]] [CLear]", "G", users::ipl, "Clear your storage and boot again";
    "LOGoff|LOGout", "", ANY, users::logoff, "Log yourself off";
    "FOR", "userid CMD command", "C", users::on_behalf, "Run a command as another user";
    "TERMinal", "CONMode 3215 | AUTOCR ON|OFF", ANY, query::set_terminal, "Accepted because Linux sends it; no effect";
    "Help", "[command]", ANY, help, "The commands that you may use";
    "CPSIM PAGE", "userid|* address", "CEG", extensions::page, "Not in z/VM: one page's state";
    "CPSIM STEAL", "userid|* range [DASD]", "ACG", extensions::steal, "Not in z/VM: steal these pages now";
    "CPSIM STORage", "size", "A", extensions::storage, "Not in z/VM: change real storage";
    "CPSIM TRACE", "userid|* [ON [range] | OFF]", "CEG", extensions::trace, "Not in z/VM: record page transitions, or list them";
};

impl Command {
    fn keywords(&self) -> impl Iterator<Item = &'static str> {
        self.name.split(' ')
    }

    /// How many of its keywords the operands start with, and what follows them.
    fn follow<'a>(&self, mut operands: Operands<'a>) -> (usize, Operands<'a>) {
        let matched = self
            .keywords()
            .take_while(|keyword| operands.accept(keyword))
            .count();
        (matched, operands)
    }

    fn help_line(&self) -> String {
        let name = self
            .keywords()
            .filter_map(|keyword| keyword.split('|').next());
        let syntax = name.chain([self.operands]).collect::<Vec<_>>().join(" ");
        format!("{syntax:<52}  {:<5}  {}", self.classes, self.summary)
    }
}

/// As on z/VM, a command that the issuer may not use looks like one that does not exist.
pub fn dispatch(call: &mut Call) -> Lines {
    let operands = call.operands;
    let whole = COMMANDS.iter().find_map(|command| {
        let (matched, rest) = command.follow(operands);
        (matched == command.keywords().count()).then_some((command, rest))
    });
    if let Some((command, rest)) = whole
        && call.has_class(command.classes)
    {
        call.operands = rest;
        return (command.run)(call);
    }
    let nearest = permitted(call)
        .map(|command| command.follow(operands))
        .max_by_key(|(matched, _)| *matched);
    Err(match nearest {
        Some((1.., rest)) => rest.unexpected(),
        _ => Error::UnknownCommand(operands.peek().unwrap_or_default().into()),
    })
}

fn permitted(call: &Call) -> impl Iterator<Item = &'static Command> {
    COMMANDS
        .iter()
        .filter(|command| call.has_class(command.classes))
}

fn help(call: &mut Call) -> Lines {
    let topic: Vec<_> = std::iter::from_fn(|| call.operands.word()).collect();
    let on_topic = |command: &&Command| {
        topic
            .iter()
            .zip(command.keywords())
            .all(|(word, keyword)| abbreviates(word, keyword))
    };
    let lines: Vec<_> = permitted(call)
        .filter(on_topic)
        .map(Command::help_line)
        .collect();
    if lines.is_empty() {
        return Err(Error::InvalidOption(topic.join(" ")));
    }
    Ok(lines)
}
