//! Runs events in order, and queues tasks for virtual CPUs and those for real processors.

use crate::agenda::Event;
use crate::clients::Ticket;
use crate::engine::{Cp, deliver_mail, linux_of};
use crate::linux::{Disk, Driver, Goal, Host, Linux, Stop, Task};
use cp_control::SmsgSetting;
use cp_core::{GuestId, Micros};
use std::collections::VecDeque;
use std::sync::atomic::Ordering::SeqCst;

/// The most virtual time that passes before CP looks for requests again.
const SLICE: Micros = 1_000_000;
/// More work than this is shared among the processors.
const LONGEST_CHORE_US: f64 = 20_000.0;
const USUAL_RANK: u8 = 1;

/// Each task here has a virtual CPU.
pub struct Dispatcher {
    idle_processors: u32,
    wanting_processor: VecDeque<Task>,
    wanting_frames: Vec<Task>,
    /// Microseconds of CP's own work, which comes before any guest's.
    chores_us: f64,
    /// When CP next looks after its storage unasked.
    storage_due: Micros,
    shares_due: Micros,
    /// No guest was held back or had QUICKDSP when the processors were last divided.
    all_rank_alike: bool,
}

impl Dispatcher {
    pub fn new(processors: u32) -> Self {
        Self {
            idle_processors: processors,
            wanting_processor: VecDeque::new(),
            wanting_frames: Vec::new(),
            chores_us: 0.0,
            storage_due: 0,
            shares_due: 0,
            all_rank_alike: false,
        }
    }
}

/// Moves the clock towards `horizon`, through everything that happens on the way.
pub fn run_slice(cp: &mut Cp, horizon: Micros) {
    let horizon = horizon.min(cp.now() + SLICE);
    deliver_mail(cp);
    queue_chores(cp); // Those of commands.
    divide_processors(cp);
    while cp.now() < horizon {
        if cp.storage.pool().should_ring() || cp.engine.dispatcher.storage_due <= cp.now() {
            manage_storage(cp);
        } else if cp.engine.dispatcher.shares_due <= cp.now() {
            divide_processors(cp);
        } else if cp.engine.dispatcher.chores_us >= 1.0 && cp.engine.dispatcher.idle_processors > 0
        {
            do_chores(cp);
        } else if let Some(task) = next_to_run(cp) {
            run_burst(cp, task);
        } else if cp.engine.agenda.next_at() <= cp.now() {
            let event = cp.engine.agenda.pop().expect("an event is due");
            handle(cp, event);
        } else {
            let next = cp
                .engine
                .agenda
                .next_at()
                .min(cp.engine.dispatcher.storage_due)
                .min(cp.engine.dispatcher.shares_due);
            cp.storage.backing.now = next.min(horizon);
        }
    }
}

fn manage_storage(cp: &mut Cp) {
    cp.engine.dispatcher.storage_due = cp.manage_storage();
    queue_chores(cp);
    deliver_mail(cp);
    if cp.storage.pool().free() >= 0 {
        let dispatcher = &mut cp.engine.dispatcher;
        dispatcher
            .wanting_processor
            .extend(dispatcher.wanting_frames.drain(..));
    }
}

fn queue_chores(cp: &mut Cp) {
    let chores = std::mem::take(&mut cp.storage.backing.chores);
    cp.engine.dispatcher.chores_us += cp.engine.costs.of_chores(chores).cp;
    // The scanner keeps its pace whatever that costs, so on a processor it could starve every guest.
    let passes = std::mem::take(&mut cp.storage.backing.scanner_passes);
    cp.engine.cp_time += passes as f64 * cp.engine.costs.use_page.total() / 2.0;
}

fn do_chores(cp: &mut Cp) {
    let (now, model) = (cp.now(), &mut cp.engine);
    let time = model.dispatcher.chores_us.min(LONGEST_CHORE_US);
    model.dispatcher.chores_us -= time;
    model.dispatcher.idle_processors -= 1;
    model.cp_time += time;
    model.agenda.add(now + time as Micros, Event::ChoresEnd);
}

fn divide_processors(cp: &mut Cp) {
    cp.engine.dispatcher.shares_due = cp.schedule().unwrap_or(Micros::MAX);
    deliver_mail(cp);
    let mut ids = (0..cp.users.len() as u32).map(GuestId);
    cp.engine.dispatcher.all_rank_alike = ids.all(|id| rank(cp, id) == Some(USUAL_RANK));
}

/// QUICKDSP goes first, and a guest that its share holds back last. One that is over a hard limit
/// does not go at all.
fn rank(cp: &Cp, id: GuestId) -> Option<u8> {
    match cp.user(id).guest() {
        Some(guest) if guest.area.flags().held.load(SeqCst) => {
            (!guest.claim.is_limited()).then_some(USUAL_RANK + 1)
        }
        Some(guest) if guest.area.flags().quick_dispatch.load(SeqCst) => Some(USUAL_RANK - 1),
        _ => Some(USUAL_RANK),
    }
}

/// By rank, and then in order of arrival.
fn next_to_run(cp: &mut Cp) -> Option<Task> {
    let dispatcher = &cp.engine.dispatcher;
    if dispatcher.idle_processors == 0 {
        return None;
    }
    if dispatcher.all_rank_alike {
        return cp.engine.dispatcher.wanting_processor.pop_front();
    }
    let ranked = dispatcher.wanting_processor.iter().enumerate();
    let (_, place) = ranked
        .filter_map(|(place, task)| Some((rank(cp, task.guest)?, place)))
        .min()?;
    cp.engine.dispatcher.wanting_processor.remove(place)
}

