//! Hands out small numbers, reusing freed ones first so that the range stays dense.

#[derive(Default)]
pub(crate) struct Slots {
    next: u32,
    freed: Vec<u32>,
}

impl Slots {
    pub fn take(&mut self) -> u32 {
        self.freed.pop().unwrap_or_else(|| {
            self.next += 1;
            self.next - 1
        })
    }

    pub fn give_back(&mut self, slot: u32) {
        self.freed.push(slot);
    }

    pub fn used(&self) -> u64 {
        u64::from(self.next) - self.freed.len() as u64
    }
}
