//! A connection to a server: cpsim's guests have Unix sockets, and plain QEMU a loopback port.

use std::io::{self, Read, Write};
use std::net::{SocketAddr, TcpStream};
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

/// `place` is a socket's path, or a loopback address such as `127.0.0.1:8080`.
pub fn connect(place: &Path) -> io::Result<Stream> {
    let address = place.to_str().and_then(|text| text.parse().ok());
    Ok(
        match address.filter(|a: &SocketAddr| a.ip().is_loopback()) {
            Some(address) => Box::new(TcpStream::connect(address)?),
            None => Box::new(UnixStream::connect(place)?),
        },
    )
}