pub fn add_cpu(cp: &mut Cp, id: GuestId) {
    let task = linux_of(cp, id).and_then(|linux| linux.cpus.add());
    cp.engine.dispatcher.wanting_processor.extend(task);
}

/// Nothing, if the task's guest has been reset or has logged off since.
fn owner<'a>(cp: &'a mut Cp, task: &Task) -> Option<&'a mut Linux> {
    linux_of(cp, task.guest).filter(|linux| linux.owns(task))
}

/// A task works until it has to wait. Its processor is then busy for as long as that cost.
fn run_burst(cp: &mut Cp, mut task: Task) {
    if owner(cp, &task).is_none() {
        return;
    }
    let (id, now, model) = (task.guest, cp.now(), &mut cp.engine);
    let machine = &mut cp.users[id.0 as usize]
        .guest_mut()
        .expect("it has an owner")
        .link;
    let uncached = Disk::ALL.map(|disk| Some(disk).filter(|&disk| !machine.is_cached(disk)));
    let linux = machine.linux.as_mut().expect("it has an owner");
    let mut host = Host::new(&mut cp.storage, id, &model.costs, &uncached);
    host.swap_space = model.swap_spaces.get(&id);
    let stop = linux.run(&mut task, &mut host);
    host.pay_for_chores();
    linux.cpus.in_page_wait += u32::from(matches!(stop, Stop::PageFault(_)));
    model.cp_time += host.spent.cp;
    model.user_times[id.0 as usize] += host.spent.guest;
    model.dispatcher.idle_processors -= 1;
    model.agenda.add(
        now + host.spent.total().ceil() as Micros,
        Event::BurstEnd(task, stop),
    );
    let (statistics, balloon) = (host.statistics, linux.balloon_pages(Driver::Virtio));
    cp.note_balloon(id, balloon.into());
    if let Some(statistics) = statistics {
        cp.note_stats(id, statistics);
    }
}

fn handle(cp: &mut Cp, event: Event) {
    match event {
        Event::Request(ticket) => send_request(cp, ticket),
        Event::Timeout(ticket) => cp.engine.clients.time_out(ticket),
        Event::BurstEnd(task, stop) => end_burst(cp, task, stop),
        Event::ChoresEnd => cp.engine.dispatcher.idle_processors += 1,
        Event::PageRead(task) => {
            if let Some(linux) = owner(cp, &task) {
                linux.cpus.in_page_wait -= 1;
                cp.engine.dispatcher.wanting_processor.push_back(task);
            }
        }
        Event::Wake(task) => make_ready(cp, task),
    }
}

fn send_request(cp: &mut Cp, ticket: Ticket) {
    let now = cp.now();
    let Some(request) = cp.engine.clients.begin(ticket, now, &mut cp.engine.agenda) else {
        return;
    };
    let Some(linux) = linux_of(cp, ticket.server).filter(|linux| linux.is_serving()) else {
        return cp.engine.clients.fail(ticket, now, &mut cp.engine.agenda);
    };
    for task in linux.accept(ticket, &request) {
        make_ready(cp, task);
    }
}

pub fn make_ready(cp: &mut Cp, task: Task) {
    if let Some(task) = owner(cp, &task).and_then(|linux| linux.cpus.acquire(task)) {
        cp.engine.dispatcher.wanting_processor.push_back(task);
    }
}

fn end_burst(cp: &mut Cp, task: Task, stop: Stop) {
    cp.engine.dispatcher.idle_processors += 1;
    let (now, in_debt) = (cp.now(), cp.storage.pool().free() < 0);
    let Some(linux) = owner(cp, &task) else {
        return;
    };
    let gives_up_cpu = matches!(stop, Stop::Sleep(_) | Stop::Killed | Stop::Done);
    let successor = gives_up_cpu.then(|| linux.cpus.release()).flatten();
    let model = &mut cp.engine;
    model.dispatcher.wanting_processor.extend(successor);
    match (stop, task.goal) {
        (Stop::PageFault(until), _) => model.agenda.add(until, Event::PageRead(task)),
        (Stop::NoFrames, _) if in_debt => model.dispatcher.wanting_frames.push(task),
        (Stop::NoFrames, _) => model.dispatcher.wanting_processor.push_back(task),
        (Stop::Sleep(until), _) => model.agenda.add(until, Event::Wake(task)),
        (Stop::Done, Goal::Reply(ticket)) => deliver(cp, ticket),
        (Stop::Done, Goal::Receive(ticket)) => model.clients.answer(ticket, now, &mut model.agenda),
        (Stop::Done, Goal::Boot) => listen(cp, task.guest),
        (Stop::Killed, Goal::Reply(ticket)) => model.clients.fail(ticket, now, &mut model.agenda),
        (Stop::Done | Stop::Killed, _) => {}
    }
}

/// A file has arrived only when the connection's client guest has taken it in.
fn deliver(cp: &mut Cp, ticket: Ticket) {
    let (now, model) = (cp.now(), &mut cp.engine);
    let client = model.client_guests.iter().cycle().nth(ticket.lane());
    let Some((&client, bytes)) = client.zip(model.clients.awaited_bytes(ticket)) else {
        return model.clients.answer(ticket, now, &mut model.agenda);
    };
    match linux_of(cp, client).filter(|linux| linux.is_serving()) {
        Some(linux) => {
            let task = linux.receive_file(ticket, bytes);
            make_ready(cp, task);
        }
        None => cp.engine.clients.fail(ticket, now, &mut cp.engine.agenda),
    }
}

/// What the kernel's `smsgiucv` driver does.
fn listen(cp: &mut Cp, id: GuestId) {
    let guest = cp.guest_mut(id).expect("the guest is logged on");
    guest.smsg = SmsgSetting::Iucv;
    guest.area.flags().listening.store(true, SeqCst);
}
