//! DIAGNOSE X'0C', X'204' and X'2FC': the processor and storage figures that hyptop shows.

use crate::cpu::{Completion, Cpu, Exception, Outcome, PAGE};
use crate::ebcdic;
use crate::link::Link;
use cp_link::{Answer, Call, GuestUsage, Usage};
use rustix::time::{ClockId, clock_gettime};
use std::time::SystemTime;

const SIMPLE_PARTITION_LIST: u32 = 4;
const SUBCODE_NOT_SUPPORTED: u64 = 4;

const RECORD_FORMAT: u32 = 2;
const RECORD_BYTES: usize = 112;
const BUFFER_TOO_SMALL: i64 = -2;
const NOT_AUTHORIZED: i64 = -8;

fn aligned(address: u64, boundary: u64) -> Result<u64, Exception> {
    address
        .is_multiple_of(boundary)
        .then_some(address)
        .ok_or(Exception::Specification)
}

/// The pseudo timer: date, time, and this CPU's virtual and total microseconds.
pub fn diagnose_0c(cpu: &Cpu, (rx, _): (usize, usize)) -> Outcome {
    let now = humantime::format_rfc3339_seconds(SystemTime::now()).to_string();
    let (year, month, day, time) = (&now[2..4], &now[5..7], &now[8..10], &now[11..19]);
    // Each virtual CPU has a thread of its own, and this is it.
    let used = clock_gettime(ClockId::ThreadCPUTime);
    let used_us = (used.tv_sec * 1_000_000 + used.tv_nsec / 1000).to_be_bytes();
    let mut area = ebcdic::encode(&format!("{month}/{day}/{year}{time}"));
    area.extend([used_us, used_us].as_flattened());
    cpu.write(aligned(cpu.address_in(rx), 8)?, &area)?;
    Ok(Completion::KeepConditionCode)
}

/// Linux uses X'2FC' only if this works. A page of zeros is a list of no logical partitions.
pub fn diagnose_204(cpu: &mut Cpu, (rx, ry): (usize, usize)) -> Outcome {
    cpu.gprs[ry] = if cpu.gprs[ry] as u32 == SIMPLE_PARTITION_LIST {
        cpu.write(aligned(cpu.address_in(rx), PAGE)?, &[0; PAGE as usize])?;
        0
    } else {
        SUBCODE_NOT_SUPPORTED
    };
    Ok(Completion::KeepConditionCode)
}

/// One record for each guest asked about. Rx returns the room left over, negative if it fell short.
pub fn diagnose_2fc(link: &Link, cpu: &mut Cpu, (rx, ry): (usize, usize)) -> Outcome {
    let mut list = [0; 32];
    access_logical(cpu, cpu.address_in(rx), &mut list, false)?;
    let buffer = u64::from_be_bytes(std::array::from_fn(|n| list[16 + n]));
    let word = |at: usize| u32::from_be_bytes(std::array::from_fn(|n| list[at + n]));
    if word(28) != RECORD_FORMAT {
        return Err(Exception::Specification);
    }
    let usage = match link.call(Call::Usage) {
        Answer::Usage(usage) => usage,
        answer => unreachable!("CP answered a query of usage with {answer:?}"),
    };
    let mut records = records(&usage, ebcdic::decode(&list[..8]).trim_end());
    let residual = i64::from(word(24)) - records.len() as i64;
    let code = if records.is_empty() {
        NOT_AUTHORIZED
    } else if residual < 0 {
        BUFFER_TOO_SMALL
    } else {
        access_logical(cpu, buffer, &mut records, true)?;
        0
    };
    (cpu.gprs[rx], cpu.gprs[ry]) = (residual as u64, code as u64);
    Ok(Completion::KeepConditionCode)
}

/// Unlike the other DIAGNOSE codes, X'2FC' takes virtual addresses.
fn access_logical(cpu: &Cpu, address: u64, bytes: &mut [u8], store: bool) -> Result<(), Exception> {
    cpu.qemu
        .access_logical(address, bytes, store)
        .then_some(())
        .ok_or(Exception::Addressing)
}

/// Blanks name the caller, and `*` every guest that it may see.
fn records(usage: &Usage, wanted: &str) -> Vec<u8> {
    let wanted = if wanted.is_empty() {
        &usage.caller
    } else {
        wanted
    };
    let guests = usage
        .guests
        .iter()
        .filter(|guest| wanted == "*" || guest.userid == wanted);
    guests
        .flat_map(|guest| record(guest, usage.processors))
        .collect()
}

/// CP has no shares and takes no state samples, so those fields stay zero.
fn record(guest: &GuestUsage, processors: u32) -> Vec<u8> {
    let microseconds = |seconds: f64| (seconds * 1e6) as u64;
    let kib = |pages: u64| pages * PAGE / 1024;
    let (flags, shared_kib) = (0, 0);
    let doublewords = [
        microseconds(guest.cpu_s),
        microseconds(guest.connected_s),
        kib(guest.reserved_pages),
        kib(guest.storage_pages),
        shared_kib,
        kib(guest.resident_pages),
    ];
    let (real, logical, defined, operating) = (processors, processors, guest.cpus, guest.cpus);
    let name = ebcdic::encode_name(&guest.userid);

    let mut record = [RECORD_FORMAT, flags].map(u32::to_be_bytes).concat();
    record.extend(doublewords.map(u64::to_be_bytes).as_flattened());
    record.extend(
        [real, logical, defined, operating]
            .map(u32::to_be_bytes)
            .as_flattened(),
    );
    record.resize(RECORD_BYTES - name.len(), 0);
    record.extend(name);
    record
}
