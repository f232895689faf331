//! The paging file. Neighbouring blocks go out in one write, which is many times faster.

use crate::arena::aligned_memory;
use crate::direct::DirectFile;
use cp_core::Block;
use memmap2::MmapMut;
use std::io;
use std::ops::Range;

const GATHERED_BYTES: usize = 1 << 20;

pub struct PagingFile {
    file: DirectFile,
    block_bytes: usize,
    /// Blocks that are only in `gathered`. They stay there until a write has succeeded.
    unwritten: Range<u32>,
    gathered: MmapMut,
    read: MmapMut,
}

impl PagingFile {
    pub fn new(file: DirectFile, block_bytes: usize) -> io::Result<Self> {
        Ok(Self {
            file,
            block_bytes,
            unwritten: 0..0,
            gathered: aligned_memory(GATHERED_BYTES.max(block_bytes))?,
            read: aligned_memory(block_bytes)?,
        })
    }

    /// Room for the block's new contents, which the next `flush` writes.
    pub fn block_to_write(&mut self, Block(number): Block) -> io::Result<&mut [u8]> {
        let is_full = (self.unwritten.len() + 1) * self.block_bytes > self.gathered.len();
        if is_full || number != self.unwritten.end {
            self.flush()?;
            self.unwritten = number..number;
        }
        self.unwritten.end += 1;
        Ok(self.gathered_block(number))
    }

    pub fn flush(&mut self) -> io::Result<()> {
        if !self.unwritten.is_empty() {
            let bytes = &self.gathered[..self.unwritten.len() * self.block_bytes];
            self.file.write(bytes, self.offset(self.unwritten.start))?;
            self.unwritten.start = self.unwritten.end;
        }
        Ok(())
    }

    /// Gives these bytes of the block back to the host, if it takes them.
    pub fn trim(&mut self, Block(number): Block, bytes: Range<usize>) {
        if !self.unwritten.contains(&number) || self.flush().is_ok() {
            self.file
                .punch(self.offset(number) + bytes.start as u64, bytes.len() as u64);
        }
    }

    /// The block's first bytes.
    pub fn read(&mut self, Block(number): Block, length: usize) -> io::Result<&[u8]> {
        if self.unwritten.contains(&number) {
            return Ok(&self.gathered_block(number)[..length]);
        }
        let offset = self.offset(number);
        if self.file.read(&mut self.read[..length], offset)? < length {
            return Err(io::Error::other("the paging file has been cut short"));
        }
        Ok(&self.read[..length])
    }

    fn gathered_block(&mut self, number: u32) -> &mut [u8] {
        let start = (number - self.unwritten.start) as usize * self.block_bytes;
        &mut self.gathered[start..][..self.block_bytes]
    }

    fn offset(&self, number: u32) -> u64 {
        u64::from(number) * self.block_bytes as u64
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const BLOCK: usize = 32 << 10;

    #[test]
    fn every_block_reads_as_last_written() {
        let file = DirectFile::temporary(&std::env::temp_dir()).unwrap();
        let mut paging = PagingFile::new(file, BLOCK).unwrap();
        let mut expected = [0; 100];
        for (value, number) in (1..).zip((0..100).chain([99, 7, 8, 9, 8])) {
            paging.block_to_write(Block(number)).unwrap().fill(value);
            expected[number as usize] = value;
        }
        for (number, value) in (0..).zip(expected) {
            assert_eq!(paging.read(Block(number), BLOCK).unwrap(), [value; BLOCK]);
        }
    }

    #[test]
    fn a_refused_write_loses_nothing() {
        let path = tempfile::NamedTempFile::new().unwrap();
        let read_only = DirectFile::open(path.path(), false).unwrap();
        let mut paging = PagingFile::new(read_only, BLOCK).unwrap();
        paging.block_to_write(Block(3)).unwrap().fill(42);
        assert!(paging.block_to_write(Block(9)).is_err());
        assert_eq!(paging.read(Block(3), BLOCK).unwrap(), [42; BLOCK]);
    }
}
