//! IUCV, as far as one path to the `*MSG` system service needs it.

use crate::cpu::{Completion, Cpu, Exception, Interruption, Outcome};
use crate::ebcdic;
use cp_control::SpecialMessage;
use cp_link::{Flags, MESSAGE_LIMIT};
use serde::{Deserialize, Serialize};
use std::collections::VecDeque;
use std::sync::atomic::Ordering::SeqCst;

/// The IUCV subclass mask in control register 0.
pub const SUBCLASS: u64 = 0x2;

const INTERRUPTION_CODE: u16 = 0x4000;
const MAX_CONNECTIONS: u32 = 64;
const PATH: u16 = 0;
const SMSG_CLASS: u32 = 4;

// Function codes, in general register 0.
const QUERY: u32 = 0;
const RETRIEVE_BUFFER: u32 = 2;
const RECEIVE: u32 = 5;
const REJECT: u32 = 8;
const CONNECT: u32 = 11;
const DECLARE_BUFFER: u32 = 12;
const SEVER: u32 = 15;
const SET_MASK: u32 = 16;
const SET_CONTROL_MASK: u32 = 17;

// Bits of the two masks.
const ENABLE_MESSAGES: u8 = 0x80;
const ENABLE_CONTROL: u8 = 0x08;
const ENABLE_CONNECTION_COMPLETE: u8 = 0x40;

// Flags: which fields select a message, and that no reply is expected.
const BY_CLASS: u8 = 0x01;
const BY_PATH: u8 = 0x02;
const BY_ID: u8 = 0x04;
const ONE_WAY: u8 = 0x10;

// Interruption types.
const CONNECTION_COMPLETE: u8 = 2;
const MESSAGE_PENDING: u8 = 9;

/// What a function reports. An error code goes into the list, with condition code 1.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Status {
    Done = 0,
    BadPath = 1,
    BufferTooShort = 5,
    NotLoggedOn = 11,
    TargetHasMaxConnections = 14,
    BadService = 16,
    AlreadyDeclared = 19,
    /// Condition code 2.
    NoMessage = 0xff,
}

/// A parameter list or an interruption buffer.
struct List([u8; 40]);

impl List {
    const FLAGS: usize = 2;
    const CODE: usize = 3;
    const MESSAGE_ID: usize = 4;
    const CLASS: usize = 8;
    const TARGET: std::ops::Range<usize> = 8..16;
    const BUFFER: usize = 12;
    const LENGTH: usize = 16;

    fn path(&self) -> u16 {
        u16::from_be_bytes([self.0[0], self.0[1]])
    }

    fn word(&self, at: usize) -> u32 {
        u32::from_be_bytes(std::array::from_fn(|n| self.0[at + n]))
    }

    fn set_word(&mut self, at: usize, value: u32) {
        self.0[at..at + 4].copy_from_slice(&value.to_be_bytes());
    }

    fn buffer(&self) -> u64 {
        u64::from(self.word(Self::BUFFER) & 0x7fff_ffff)
    }

    fn describe_path(&mut self) {
        self.0[..2].copy_from_slice(&PATH.to_be_bytes());
        self.0[4..6].copy_from_slice(&(MESSAGE_LIMIT as u16).to_be_bytes());
    }

    fn describe(&mut self, message: &Message) {
        self.0[..2].copy_from_slice(&PATH.to_be_bytes());
        self.0[Self::FLAGS] = BY_CLASS | BY_PATH | BY_ID | ONE_WAY;
        self.set_word(Self::MESSAGE_ID, message.id);
        self.set_word(Self::CLASS, SMSG_CLASS);
    }
}

#[derive(Clone, Deserialize, Serialize)]
struct Message {
    id: u32,
    /// What the guest has not received yet.
    body: Vec<u8>,
    announced: bool,
}

#[derive(Clone, Copy, Deserialize, Serialize)]
struct Listener {
    buffer: u64,
    mask: u8,
    control_mask: u8,
}

#[derive(Clone, Deserialize, Serialize)]
pub struct Iucv {
    /// For each CPU that has declared a buffer.
    listeners: Vec<Option<Listener>>,
    connected: bool,
    connection_unannounced: bool,
    messages: VecDeque<Message>,
    last_id: u32,
}

