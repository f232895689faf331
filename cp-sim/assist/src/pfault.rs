//! DIAGNOSE X'258': the guest hears of page faults, so that it can run another task meanwhile.

use crate::cpu::{Completion, Cpu, Exception, Interruption, Outcome};
use cp_link::PageNotice;
use serde::{Deserialize, Serialize};
use std::collections::VecDeque;

/// The service-signal subclass mask in control register 0.
pub const SUBCLASS: u64 = 0x200;

const INTERRUPTION_CODE: u16 = 0x2603;
const STARTED: u16 = 0x0600;
const ENDED: u16 = 0x0680;
/// Faults that one CPU may have open; beyond that it waits for the page.
const MAX_OPEN_FAULTS: usize = 256;

const FUNCTION_TOKEN: u16 = 0;
const FUNCTION_CANCEL: u16 = 1;
const ALREADY_SO: u64 = 4;

#[derive(Clone, Copy, Deserialize, Serialize)]
struct Request {
    token_address: u64,
    select_mask: u64,
    compare_mask: u64,
}

/// One CPU's handshake.
#[derive(Clone, Default, Deserialize, Serialize)]
pub struct PageFaults {
    request: Option<Request>,
    generation: u32,
    open: usize,
    started: Option<u64>,
    ended: VecDeque<u64>,
}

impl PageFaults {
    pub fn diagnose_258(&mut self, cpu: &mut Cpu, (rx, ry): (usize, usize)) -> Outcome {
        let address = cpu.address_in(rx);
        if !address.is_multiple_of(8) {
            return Err(Exception::Specification);
        }
        let mut block = [0; 40];
        cpu.read(address, &mut block)?;
        let halfword = |at: usize| u16::from_be_bytes([block[at], block[at + 1]]);
        let doubleword = |at: usize| u64::from_be_bytes(std::array::from_fn(|n| block[at + n]));
        if halfword(0) != 0x258 || halfword(4) < 5 || halfword(6) != 2 {
            return Err(Exception::Specification);
        }
        let request = Request {
            token_address: doubleword(8),
            select_mask: doubleword(16),
            compare_mask: doubleword(24),
        };
        let was_on = self.request.is_some();
        cpu.gprs[ry] = match halfword(2) {
            FUNCTION_TOKEN => {
                if !request.token_address.is_multiple_of(8)
                    || request.compare_mask & !request.select_mask != 0
                {
                    return Err(Exception::Specification);
                }
                cpu.check_range(request.token_address, 8)?;
                self.request.get_or_insert(request);
                if was_on { ALREADY_SO } else { 0 }
            }
            FUNCTION_CANCEL => {
                // Tasks that wait already must still be woken, so their notices stay valid.
                self.request = None;
                if was_on { 0 } else { ALREADY_SO }
            }
            _ => return Err(Exception::Specification),
        };
        Ok(Completion::KeepConditionCode)
    }

    /// Queues the first interruption, if the guest wants to hear of a fault under this PSW.
    pub fn start(&mut self, cpu: &Cpu) -> Option<PageNotice> {
        let request = self.request.filter(|_| self.open < MAX_OPEN_FAULTS)?;
        if cpu.psw_mask & request.select_mask != request.compare_mask {
            return None;
        }
        let mut token = [0; 8];
        cpu.read(request.token_address, &mut token).ok()?;
        let token = u64::from_be_bytes(token);
        self.started = Some(token);
        self.open += 1;
        Some(PageNotice {
            cpu: cpu.index as u32,
            token,
            generation: self.generation,
        })
    }

    pub fn end(&mut self, notice: PageNotice) {
        if notice.generation == self.generation {
            self.ended.push_back(notice.token);
        }
    }

    /// Whether CP still owes this CPU a notice.
    pub fn awaits_page(&self) -> bool {
        self.open > self.ended.len()
    }

    pub fn is_pending(&self) -> bool {
        self.started.is_some() || !self.ended.is_empty()
    }

    pub fn take(&mut self) -> Option<Interruption> {
        let (parameter, subcode) = match self.started.take() {
            Some(token) => (token, STARTED),
            None => (self.ended.pop_front()?, ENDED),
        };
        self.open -= usize::from(subcode == ENDED);
        Some(Interruption {
            parameter,
            code: INTERRUPTION_CODE,
            subcode,
        })
    }

    pub fn reset(&mut self) {
        *self = Self {
            generation: self.generation.wrapping_add(1),
            ..Self::default()
        };
    }
}
