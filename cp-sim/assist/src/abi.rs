//! What this library does for QEMU: `CpsimAssist` in `cpsim-abi.h`.

use crate::balloon::{self, Request, Stat};
use crate::cpu::{Completion, Cpu, Exception, Interruption, Outcome};
use crate::ebcdic;
use crate::machine::Machine;
use crate::qemu::{ABI_VERSION, Qemu};
use crate::standby;
use crate::storage::{Access, Defer, pages_of};
use cp_control::DiskIpl;
use cp_link::{DiskOperation, DiskRequest, Extent, ToCp};
use std::ffi::{c_char, c_void};
use std::os::fd::AsRawFd;
use std::sync::OnceLock;

const READ_WRITE: i32 = 1;
const ON_DASD: i32 = 2;
const SHARED: i32 = 3;
const NOT_SHARED: i64 = -1;
const NO_DISK: i32 = -1;

type Loadparm = [u8; DiskIpl::LOADPARM_BYTES];
type Parm = [u8; DiskIpl::PARM_BYTES];

static MACHINE: OnceLock<Machine> = OnceLock::new();

fn machine() -> &'static Machine {
    MACHINE
        .get()
        .expect("QEMU gets these functions by attaching")
}

/// `CpsimCpu`. The registers are the caller's own, and nothing else uses them during the call.
#[repr(C)]
struct RawCpu<'a> {
    gprs: &'a std::cell::UnsafeCell<[u64; 16]>,
    psw_mask: u64,
    prefix: u64,
    index: u32,
}

impl RawCpu<'_> {
    fn with<T>(&self, instruction: impl FnOnce(&mut Cpu) -> T) -> T {
        instruction(&mut Cpu {
            qemu: &machine().storage.qemu,
            index: self.index as usize,
            // SAFETY: only this CPU's thread touches its registers, and it is in this call.
            gprs: unsafe { &mut *self.gprs.get() },
            psw_mask: self.psw_mask,
            prefix: self.prefix,
        })
    }
}

#[repr(C)]
pub struct Assist {
    cpu_access: extern "C" fn(u64, bool, bool) -> i32,
    device_access: extern "C" fn(u64, u64, bool, bool) -> u64,
    pin: extern "C" fn(u64, u64),
    unpin: extern "C" fn(u64, u64, bool),
    essa: extern "C" fn(u64, u32, bool) -> i32,
    changed: extern "C" fn(u64) -> bool,
    set_changed: extern "C" fn(u64, bool) -> bool,
    finish_alone: extern "C" fn(u32),
    wait_for_frames: extern "C" fn(),
    cpu_settled: extern "C" fn(u32) -> bool,
    defer_fault: extern "C" fn(&RawCpu, u64) -> bool,
    diagnose: extern "C" fn(&RawCpu, u32, u32, u32) -> i32,
    iucv: extern "C" fn(&RawCpu) -> i32,
    take_interruption: extern "C" fn(&RawCpu, u64, &mut std::mem::MaybeUninit<Interruption>),
    reset: extern "C" fn(),
    disk_start: unsafe extern "C" fn(u64, u32, u32, u64, *const Extent, usize),
    net_transmit: unsafe extern "C" fn(*const u8, usize),
    event_fd: extern "C" fn() -> i32,
    poll: extern "C" fn(),
    save: extern "C" fn(),
    will_restore: extern "C" fn() -> bool,
    restore: extern "C" fn() -> bool,
    balloon_pages: unsafe extern "C" fn(u32, *const Extent, usize) -> bool,
    balloon_size: extern "C" fn(u32),
    balloon_stats: unsafe extern "C" fn(*const Stat, usize),
    balloon_reset: extern "C" fn(),
    shared_frames: extern "C" fn(&mut std::mem::MaybeUninit<u64>) -> *const u8,
    shared_frame: extern "C" fn(u64) -> i64,
    device_read: extern "C" fn(u64, u64, &mut i64, bool) -> u64,
    pin_shared: extern "C" fn(u64, u64, u64),
    unpin_shared: extern "C" fn(u64, u64),
    take_turn: extern "C" fn() -> bool,
    end_turn: extern "C" fn(),
    kernel_parameters: extern "C" fn() -> *const c_char,
    console_output: unsafe extern "C" fn(*const u8, usize),
    ipl_device: extern "C" fn(&mut Loadparm, &mut Parm, &mut u32) -> i32,
    service_call: unsafe extern "C" fn(u32, *mut u8, usize),
    map_window: extern "C" fn(bool) -> *mut c_void,
    open_page: extern "C" fn(u64, bool, bool) -> i32,
}

