//! HTTP/1.1 GET with keep-alive. Bodies are hashed as they arrive.

use crate::stream::{self, Stream};
use std::io::{self, ErrorKind, Read, Write};
use std::path::PathBuf;
use std::time::Instant;
use xxhash_rust::xxh3::Xxh3;

const BUFFER_BYTES: usize = 256 << 10;

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error("no complete response in time")]
    Timeout,
    #[error("the connection closed without a response")]
    Unanswered,
    #[error("the connection closed in the middle of a response")]
    Truncated,
    #[error("HTTP status {0} ({1})")]
    Status(u16, String),
    #[error("malformed response: {0}")]
    Malformed(String),
    #[error("cannot connect: {0}")]
    Connect(io::Error),
    #[error("{0}")]
    Io(io::Error),
}

struct Head {
    bytes: usize,
    body_bytes: u64,
    last_on_connection: bool,
}

pub struct Connection {
    socket: PathBuf,
    open: Option<Stream>,
    buffer: Vec<u8>,
}

impl Connection {
    pub fn new(socket: PathBuf) -> Self {
        Self {
            socket,
            open: None,
            buffer: vec![0; BUFFER_BYTES],
        }
    }

    /// Fetches a file and returns the checksum of its body.
    pub fn get(&mut self, name: &str, deadline: Instant) -> Result<u64, Failure> {
        if let Some(stream) = self.open.take() {
            match self.exchange(stream, name, deadline) {
                // A server may close an idle connection at any time.
                Err(Failure::Unanswered) => {}
                outcome => return outcome,
            }
        }
        let stream = stream::connect(&self.socket).map_err(Failure::Connect)?;
        self.exchange(stream, name, deadline)
    }

    fn exchange(
        &mut self,
        mut stream: Stream,
        name: &str,
        deadline: Instant,
    ) -> Result<u64, Failure> {
        let request = format!("GET /{name} HTTP/1.1\r\nHost: localhost\r\n\r\n");
        stream
            .write_all(request.as_bytes())
            .map_err(|_| Failure::Unanswered)?;
        let (head, filled) = self.read_head(&mut stream, deadline)?;
        let mut checksum = Xxh3::new();
        checksum.update(&self.buffer[head.bytes..filled]);
        let mut received = (filled - head.bytes) as u64;
        while received < head.body_bytes {
            let count = read_by(&mut stream, &mut self.buffer, deadline)?;
            if count == 0 {
                return Err(Failure::Truncated);
            }
            checksum.update(&self.buffer[..count]);
            received += count as u64;
        }
        self.open = (!head.last_on_connection).then_some(stream);
        Ok(checksum.digest())
    }

    /// Also returns how much of the buffer is filled, which includes the start of the body.
    fn read_head(
        &mut self,
        stream: &mut Stream,
        deadline: Instant,
    ) -> Result<(Head, usize), Failure> {
        let mut filled = 0;
        loop {
            match read_by(stream, &mut self.buffer[filled..], deadline)? {
                0 if filled == 0 => return Err(Failure::Unanswered),
                0 => return Err(Failure::Truncated),
                count => filled += count,
            }
            if let Some(head) = parse_head(&self.buffer[..filled])? {
                return Ok((head, filled));
            }
        }
    }
}

/// Returns zero at the end of the stream, however the peer closed it.
fn read_by(stream: &mut Stream, into: &mut [u8], deadline: Instant) -> Result<usize, Failure> {
    loop {
        let left = deadline.saturating_duration_since(Instant::now());
        if left.is_zero() {
            return Err(Failure::Timeout);
        }
        stream.limit_reads(left).map_err(Failure::Io)?;
        match stream.read(into) {
            Ok(count) => return Ok(count),
            Err(error) => match error.kind() {
                ErrorKind::ConnectionReset => return Ok(0),
                ErrorKind::Interrupted | ErrorKind::WouldBlock => {}
                _ => return Err(Failure::Io(error)),
            },
        }
    }
}

fn parse_head(bytes: &[u8]) -> Result<Option<Head>, Failure> {
    let mut headers = [httparse::EMPTY_HEADER; 32];
    let mut response = httparse::Response::new(&mut headers);
    let parsed = response
        .parse(bytes)
        .map_err(|error| Failure::Malformed(error.to_string()))?;
    let httparse::Status::Complete(head_bytes) = parsed else {
        return Ok(None);
    };
    if response.code != Some(200) {
        let reason = response.reason.unwrap_or_default().into();
        return Err(Failure::Status(response.code.unwrap_or_default(), reason));
    }
    let header = |name: &str| {
        let mut headers = response.headers.iter();
        let found = headers.find(|header| header.name.eq_ignore_ascii_case(name))?;
        str::from_utf8(found.value).ok()
    };
    let body_bytes = header("Content-Length")
        .and_then(|value| value.parse().ok())
        .ok_or_else(|| Failure::Malformed("no Content-Length".into()))?;
    Ok(Some(Head {
        bytes: head_bytes,
        body_bytes,
        last_on_connection: header("Connection").is_some_and(|v| v.eq_ignore_ascii_case("close")),
    }))
}
