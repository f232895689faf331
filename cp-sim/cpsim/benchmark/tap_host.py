"""The far end of a tap device, as a process in user and network namespaces of its own.

usage: tap_host.py SOCKET=PORT...

It sends the device's descriptor on its standard input, and ends when that closes. Meanwhile it
answers DHCP, and joins each Unix socket to that port of the guest.
"""

import ctypes
import fcntl
import os
import socket
import struct
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

HOST_ADDRESS, GUEST_ADDRESS, NETMASK = "10.0.2.2", "10.0.2.15", "255.255.255.0"
MTU = 65520
CLONE_NEWUSER, CLONE_NEWNET = 0x10000000, 0x40000000

_DEVICE = b"tap0"
# From linux/if_tun.h and linux/sockios.h.
_TUNSETIFF, _TAP_WITH_VNET_HEADER = 0x400454CA, 0x0002 | 0x1000 | 0x4000
_SET_FLAGS, _SET_ADDRESS, _SET_NETMASK, _SET_MTU, _UP = 0x8914, 0x8916, 0x891C, 0x8922, 1
_CONNECT_S = 0.2
_DHCP_OPTIONS_AT, _DISCOVER, _OFFER, _ACK = 240, b"\x35\x01\x01", 2, 5


def checked_libc(function: str, *arguments: int) -> None:
    """Python 3.11 has neither `unshare` nor `setns`."""
    if getattr(ctypes.CDLL(None, use_errno=True), function)(*arguments):
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()), function)


def _isolate() -> None:
    user, group = os.getuid(), os.getgid()
    checked_libc("unshare", CLONE_NEWUSER | CLONE_NEWNET)
    Path("/proc/self/setgroups").write_text("deny")
    Path("/proc/self/uid_map").write_text(f"{user} {user} 1")
    Path("/proc/self/gid_map").write_text(f"{group} {group} 1")


def _make_tap() -> int:
    def request(value: bytes) -> bytes:
        return struct.pack("16s24s", _DEVICE, value)

    def address(text: str) -> bytes:
        return struct.pack("H2x4s", socket.AF_INET, socket.inet_aton(text))

    tap = os.open("/dev/net/tun", os.O_RDWR)
    fcntl.ioctl(tap, _TUNSETIFF, request(struct.pack("H", _TAP_WITH_VNET_HEADER)))
    with socket.socket() as control:
        fcntl.ioctl(control, _SET_ADDRESS, request(address(HOST_ADDRESS)))
        fcntl.ioctl(control, _SET_NETMASK, request(address(NETMASK)))
        fcntl.ioctl(control, _SET_MTU, request(struct.pack("i", MTU)))
        fcntl.ioctl(control, _SET_FLAGS, request(struct.pack("H", _UP)))
    return tap


def _lease(request: bytes) -> bytes:
    """The one address, for ever."""
    kind = _OFFER if _DISCOVER in request[_DHCP_OPTIONS_AT:] else _ACK
    reply = bytearray(request[:_DHCP_OPTIONS_AT])
    reply[0], reply[16:20] = 2, socket.inet_aton(GUEST_ADDRESS)
    options = {
        53: bytes([kind]),
        54: socket.inet_aton(HOST_ADDRESS),
        51: b"\xff" * 4,
        1: socket.inet_aton(NETMASK),
    }
    encoded = (bytes([code, len(value)]) + value for code, value in options.items())
    return b"".join([reply, *encoded, b"\xff"])


def _serve_dhcp() -> None:
    server = socket.socket(type=socket.SOCK_DGRAM)
    server.setsockopt(socket.SOL_SOCKET, socket.SO_BROADCAST, 1)
    server.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, _DEVICE)
    server.bind(("", 67))
    while True:
        server.sendto(_lease(server.recv(MTU)), ("<broadcast>", 68))


def _copy(source: socket.socket, target: socket.socket) -> None:
    with suppress(OSError):
        while data := source.recv(MTU):
            target.sendall(data)
        target.shutdown(socket.SHUT_WR)


def _relay(client: socket.socket, port: int) -> None:
    with (
        client,
        suppress(OSError),
        socket.create_connection((GUEST_ADDRESS, port), _CONNECT_S) as guest,
    ):
        guest.settimeout(None)
        _in_background(_copy, client, guest)
        _copy(guest, client)


def _forward(listener: socket.socket, port: int) -> None:
    while True:
        _in_background(_relay, listener.accept()[0], port)


def _in_background(function: Callable[..., None], *arguments: object) -> None:
    threading.Thread(target=function, args=arguments, daemon=True).start()


def main() -> None:
    try:
        _isolate()
        tap = _make_tap()
    except OSError as error:
        sys.exit(str(error))
    # By default a guest that was not up yet is asked for again only after a second.
    Path(f"/proc/sys/net/ipv4/neigh/{_DEVICE.decode()}/retrans_time_ms").write_text("50")
    _in_background(_serve_dhcp)
    for forward in sys.argv[1:]:
        path, _, port = forward.rpartition("=")
        _in_background(_forward, socket.create_server(path, family=socket.AF_UNIX), int(port))
    parent = socket.socket(fileno=0)
    socket.send_fds(parent, [b"t"], [tap])
    parent.recv(1)


if __name__ == "__main__":
    main()
