//! The files behind minidisks. A file is one image, whatever its names.

use super::locks::{self, Access};
use super::workers::with_patience;
use crate::direct::DirectFile;
use anyhow::{Context, Result, ensure};
use cp_control::{DiskDefinition, Medium};
use std::cell::Cell;
use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Seek};
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::rc::{Rc, Weak};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

/// What all links to one file share.
struct Image {
    /// The cache's name for it. A file that nobody had open gets a new one.
    number: u32,
    /// Holds the locks, which go when it is closed.
    lock: File,
    writers: Cell<usize>,
}

/// One link's hold on an image.
pub struct Claim {
    image: Rc<Image>,
    writable: bool,
    pub file: Arc<Extent>,
}

/// One link's part of a file, as the workers see it.
pub struct Extent {
    file: DirectFile,
    end: u64,
    /// The whole file's, at logon.
    size: u64,
    /// What is missing must not come back as zeros when the file grows again.
    cut_short: AtomicBool,
}

pub struct Images {
    /// By device and inode.
    open: HashMap<(u64, u64), (u32, Weak<Image>)>,
    last_number: u32,
    temporary_directory: PathBuf,
}

pub fn identify(disks: &mut [DiskDefinition]) -> Result<()> {
    for disk in disks.iter_mut().filter(|disk| disk.medium == Medium::Image) {
        let path = disk.path.clone();
        let status = with_patience(move || path.metadata())
            .with_context(|| format!("cannot open {}", disk.path.display()))?;
        disk.file_id = Some((status.dev(), status.ino()));
    }
    Ok(())
}

fn reopenable(file: &File) -> PathBuf {
    format!("/proc/self/fd/{}", file.as_raw_fd()).into()
}

impl Images {
    pub fn new(temporary_directory: PathBuf) -> Self {
        Self {
            open: HashMap::new(),
            last_number: 0,
            temporary_directory,
        }
    }

    /// Returns the numbers of the images whose last claim has gone.
    pub fn take_unused(&mut self) -> Vec<u32> {
        let unused = self
            .open
            .extract_if(|_, (_, image)| image.strong_count() == 0);
        unused.map(|(_, (number, _))| number).collect()
    }

    pub fn attach(&mut self, definition: &DiskDefinition) -> Result<Claim> {
        let name = definition.path.display();
        let end = definition
            .offset_bytes
            .saturating_add(definition.size_bytes);
        let image = self
            .image_for(definition, end)
            .with_context(|| format!("cannot open {name}"))?;
        let (path, writable) = (reopenable(&image.lock), definition.writable);
        let (file, size) = with_patience(move || {
            let file = DirectFile::open(&path, writable)?;
            size_of(&file).map(|size| (file, size))
        })
        .with_context(|| format!("cannot open {name}"))?;
        ensure!(
            end <= size,
            "minidisk {:04X} ends beyond the end of {name}",
            definition.device
        );
        let file = Arc::new(Extent {
            file,
            end,
            size,
            cut_short: AtomicBool::new(false),
        });
        image
            .writers
            .set(image.writers.get() + usize::from(writable));
        let claim = Claim {
            image,
            writable,
            file,
        };
        locks::take(&claim.image.lock, claim.image.access()).map_err(|conflict| {
            anyhow::anyhow!(
                "{name} is {conflict} another system or program, and sharing it would corrupt \
                 data. Stop that one, or use a copy of the image."
            )
        })?;
        Ok(claim)
    }

    fn image_for(&mut self, definition: &DiskDefinition, end: u64) -> io::Result<Rc<Image>> {
        let (path, directory) = (definition.path.clone(), self.temporary_directory.clone());
        let known = definition.file_id.and_then(|id| self.open.get(&id));
        if let Some(image) = known.and_then(|(_, image)| image.upgrade()) {
            return Ok(image);
        }
        let is_temporary = definition.medium == Medium::TDisk;
        let (lock, file_id) = with_patience(move || {
            let file = match is_temporary {
                true => tempfile::tempfile_in(directory)
                    .and_then(|file| file.set_len(end).map(|()| file))?,
                false => File::open(path)?,
            };
            let status = file.metadata()?;
            Ok((file, (status.dev(), status.ino())))
        })?;
        if definition.file_id.is_some_and(|id| id != file_id) {
            return Err(io::Error::other("it was replaced during the logon"));
        }
        self.last_number += 1;
        let image = Rc::new(Image {
            number: self.last_number,
            lock,
            writers: Cell::new(0),
        });
        self.open
            .insert(file_id, (image.number, Rc::downgrade(&image)));
        Ok(image)
    }
}

impl Image {
    fn access(&self) -> Access {
        if self.writers.get() > 0 {
            Access::Write
        } else {
            Access::Read
        }
    }
}

impl Claim {
    pub fn image_number(&self) -> u32 {
        self.image.number
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        let image = &self.image;
        image
            .writers
            .set(image.writers.get() - usize::from(self.writable));
        if self.writable && image.access() == Access::Read {
            locks::stop_writing(&image.lock);
        }
    }
}

fn size_of(file: &DirectFile) -> io::Result<u64> {
    (&file.buffered).seek(io::SeekFrom::End(0))
}

impl Extent {
    /// The buffer may reach beyond the file, if the minidisk ends within a track.
    pub fn read(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        let read = self.file.read(buffer, offset)?;
        self.check_whole(read < buffer.len() && offset + (read as u64) < self.size)?;
        buffer[read..].fill(0);
        Ok(())
    }

    pub fn write(&self, bytes: &[u8], offset: u64) -> io::Result<()> {
        self.check_whole(size_of(&self.file)? < self.end)?;
        self.file.write(bytes, offset)
    }

    pub fn flush(&self) -> io::Result<()> {
        self.check_whole(size_of(&self.file)? < self.end)?;
        self.file.buffered.sync_data()?;
        self.file.leave_cache();
        Ok(())
    }

    fn check_whole(&self, is_short: bool) -> io::Result<()> {
        match self.cut_short.fetch_or(is_short, SeqCst) || is_short {
            true => Err(io::Error::other("the image has been cut short")),
            false => Ok(()),
        }
    }
}
