//! Gives a guest that asks for one its address, and no route, so it has nowhere else to go.

use super::wire::{GUEST_ADDRESS, HOST_ADDRESS};
use smoltcp::phy::ChecksumCapabilities;
use smoltcp::wire::{
    DHCP_CLIENT_PORT, DHCP_SERVER_PORT, DhcpMessageType, DhcpPacket, DhcpRepr, IpProtocol,
    Ipv4Address, Ipv4Packet, Ipv4Repr, UdpPacket, UdpRepr,
};

/// Some clients ignore a message that is shorter than BOOTP's.
const LEAST_MESSAGE_BYTES: usize = 300;

/// The IP packet that answers this one, if it is a request for an address.
pub fn answer(packet: &[u8]) -> Option<Vec<u8>> {
    let packet = Ipv4Packet::new_checked(packet).ok()?;
    let datagram = Some(packet.payload())
        .filter(|_| packet.next_header() == IpProtocol::Udp)
        .and_then(|payload| UdpPacket::new_checked(payload).ok())
        .filter(|datagram| datagram.dst_port() == DHCP_SERVER_PORT)?;
    let message = DhcpPacket::new_checked(datagram.payload()).ok()?;
    let asked = DhcpRepr::parse(&message).ok()?;
    let has_old_lease = asked.requested_ip.is_some_and(|ip| ip != GUEST_ADDRESS);
    let message_type = match asked.message_type {
        DhcpMessageType::Discover => DhcpMessageType::Offer,
        DhcpMessageType::Request if has_old_lease => DhcpMessageType::Nak,
        DhcpMessageType::Request => DhcpMessageType::Ack,
        _ => return None,
    };
    broadcast(&DhcpRepr {
        message_type,
        your_ip: GUEST_ADDRESS,
        server_ip: HOST_ADDRESS,
        server_identifier: Some(HOST_ADDRESS),
        subnet_mask: Some(Ipv4Address::new(255, 255, 255, 0)),
        lease_duration: Some(u32::MAX),
        requested_ip: None,
        client_identifier: None,
        parameter_request_list: None,
        max_size: None,
        router: None,
        dns_servers: None,
        ..asked
    })
}

fn broadcast(reply: &DhcpRepr) -> Option<Vec<u8>> {
    let mut message = vec![0; reply.buffer_len().max(LEAST_MESSAGE_BYTES)];
    let emitted = reply.emit(&mut DhcpPacket::new_unchecked(&mut message));
    let udp = UdpRepr {
        src_port: DHCP_SERVER_PORT,
        dst_port: DHCP_CLIENT_PORT,
    };
    let ip = Ipv4Repr {
        src_addr: HOST_ADDRESS,
        dst_addr: Ipv4Address::BROADCAST,
        next_header: IpProtocol::Udp,
        payload_len: udp.header_len() + message.len(),
        hop_limit: 1,
    };
    let checksums = ChecksumCapabilities::default();
    let mut packet = Ipv4Packet::new_unchecked(vec![0; ip.buffer_len() + ip.payload_len]);
    ip.emit(&mut packet, &checksums);
    udp.emit(
        &mut UdpPacket::new_unchecked(packet.payload_mut()),
        &ip.src_addr.into(),
        &ip.dst_addr.into(),
        message.len(),
        |payload| payload.copy_from_slice(&message),
        &checksums,
    );
    emitted.ok().map(|()| packet.into_inner())
}
