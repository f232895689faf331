//! A CPU in the middle of an instruction that CP handles, and how that instruction can end.

use crate::qemu::Qemu;
use cp_core::PAGE_BYTES;

pub const PAGE: u64 = PAGE_BYTES as u64;
pub const PREFIX_BYTES: u64 = 2 * PAGE;

const PSW_EXTENDED_ADDRESSING: u64 = 1 << 32;
const PSW_BASIC_ADDRESSING: u64 = 1 << 31;

/// Program interruption codes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exception {
    Operation = 0x01,
    PrivilegedOperation = 0x02,
    Addressing = 0x05,
    Specification = 0x06,
    BlockVolatility = 0x1a,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Completion {
    ConditionCode(u8),
    KeepConditionCode,
    /// Not an instruction of CP's.
    Unknown,
    /// The rest needs every CPU stopped.
    FinishAlone,
}

pub type Outcome = Result<Completion, Exception>;

/// An external interruption: `CpsimInterruption` in `cpsim-abi.h`.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Interruption {
    pub parameter: u64,
    pub code: u16,
    pub subcode: u16,
}

pub struct Cpu<'a> {
    pub qemu: &'a Qemu,
    pub index: usize,
    pub gprs: &'a mut [u64; 16],
    pub psw_mask: u64,
    pub prefix: u64,
}

impl Cpu<'_> {
    /// A register's contents as an address in the current addressing mode.
    pub fn address_in(&self, register: usize) -> u64 {
        self.gprs[register]
            & match self.psw_mask {
                mask if mask & PSW_EXTENDED_ADDRESSING != 0 => u64::MAX,
                mask if mask & PSW_BASIC_ADDRESSING != 0 => (1 << 31) - 1,
                _ => (1 << 24) - 1,
            }
    }

    pub fn set_low_word(&mut self, register: usize, value: u32) {
        self.gprs[register] = self.gprs[register] & !u64::from(u32::MAX) | u64::from(value);
    }

    pub fn check_range(&self, real: u64, length: u64) -> Result<(), Exception> {
        let inside = real
            .checked_add(length)
            .is_some_and(|end| end <= self.qemu.storage_size);
        inside.then_some(()).ok_or(Exception::Addressing)
    }

    pub fn read(&self, real: u64, bytes: &mut [u8]) -> Result<(), Exception> {
        self.by_pages(real, bytes.len(), |absolute, part| {
            self.qemu.read(absolute, &mut bytes[part])
        })
    }

    pub fn write(&self, real: u64, bytes: &[u8]) -> Result<(), Exception> {
        self.by_pages(real, bytes.len(), |absolute, part| {
            self.qemu.write(absolute, &bytes[part])
        })
    }

    /// An unused or discarded operand counts as outside storage.
    fn by_pages(
        &self,
        real: u64,
        length: usize,
        mut access: impl FnMut(u64, std::ops::Range<usize>) -> bool,
    ) -> Result<(), Exception> {
        self.check_range(real, length as u64)?;
        let mut done = 0;
        while done < length {
            let address = real + done as u64;
            let end = length.min(done + (PAGE - address % PAGE) as usize);
            if !access(absolute(address, self.prefix), done..end) {
                return Err(Exception::Addressing);
            }
            done = end;
        }
        Ok(())
    }
}

/// Prefixing swaps the first two pages with the two at the prefix.
pub fn absolute(real: u64, prefix: u64) -> u64 {
    if real < PREFIX_BYTES {
        real + prefix
    } else if (prefix..prefix + PREFIX_BYTES).contains(&real) {
        real - prefix
    } else {
        real
    }
}
