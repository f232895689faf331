//! The files behind minidisks. A file is one image, whatever its names.

use super::locks::{self, Access};
use super::qcow2::Qcow2;
use super::workers::with_patience;
use crate::direct::DirectFile;
use anyhow::{Context, Result, ensure};
use cp_control::{DiskDefinition, Format, Layer, Medium};
use std::cell::{Cell, OnceCell};
use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Seek};
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::rc::{Rc, Weak};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

/// What all links to one file share.
struct Image {
    /// The cache's name for it. A file that nobody had open gets a new one.
    number: u32,
    format: Format,
    file_id: (u64, u64),
    /// One for all links, since it caches the file's tables.
    qcow2: OnceCell<Arc<Qcow2>>,
    /// Holds the locks, which go when it is closed.
    lock: File,
    writers: Cell<usize>,
}

/// One link's share of an image's locks.
struct Hold {
    image: Rc<Image>,
    writable: bool,
}

/// One link's use of an image.
pub struct Claim {
    pub file: Arc<Contents>,
    hold: Hold,
}

/// What the workers read and write.
pub enum Contents {
    Raw(Extent),
    Qcow2(Arc<Qcow2>),
}

/// One link's part of a raw file.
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

/// A disk that is open already stays the same file, whatever has become of its name.
pub fn identify(disks: &mut [DiskDefinition]) -> Result<()> {
    let is_new =
        |disk: &&mut DiskDefinition| disk.medium == Medium::Image && disk.file_id.is_none();
    for disk in disks.iter_mut().filter(is_new) {
        let path = disk.path.clone();
        let status = with_patience(move || path.metadata())
            .with_context(|| format!("cannot open {}", disk.path.display()))?;
        disk.file_id = Some((status.dev(), status.ino()));
    }
    Ok(())
}

pub fn reopenable(file: &File) -> PathBuf {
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
        ensure!(
            image.format == definition.format,
            "{name} is in use in another format"
        );
        // Opening a qcow2 image can change its header, so the locks come first.
        let hold = Hold::take(image, definition.writable)
            .map_err(|conflict| conflict_over(&definition.path, conflict))?;
        let (file, size) = hold
            .open(&definition.backing, end)
            .with_context(|| format!("cannot open {name}"))?;
        ensure!(
            end <= size,
            "minidisk {:04X} ends beyond the end of {name}",
            definition.device
        );
        let file = Arc::new(file);
        Ok(Claim { file, hold })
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
            format: definition.format,
            file_id,
            qcow2: OnceCell::new(),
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

pub fn conflict_over(path: &Path, conflict: &str) -> io::Error {
    io::Error::other(format!(
        "{} is {conflict} another system or program, and sharing it would corrupt data. Stop \
         that one, or use a copy of the image.",
        path.display()
    ))
}

impl Claim {
    pub fn image_number(&self) -> u32 {
        self.hold.image.number
    }

    pub fn file_id(&self) -> (u64, u64) {
        self.hold.image.file_id
    }
}

impl Hold {
    fn take(image: Rc<Image>, writable: bool) -> Result<Self, &'static str> {
        (image.writers).set(image.writers.get() + usize::from(writable));
        let hold = Self { image, writable };
        locks::take(&hold.image.lock, hold.image.access()).map(|()| hold)
    }

    /// Also gives the size of the whole disk.
    fn open(&self, backing: &[Layer], end: u64) -> io::Result<(Contents, u64)> {
        let (image, writable) = (&self.image, self.writable);
        let path = reopenable(&image.lock);
        if image.format == Format::Qcow2 {
            let shared = image.qcow2.get_or_init(Arc::default).clone();
            let backing = backing.to_vec();
            return with_patience(move || {
                let size = shared.open(&path, &backing, writable)?;
                Ok((Contents::Qcow2(shared), size))
            });
        }
        with_patience(move || {
            let file = DirectFile::open(&path, writable)?;
            let (size, cut_short) = (size_of(&file)?, AtomicBool::new(false));
            let extent = Extent {
                file,
                end,
                size,
                cut_short,
            };
            Ok((Contents::Raw(extent), size))
        })
    }
}

impl Drop for Hold {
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

impl Contents {
    /// The buffer may reach beyond the disk, if that ends within a track.
    pub fn read(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        match self {
            Self::Raw(extent) => extent.read(buffer, offset),
            Self::Qcow2(image) => image.read(buffer, offset),
        }
    }

    pub fn write(&self, bytes: &[u8], offset: u64) -> io::Result<()> {
        match self {
            // The file would be taken for one at the next start, with backing files of the
            // guest's choice.
            Self::Raw(_) if offset == 0 && bytes.starts_with(b"QFI\xfb") => Err(io::Error::other(
                "a raw image must not begin with a qcow2 header",
            )),
            Self::Raw(extent) => extent.write(bytes, offset),
            Self::Qcow2(image) => image.write(bytes, offset),
        }
    }

    pub fn flush(&self) -> io::Result<()> {
        match self {
            Self::Raw(extent) => extent.flush(),
            Self::Qcow2(image) => image.flush(),
        }
    }
}

impl Extent {
    fn read(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        let read = self.file.read(buffer, offset)?;
        self.check_whole(read < buffer.len() && offset + (read as u64) < self.size)?;
        buffer[read..].fill(0);
        Ok(())
    }

    fn write(&self, bytes: &[u8], offset: u64) -> io::Result<()> {
        self.check_whole(size_of(&self.file)? < self.end)?;
        self.file.write(bytes, offset)
    }

    fn flush(&self) -> io::Result<()> {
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