static ASSIST: Assist = Assist {
    cpu_access,
    device_access,
    pin,
    unpin,
    essa,
    changed,
    set_changed,
    finish_alone,
    wait_for_frames,
    cpu_settled,
    defer_fault,
    diagnose,
    iucv,
    take_interruption,
    reset,
    disk_start,
    net_transmit,
    event_fd,
    poll,
    save,
    will_restore,
    restore,
    balloon_pages,
    balloon_size,
    balloon_stats,
    balloon_reset,
    shared_frames,
    shared_frame,
    device_read,
    pin_shared,
    unpin_shared,
    take_turn,
    end_turn,
    kernel_parameters,
    console_output,
    ipl_device,
    service_call,
    map_window,
    open_page,
};

#[unsafe(no_mangle)]
pub extern "C" fn cpsim_attach(qemu: &Qemu) -> Option<&'static Assist> {
    if qemu.version != ABI_VERSION {
        eprintln!("cpsim: this QEMU was built for another version of CP; run `cpsim setup`");
        return None;
    }
    let machine = Machine::attach(*qemu)
        .inspect_err(|error| eprintln!("cpsim: {error}"))
        .ok()?;
    MACHINE.set(machine).ok().map(|()| &ASSIST)
}

fn encode(outcome: Outcome) -> i32 {
    match outcome {
        Ok(Completion::ConditionCode(code)) => code.into(),
        Ok(Completion::KeepConditionCode) => 4,
        Ok(Completion::Unknown) => 5,
        Ok(Completion::FinishAlone) => 6,
        Err(exception) => -(exception as i32),
    }
}

extern "C" fn cpu_access(address: u64, store: bool, may_defer: bool) -> i32 {
    let storage = &machine().storage;
    let Some(page) = storage.page_at(address) else {
        return READ_WRITE;
    };
    encode_access(storage.cpu_access(page, store, Defer::for_cpu(may_defer)))
}

fn encode_access(access: Result<Access, Exception>) -> i32 {
    match access {
        Ok(Access::Granted { writable }) => writable.into(),
        Ok(Access::Shared) => SHARED,
        Ok(Access::Deferred) => ON_DASD,
        Err(exception) => encode(Err(exception)),
    }
}

extern "C" fn map_window(reports_faults: bool) -> *mut c_void {
    (machine().storage.map_window(reports_faults))
        .inspect_err(|error| eprintln!("cpsim: {error}"))
        .unwrap_or_default()
}

extern "C" fn open_page(address: u64, store: bool, may_defer: bool) -> i32 {
    let storage = &machine().storage;
    let page = storage.page_at(address).ok_or(Exception::Addressing);
    encode_access(page.and_then(|page| storage.open_page(page, store, Defer::for_cpu(may_defer))))
}

extern "C" fn device_access(address: u64, length: u64, store: bool, by_cp: bool) -> u64 {
    machine()
        .storage
        .device_access(address, length, store, Defer::for_device(by_cp))
}

extern "C" fn pin(address: u64, length: u64) {
    pages_of(address, length).for_each(|page| machine().storage.pages.pin(page));
}

extern "C" fn unpin(address: u64, length: u64, stored: bool) {
    pages_of(address, length).for_each(|page| machine().storage.pages.unpin(page, stored));
}

extern "C" fn shared_frames(size: &mut std::mem::MaybeUninit<u64>) -> *const u8 {
    let map = &machine().storage.shared.map;
    size.write(map.len() as u64);
    map.as_ptr()
}

extern "C" fn shared_frame(address: u64) -> i64 {
    let offset = machine().storage.shared_offset(address);
    offset.map_or(NOT_SHARED, u64::cast_signed)
}

extern "C" fn device_read(address: u64, length: u64, offset: &mut i64, by_cp: bool) -> u64 {
    let readable = machine()
        .storage
        .device_read(address, length, Defer::for_device(by_cp));
    *offset = readable.shared_offset.map_or(NOT_SHARED, u64::cast_signed);
    readable.length
}

extern "C" fn pin_shared(address: u64, offset: u64, length: u64) {
    machine().storage.pin_shared(address, offset, length);
}

extern "C" fn unpin_shared(offset: u64, length: u64) {
    machine().storage.unpin_shared(offset, length);
}

extern "C" fn essa(address: u64, code: u32, problem_state: bool) -> i32 {
    let result = machine().storage.essa(address, code, problem_state);
    result.map_or_else(|exception| encode(Err(exception)), i32::from)
}

extern "C" fn changed(address: u64) -> bool {
    let storage = &machine().storage;
    storage
        .page_at(address)
        .is_some_and(|page| storage.pages.table.get(page).changed())
}

extern "C" fn set_changed(address: u64, changed: bool) -> bool {
    let storage = &machine().storage;
    (storage.page_at(address)).is_some_and(|page| storage.set_changed(page, changed))
}

extern "C" fn finish_alone(cpu: u32) {
    machine().finish_alone(cpu as usize);
}

extern "C" fn wait_for_frames() {
    machine().storage.wait_to_run();
}

extern "C" fn take_turn() -> bool {
    let storage = &machine().storage;
    storage.dispatcher.take_turn(storage.flags())
}

extern "C" fn end_turn() {
    let storage = &machine().storage;
    storage.dispatcher.rest(storage.flags());
}

