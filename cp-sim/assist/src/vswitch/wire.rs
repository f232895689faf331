//! The Ethernet under the TCP stack. With only two stations, the stack need not know of it.

use super::dhcp;
use crate::qemu::Qemu;
use smoltcp::phy::{Checksum, Device, DeviceCapabilities, Medium, RxToken, TxToken};
use smoltcp::time::Instant;
use smoltcp::wire::{
    ArpOperation, ArpPacket, ArpRepr, ETHERNET_HEADER_LEN, EthernetAddress, EthernetFrame,
    EthernetProtocol, EthernetRepr, IpProtocol, Ipv4Address, Ipv4Packet, TcpPacket,
};

pub const HOST_ADDRESS: Ipv4Address = Ipv4Address::new(10, 0, 2, 2);
pub const GUEST_ADDRESS: Ipv4Address = Ipv4Address::new(10, 0, 2, 15);

const HOST_MAC: EthernetAddress = EthernetAddress([0x52, 0x55, 10, 0, 2, 2]);
/// What QEMU gives a machine's first network device.
const DEFAULT_GUEST_MAC: EthernetAddress = EthernetAddress([0x52, 0x54, 0x00, 0x12, 0x34, 0x56]);
const MTU: usize = 65520;

pub struct Wire {
    qemu: Qemu,
    guest_mac: EthernetAddress,
    /// The guest has sent a frame since its last reset.
    pub guest_is_up: bool,
}

/// The wire as the TCP stack sees it, with at most one packet waiting.
pub struct Port<'a> {
    wire: &'a Wire,
    packet: Option<Packet<'a>>,
}

pub struct Packet<'a>(&'a [u8]);

impl Wire {
    pub fn new(qemu: Qemu) -> Self {
        Self {
            qemu,
            guest_mac: DEFAULT_GUEST_MAC,
            guest_is_up: false,
        }
    }

    pub fn idle(&self) -> Port<'_> {
        Port {
            wire: self,
            packet: None,
        }
    }

    /// Takes a frame from the guest, and returns it if it is for the TCP stack.
    pub fn arrive<'a>(&'a mut self, frame: &'a [u8]) -> Option<Port<'a>> {
        let frame = EthernetFrame::new_checked(frame).ok()?;
        (self.guest_mac, self.guest_is_up) = (frame.src_addr(), true);
        match frame.ethertype() {
            EthernetProtocol::Ipv4 => match dhcp::answer(frame.payload()) {
                Some(reply) => {
                    let fill = |payload: &mut [u8]| payload.copy_from_slice(&reply);
                    self.send(EthernetProtocol::Ipv4, reply.len(), fill);
                    None
                }
                None => Some(Port {
                    wire: self,
                    packet: Some(Packet(frame.payload())),
                }),
            },
            EthernetProtocol::Arp => {
                self.answer_arp(frame.payload());
                None
            }
            _ => None,
        }
    }

    fn answer_arp(&self, packet: &[u8]) {
        if let Ok(ArpRepr::EthernetIpv4 {
            operation: ArpOperation::Request,
            source_hardware_addr,
            source_protocol_addr,
            target_protocol_addr: HOST_ADDRESS,
            ..
        }) = ArpPacket::new_checked(packet).and_then(|packet| ArpRepr::parse(&packet))
        {
            let reply = ArpRepr::EthernetIpv4 {
                operation: ArpOperation::Reply,
                source_hardware_addr: HOST_MAC,
                source_protocol_addr: HOST_ADDRESS,
                target_hardware_addr: source_hardware_addr,
                target_protocol_addr: source_protocol_addr,
            };
            let fill = |payload: &mut [u8]| reply.emit(&mut ArpPacket::new_unchecked(payload));
            self.send(EthernetProtocol::Arp, reply.buffer_len(), fill);
        }
    }

    fn send<R>(
        &self,
        ethertype: EthernetProtocol,
        length: usize,
        fill: impl FnOnce(&mut [u8]) -> R,
    ) -> R {
        let mut frame = EthernetFrame::new_unchecked(vec![0; ETHERNET_HEADER_LEN + length]);
        EthernetRepr {
            src_addr: HOST_MAC,
            dst_addr: self.guest_mac,
            ethertype,
        }
        .emit(&mut frame);
        let result = fill(frame.payload_mut());
        self.qemu.net_receive(frame.as_ref());
        result
    }
}

impl Port<'_> {
    /// Whether the packet is a large TCP segment that its sender has not pushed.
    pub fn is_within_burst(&self) -> bool {
        let packet = self.packet.as_ref();
        packet
            .and_then(|packet| Ipv4Packet::new_checked(packet.0).ok())
            .filter(|packet| packet.next_header() == IpProtocol::Tcp)
            .and_then(|packet| TcpPacket::new_checked(packet.payload()).ok())
            .is_some_and(|tcp| !tcp.psh() && !tcp.fin() && tcp.payload().len() > MTU / 2)
    }
}

impl RxToken for Packet<'_> {
    fn consume<R, F: FnOnce(&[u8]) -> R>(self, read: F) -> R {
        read(self.0)
    }
}

impl TxToken for &Wire {
    fn consume<R, F: FnOnce(&mut [u8]) -> R>(self, length: usize, fill: F) -> R {
        self.send(EthernetProtocol::Ipv4, length, fill)
    }
}

impl Device for Port<'_> {
    type RxToken<'a>
        = Packet<'a>
    where
        Self: 'a;
    type TxToken<'a>
        = &'a Wire
    where
        Self: 'a;

    fn receive(&mut self, _: Instant) -> Option<(Packet<'_>, &Wire)> {
        Some((self.packet.take()?, self.wire))
    }

    fn transmit(&mut self, _: Instant) -> Option<&Wire> {
        Some(self.wire)
    }

    fn capabilities(&self) -> DeviceCapabilities {
        let mut capabilities = DeviceCapabilities::default();
        capabilities.medium = Medium::Ip;
        capabilities.max_transmission_unit = MTU;
        capabilities.checksum.tcp = Checksum::Tx;
        capabilities
    }
}
