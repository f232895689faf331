//! DIAGNOSE X'08': the guest issues CP commands.

use crate::cpu::{Completion, Cpu, Exception, Outcome};
use crate::ebcdic;
use crate::link::Link;
use cp_link::{Answer, Call};

const MAX_COMMAND_BYTES: usize = 240;
const WANTS_RESPONSE: u64 = 0x4000_0000;

pub fn diagnose_8(link: &Link, cpu: &mut Cpu, (rx, ry): (usize, usize)) -> Outcome {
    let length = (cpu.gprs[ry] & 0xff_ffff) as usize;
    if length > MAX_COMMAND_BYTES {
        return Err(Exception::Specification);
    }
    let buffer = (cpu.gprs[ry] & WANTS_RESPONSE != 0)
        .then(|| buffer(cpu, rx, ry))
        .transpose()?;
    let mut command = vec![0; length];
    cpu.read(cpu.address_in(rx), &mut command)?;

    let call = Call::Command {
        text: ebcdic::decode(&command),
        collect: buffer.is_some(),
    };
    let response = match link.call(call) {
        Answer::Command(response) => response,
        answer => unreachable!("CP answered a command with {answer:?}"),
    };
    let Some((address, room)) = buffer else {
        cpu.set_low_word(ry, response.rc);
        return Ok(Completion::KeepConditionCode);
    };

    let lines = response
        .lines
        .iter()
        .map(|line| ebcdic::encode(&format!("{line}\n")));
    let (mut text, mut fitting) = (Vec::new(), 0);
    for line in lines {
        text.extend(line);
        if text.len() <= room {
            fitting = text.len();
        }
    }
    cpu.write(address, &text[..fitting])?;
    let left_over = text.len() - fitting;
    cpu.set_low_word(ry, response.rc);
    cpu.set_low_word(
        ry + 1,
        if left_over > 0 { left_over } else { fitting } as u32,
    );
    Ok(Completion::ConditionCode(u8::from(left_over > 0)))
}

/// The response buffer's address and size, which are in the registers after Rx and Ry.
fn buffer(cpu: &Cpu, rx: usize, ry: usize) -> Result<(u64, usize), Exception> {
    if rx == 15 || ry == 15 || rx.abs_diff(ry) < 2 {
        return Err(Exception::Specification);
    }
    let (address, room) = (cpu.address_in(rx + 1), cpu.gprs[ry + 1] as i32);
    if room <= 0 {
        return Err(Exception::Specification);
    }
    cpu.check_range(address, room as u64)?;
    Ok((address, room as usize))
}