impl Iucv {
    pub fn new(cpus: usize) -> Self {
        Self {
            listeners: vec![None; cpus],
            connected: false,
            connection_unannounced: false,
            messages: VecDeque::new(),
            last_id: 0,
        }
    }

    pub fn execute(&mut self, cpu: &mut Cpu, flags: &Flags) -> Outcome {
        let function = cpu.gprs[0] as u32;
        if function == QUERY {
            cpu.set_low_word(0, size_of::<List>() as u32);
            cpu.gprs[1] = MAX_CONNECTIONS.into();
            return Ok(Completion::ConditionCode(0));
        }
        if function != DECLARE_BUFFER && self.listeners[cpu.index].is_none() {
            return Err(Exception::Operation);
        }
        let handler = match function {
            RETRIEVE_BUFFER => {
                self.listeners[cpu.index] = None;
                if self.listeners.iter().all(Option::is_none) {
                    self.disconnect(flags);
                }
                return Ok(Completion::ConditionCode(0));
            }
            DECLARE_BUFFER => Self::declare_buffer,
            SET_MASK => Self::set_mask,
            SET_CONTROL_MASK => Self::set_control_mask,
            CONNECT => Self::connect,
            SEVER => Self::sever,
            RECEIVE => Self::receive,
            REJECT => Self::reject,
            _ => return Err(Exception::Operation),
        };
        let address = cpu.address_in(1);
        if !address.is_multiple_of(8) {
            return Err(Exception::Specification);
        }
        let mut list = List([0; 40]);
        cpu.read(address, &mut list.0)?;
        let status = handler(self, cpu, &mut list, flags)?;
        if status == Status::NoMessage {
            return Ok(Completion::ConditionCode(2));
        }
        list.0[List::CODE] = status as u8;
        cpu.write(address, &list.0)?;
        Ok(Completion::ConditionCode(u8::from(status != Status::Done)))
    }

    fn declare_buffer(
        &mut self,
        cpu: &Cpu,
        list: &mut List,
        _: &Flags,
    ) -> Result<Status, Exception> {
        if self.listeners[cpu.index].is_some() {
            return Ok(Status::AlreadyDeclared);
        }
        cpu.check_range(list.buffer(), size_of::<List>() as u64)?;
        self.listeners[cpu.index] = Some(Listener {
            buffer: list.buffer(),
            mask: !0,
            control_mask: !0,
        });
        Ok(Status::Done)
    }

    fn listener(&mut self, cpu: &Cpu) -> Result<&mut Listener, Exception> {
        self.listeners[cpu.index]
            .as_mut()
            .ok_or(Exception::Operation)
    }

    fn set_mask(&mut self, cpu: &Cpu, list: &mut List, _: &Flags) -> Result<Status, Exception> {
        self.listener(cpu)?.mask = list.0[0];
        Ok(Status::Done)
    }

    fn set_control_mask(
        &mut self,
        cpu: &Cpu,
        list: &mut List,
        _: &Flags,
    ) -> Result<Status, Exception> {
        self.listener(cpu)?.control_mask = list.0[0];
        Ok(Status::Done)
    }

    fn connect(&mut self, _: &Cpu, list: &mut List, flags: &Flags) -> Result<Status, Exception> {
        let target = ebcdic::decode(&list.0[List::TARGET]);
        Ok(match target.trim_end() {
            "*MSG" if self.connected => Status::TargetHasMaxConnections,
            "*MSG" => {
                (self.connected, self.connection_unannounced) = (true, true);
                flags.listening.store(true, SeqCst);
                list.describe_path();
                Status::Done
            }
            service if service.starts_with('*') => Status::BadService,
            _ => Status::NotLoggedOn,
        })
    }

    fn sever(&mut self, _: &Cpu, list: &mut List, flags: &Flags) -> Result<Status, Exception> {
        if !self.connected || list.path() != PATH {
            return Ok(Status::BadPath);
        }
        self.disconnect(flags);
        Ok(Status::Done)
    }

    fn select(&self, list: &List) -> Result<usize, Status> {
        let by = |flag: u8| list.0[List::FLAGS] & flag != 0;
        if by(BY_PATH) && (!self.connected || list.path() != PATH) {
            return Err(Status::BadPath);
        }
        let matches = |message: &Message| {
            (!by(BY_ID) || message.id == list.word(List::MESSAGE_ID))
                && (!by(BY_CLASS) || list.word(List::CLASS) == SMSG_CLASS)
        };
        self.messages
            .iter()
            .position(matches)
            .ok_or(Status::NoMessage)
    }