extern "C" fn cpu_settled(cpu: u32) -> bool {
    machine().storage.cpu_settled(cpu as usize)
}

extern "C" fn defer_fault(cpu: &RawCpu, address: u64) -> bool {
    let page = machine().storage.page_at(address);
    page.is_some_and(|page| cpu.with(|cpu| machine().defer_fault(cpu, page)))
}

extern "C" fn diagnose(cpu: &RawCpu, code: u32, rx: u32, ry: u32) -> i32 {
    encode(cpu.with(|cpu| machine().diagnose(cpu, code, (rx as usize, ry as usize))))
}

extern "C" fn iucv(cpu: &RawCpu) -> i32 {
    encode(cpu.with(|cpu| machine().iucv(cpu)))
}

extern "C" fn take_interruption(
    cpu: &RawCpu,
    cr0: u64,
    into: &mut std::mem::MaybeUninit<Interruption>,
) {
    into.write(cpu.with(|cpu| machine().take_interruption(cpu, cr0)));
}

extern "C" fn reset() {
    machine().reset();
}

/// # Safety
/// Unless `count` is zero, `extents` must point to that many of them.
unsafe extern "C" fn disk_start(
    tag: u64,
    handle: u32,
    operation: u32,
    offset: u64,
    extents: *const Extent,
    count: usize,
) {
    // SAFETY: the caller's promise covers each index below `count`.
    let extents = (0..count)
        .map(|index| unsafe { extents.add(index).read() })
        .collect();
    let operation = [
        DiskOperation::Read,
        DiskOperation::Write,
        DiskOperation::Flush,
    ][operation as usize];
    let request = DiskRequest {
        tag,
        handle: handle as u16,
        operation,
        offset,
        extents,
    };
    machine().storage.link.notify(ToCp::Disk(request));
}

/// # Safety
/// `frame` must point to `length` bytes that are QEMU's own, not the guest's.
unsafe extern "C" fn net_transmit(frame: *const u8, length: usize) {
    // SAFETY: the caller's promise.
    machine().net_transmit(unsafe { std::slice::from_raw_parts(frame, length) });
}

extern "C" fn kernel_parameters() -> *const c_char {
    machine().kernel_parameters.as_ptr()
}

/// # Safety
/// `output` must point to `length` bytes that are QEMU's own, not the guest's.
unsafe extern "C" fn console_output(output: *const u8, length: usize) {
    // SAFETY: the caller's promise.
    machine().console_output(unsafe { std::slice::from_raw_parts(output, length) });
}

extern "C" fn ipl_device(loadparm: &mut Loadparm, parm: &mut Parm, parm_length: &mut u32) -> i32 {
    let Some(ipl) = machine().ipl() else {
        return NO_DISK;
    };
    *loadparm = ebcdic::encode_name(&ipl.loadparm);
    let text = ebcdic::encode(&ipl.parm);
    let length = text.len().min(parm.len());
    parm[..length].copy_from_slice(&text[..length]);
    *parm_length = length as u32;
    ipl.device.into()
}

/// # Safety
/// `block` must point to `length` bytes that are QEMU's own copy, not the guest's.
unsafe extern "C" fn service_call(command: u32, block: *mut u8, length: usize) {
    // SAFETY: the caller's promise.
    let block = unsafe { std::slice::from_raw_parts_mut(block, length) };
    standby::serve(&machine().storage, command, block);
}

extern "C" fn event_fd() -> i32 {
    machine().poll_set.as_raw_fd()
}

extern "C" fn poll() {
    machine().poll();
}

extern "C" fn save() {
    machine().save();
}

extern "C" fn will_restore() -> bool {
    machine().will_restore()
}

extern "C" fn restore() -> bool {
    let restored = machine().restore();
    restored
        .inspect_err(|error| eprintln!("cpsim: cannot read the saved system: {error}"))
        .is_ok()
}

/// # Safety
/// `extents` must point to `count` of them.
unsafe extern "C" fn balloon_pages(request: u32, extents: *const Extent, count: usize) -> bool {
    let request = [Request::Inflate, Request::Deflate, Request::Report][request as usize];
    // SAFETY: the caller's promise.
    let extents = unsafe { std::slice::from_raw_parts(extents, count) };
    balloon::serve(&machine().storage, request, extents)
}

extern "C" fn balloon_size(pages: u32) {
    machine().storage.link.notify(ToCp::BalloonSize(pages));
}

/// # Safety
/// `stats` must point to `count` of them.
unsafe extern "C" fn balloon_stats(stats: *const Stat, count: usize) {
    // SAFETY: the caller's promise.
    let stats = balloon::statistics(unsafe { std::slice::from_raw_parts(stats, count) });
    machine().storage.link.notify(ToCp::Stats(Box::new(stats)));
}

extern "C" fn balloon_reset() {
    machine().storage.link.notify(ToCp::BalloonReset);
}
