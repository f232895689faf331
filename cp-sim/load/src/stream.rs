//! A connection to a server: cpsim's guests have Unix sockets, and plain QEMU a TCP port.

use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpStream};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::time::Duration;

pub trait Socket: Read + Write + Send {
    fn limit_reads(&self, timeout: Duration) -> io::Result<()>;
}

pub type Stream = Box<dyn Socket>;

impl Socket for UnixStream {
    fn limit_reads(&self, timeout: Duration) -> io::Result<()> {
        self.set_read_timeout(Some(timeout))
    }
}

impl Socket for TcpStream {
    fn limit_reads(&self, timeout: Duration) -> io::Result<()> {
        self.set_read_timeout(Some(timeout))
    }
}

/// A guest on a tap device. The benchmark starts us in the private network that has it.
const TAP_GUEST: Ipv4Addr = Ipv4Addr::new(10, 0, 2, 15);

/// `place` is a socket's path, or an address on loopback or of that guest, as in `127.0.0.1:8080`.
pub fn connect(place: &Path) -> io::Result<Stream> {
    let address = place.to_str().and_then(|text| text.parse().ok());
    Ok(
        match address.filter(|a: &SocketAddr| a.ip().is_loopback() || a.ip() == TAP_GUEST) {
            Some(address) => Box::new(TcpStream::connect(address)?),
            None => Box::new(UnixStream::connect(place)?),
        },
    )
}
