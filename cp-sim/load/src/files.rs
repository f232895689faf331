//! The files that the servers serve.

use serde::Deserialize;
use std::fs::File;
use std::io::{self, Write};
use std::path::Path;
use xxhash_rust::xxh3::Xxh3;

const CHUNK_BYTES: u64 = 1 << 20;

pub fn name(index: usize) -> String {
    format!("{index:05}.bin")
}

/// Random contents, so that a page of zeros or a page from elsewhere changes the checksum.
#[derive(Deserialize)]
pub struct FileSet {
    count: usize,
    file_bytes: u64,
    seed: u64,
}

impl FileSet {
    /// Returns each file's checksum.
    pub fn write(&self, directory: &Path) -> io::Result<Vec<u64>> {
        let mut random = fastrand::Rng::with_seed(self.seed);
        (0..self.count)
            .map(|index| self.fill(File::create(directory.join(name(index)))?, &mut random))
            .collect()
    }

    fn fill(&self, mut file: impl Write, random: &mut fastrand::Rng) -> io::Result<u64> {
        let mut checksum = Xxh3::new();
        let mut chunk = Vec::new();
        for offset in (0..self.file_bytes).step_by(CHUNK_BYTES as usize) {
            chunk.resize(CHUNK_BYTES.min(self.file_bytes - offset) as usize, 0);
            random.fill(&mut chunk);
            checksum.update(&chunk);
            file.write_all(&chunk)?;
        }
        Ok(checksum.digest())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::collections::HashSet;

    #[test]
    fn every_page_differs_and_the_checksum_covers_the_whole_file() {
        let files = FileSet {
            count: 1,
            file_bytes: 2 * CHUNK_BYTES + 100,
            seed: 1,
        };
        let mut bytes = Vec::new();
        let mut random = fastrand::Rng::with_seed(files.seed);
        let checksum = files.fill(&mut bytes, &mut random).unwrap();
        assert_eq!(bytes.len() as u64, files.file_bytes);
        assert_eq!(checksum, xxhash_rust::xxh3::xxh3_64(&bytes));
        assert_eq!(bytes.chunks(4096).collect::<HashSet<_>>().len(), 513);
    }
}