    fn receive(&mut self, cpu: &Cpu, list: &mut List, flags: &Flags) -> Result<Status, Exception> {
        let index = match self.select(list) {
            Ok(index) => index,
            Err(status) => return Ok(status),
        };
        let message = &mut self.messages[index];
        let room = list.word(List::LENGTH) as usize;
        let moved = room.min(message.body.len());
        cpu.write(list.buffer(), &message.body[..moved])?;
        message.body.drain(..moved);
        list.describe(message);
        list.set_word(List::BUFFER, list.buffer() as u32 + moved as u32);
        if !message.body.is_empty() {
            list.set_word(List::LENGTH, message.body.len() as u32);
            return Ok(Status::BufferTooShort);
        }
        list.set_word(List::LENGTH, (room - moved) as u32);
        self.remove(index, flags);
        Ok(Status::Done)
    }

    fn reject(&mut self, _: &Cpu, list: &mut List, flags: &Flags) -> Result<Status, Exception> {
        Ok(self
            .select(list)
            .map(|index| self.remove(index, flags))
            .err()
            .unwrap_or(Status::Done))
    }

    fn remove(&mut self, index: usize, flags: &Flags) {
        self.messages.remove(index);
        flags.messages_waiting.fetch_sub(1, SeqCst);
    }

    fn disconnect(&mut self, flags: &Flags) {
        (self.connected, self.connection_unannounced) = (false, false);
        flags.listening.store(false, SeqCst);
        flags
            .messages_waiting
            .fetch_sub(self.messages.len() as u32, SeqCst);
        self.messages.clear();
    }

    pub fn reset(&mut self, flags: &Flags) {
        self.listeners.fill(None);
        self.disconnect(flags);
    }

    /// Tells a new CP what it would have seen happen before the machine was saved.
    pub fn announce_restored(&self, flags: &Flags) {
        flags.listening.store(self.connected, SeqCst);
        let waiting = self.messages.len() as u32;
        flags.messages_waiting.store(waiting, SeqCst);
    }

    pub fn deliver(&mut self, message: &SpecialMessage, flags: &Flags) {
        let body = [
            &ebcdic::encode_name(&message.sender)[..],
            &ebcdic::encode(&message.text),
        ]
        .concat();
        self.last_id = self.last_id.wrapping_add(1);
        self.messages.push_back(Message {
            id: self.last_id,
            body,
            announced: false,
        });
        if !self.connected {
            self.disconnect(flags);
        }
    }

    /// The type of the interruption that this CPU would take next.
    fn next_for(&self, cpu: usize) -> Option<u8> {
        let listener = self.listeners[cpu]?;
        if self.connection_unannounced
            && listener.mask & ENABLE_CONTROL != 0
            && listener.control_mask & ENABLE_CONNECTION_COMPLETE != 0
        {
            return Some(CONNECTION_COMPLETE);
        }
        let unannounced = self.messages.iter().any(|message| !message.announced);
        (unannounced && listener.mask & ENABLE_MESSAGES != 0).then_some(MESSAGE_PENDING)
    }

    pub fn is_pending(&self, cpu: usize) -> bool {
        self.next_for(cpu).is_some()
    }

    /// Fills the CPU's buffer now, not when the event was queued: there is only one.
    pub fn take(&mut self, cpu: &Cpu) -> Option<Interruption> {
        let mut list = List([0; 40]);
        list.0[List::CODE] = self.next_for(cpu.index)?;
        if list.0[List::CODE] == CONNECTION_COMPLETE {
            self.connection_unannounced = false;
            list.describe_path();
        } else {
            let message = self
                .messages
                .iter_mut()
                .find(|message| !message.announced)?;
            message.announced = true;
            list.describe(message);
            list.set_word(List::LENGTH, message.body.len() as u32);
        }
        // A guest that has let its buffer be discarded loses the details.
        let _ = cpu.write(self.listeners[cpu.index]?.buffer, &list.0);
        Some(Interruption {
            code: INTERRUPTION_CODE,
            ..Interruption::default()
        })
    }
}
