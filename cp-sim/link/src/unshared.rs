//! A guest's area in a browser, where memory cannot be mapped and no other process exists.

use crate::Flags;
use cp_core::{Page, PageTable, private_cells};

pub struct GuestArea {
    flags: Box<Flags>,
    pub table: PageTable,
}

impl GuestArea {
    pub fn private(pages: Page) -> std::io::Result<Self> {
        Ok(Self {
            flags: Box::default(),
            table: PageTable::new(private_cells(PageTable::cells_for(pages)), pages),
        })
    }

    pub fn flags(&self) -> &Flags {
        &self.flags
    }
}
