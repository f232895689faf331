//! A qcow2 image on its backing files.
//!
//! Its tables reach the file before a write is answered, so as with a raw image, the end of CP
//! loses nothing. Each write to the file is durable before the next starts, so that the host's
//! crash cannot leave a table that points to a cluster which is empty, or counts as free.

use super::image::{conflict_over, reopenable};
use super::locks::{self, Access};
use crate::direct::DirectFile;
use cp_control::{Format, Layer};
use imago::{DenyImplicitOpenGate, FormatAccess, FormatDriverBuilder};
use rustix::fs::OFlags;
use std::fs::File;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard};

type Storage = imago::file::File;
type Disk = FormatAccess<Storage>;

#[derive(Default)]
pub struct Qcow2(Mutex<Option<Chain>>);

struct Chain {
    disk: Disk,
    writable: bool,
    /// The image and then its backing files, which these keep locked, and the length that each
    /// has had. A file that was cut short would read as zeros.
    files: Vec<(File, u64)>,
    cut_short: bool,
}

impl Qcow2 {
    /// For one more link. Returns the size of the disk.
    pub fn open(&self, path: &Path, backing: &[Layer], writable: bool) -> io::Result<u64> {
        let mut chain = self.lock();
        let present = chain.as_ref().filter(|chain| chain.writable || !writable);
        Ok(match present {
            Some(chain) => chain.disk.size(),
            None => (chain.insert(Chain::open(path, backing, writable)?).disk).size(),
        })
    }

    pub fn read(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        self.with_chain(|chain| chain.disk.read(buffer, offset))
    }

    pub fn write(&self, bytes: &[u8], offset: u64) -> io::Result<()> {
        self.with_chain(|chain| {
            chain
                .disk
                .write(bytes, offset)
                .and_then(|()| chain.disk.flush())
        })
    }

    /// It has work to do only after a write that failed.
    pub fn flush(&self) -> io::Result<()> {
        self.with_chain(|chain| chain.disk.flush())
    }

    fn with_chain(&self, transfer: impl FnOnce(&Chain) -> io::Result<()>) -> io::Result<()> {
        let mut chain = self.lock();
        let chain = chain.as_mut().expect("a link opens it first");
        chain.check_whole()?;
        transfer(chain)?;
        chain.check_whole()
    }

    fn lock(&self) -> MutexGuard<'_, Option<Chain>> {
        self.0.lock().expect("a panic ends the process")
    }
}

impl Chain {
    fn open(path: &Path, backing: &[Layer], writable: bool) -> io::Result<Self> {
        let (mut files, mut below) = (Vec::new(), None);
        for Layer { path, format } in backing.iter().rev() {
            let named = |error| io::Error::other(format!("{}: {error}", path.display()));
            let file = File::open(path).map_err(named)?;
            locks::take(&file, Access::Read).map_err(|conflict| conflict_over(path, conflict))?;
            let layer = open_layer(&reopenable(&file), *format, false, below).map_err(named)?;
            below = Some(Arc::new(layer));
            files.insert(0, (file, 0));
        }
        files.insert(0, (File::open(path)?, 0));
        let mut chain = Self {
            disk: open_layer(path, Format::Qcow2, writable, below)?,
            writable,
            files,
            cut_short: false,
        };
        chain.check_whole().map(|()| chain)
    }

    fn check_whole(&mut self) -> io::Result<()> {
        for (file, length) in &mut self.files {
            let now = file.metadata()?.len();
            self.cut_short |= now < std::mem::replace(length, now);
        }
        match self.cut_short {
            true => Err(io::Error::other(
                "the image or a backing file has been cut short",
            )),
            false => Ok(()),
        }
    }
}

fn open_layer(
    path: &Path,
    format: Format,
    writable: bool,
    below: Option<Arc<Disk>>,
) -> io::Result<Disk> {
    // Nothing of a file without a name outlasts a crash.
    let is_kept = path.metadata()?.nlink() > 0;
    let flags = if is_kept {
        OFlags::DSYNC
    } else {
        OFlags::empty()
    };
    let file = Storage::try_from(DirectFile::open_with(path, writable, flags)?.into_best())?;
    let no_other_file = DenyImplicitOpenGate::default();
    Ok(match format {
        Format::Raw => Disk::new(imago::raw::Raw::builder(file).open(no_other_file)?),
        Format::Qcow2 => {
            let builder = imago::qcow2::Qcow2::<Storage, Arc<Disk>>::builder(file);
            Disk::new(builder.write(writable).backing(below).open(no_other_file)?)
        }
    })
}
