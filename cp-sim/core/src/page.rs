//! The state of one guest page, and the transitions that ESSA defines on it.

/// What the guest has said about a page. The values are those of ESSA's result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Usage {
    Stable = 0,
    Unused = 1,
    PotentiallyVolatile = 2,
    Volatile = 3,
}

/// Where a page's bytes are. The values are those of ESSA's result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Content {
    Resident = 0,
    /// Someone is moving the bytes, and everyone else waits. A guest never sees this.
    Busy = 1,
    Preserved = 2,
    Zero = 3,
}

/// How far a resident page has got with being merged. A guest never sees this.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sharing {
    Private = 0,
    /// New TLB entries are read-only, and a store makes it private again.
    Protected = 1,
    /// It is read from a shared frame, but older TLB entries may still lead to its own.
    Merging = 2,
    /// It has no frame of its own.
    Shared = 3,
}

/// ESSA's operation-request codes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EssaOp {
    GetState,
    SetStable,
    SetUnused,
    SetVolatile,
    SetPotentiallyVolatile,
    SetStableMakeResident,
    SetStableIfResident,
}

impl EssaOp {
    pub fn from_code(code: u32) -> Option<Self> {
        Some(match code {
            0 => Self::GetState,
            1 => Self::SetStable,
            2 => Self::SetUnused,
            3 => Self::SetVolatile,
            4 => Self::SetPotentiallyVolatile,
            5 => Self::SetStableMakeResident,
            6 => Self::SetStableIfResident,
            _ => return None,
        })
    }
}

/// Everything about a page, in one word so that one compare-and-swap changes it.
///
/// ```text
///  63        28 27     26 25   8     7         6         5         4      3   2  1     0
/// +------------+---------+------+---------+---------+----------+---------+-------+-------+
/// | referenced | sharing | pins | written | on DASD | released | changed | usage |content|
/// +------------+---------+------+---------+---------+----------+---------+-------+-------+
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PageWord(u64);

const CONTENT: u64 = 0b11;
const USAGE: u64 = 0b1100;
const CHANGED: u64 = 1 << 4;
const RELEASED: u64 = 1 << 5;
const ON_DASD: u64 = 1 << 6;
const WRITTEN: u64 = 1 << 7;
const PIN_SHIFT: u32 = 8;
const MAX_PINS: u32 = (1 << 18) - 1;
const SHARING_SHIFT: u32 = 26;
const SHARING: u64 = 0b11 << SHARING_SHIFT;
const EPOCH_SHIFT: u32 = 28;

impl PageWord {
    /// Stable and logically zero.
    pub const NEW: Self = Self(Content::Zero as u64);

    /// A table of zeros holds new pages, so its untouched parts cost the host nothing.
    pub(crate) fn from_stored(stored: u64) -> Self {
        Self(stored ^ Self::NEW.0)
    }

    pub(crate) fn stored(self) -> u64 {
        self.0 ^ Self::NEW.0
    }

    pub fn usage(self) -> Usage {
        match (self.0 & USAGE) >> 2 {
            0 => Usage::Stable,
            1 => Usage::Unused,
            2 => Usage::PotentiallyVolatile,
            _ => Usage::Volatile,
        }
    }

    pub fn content(self) -> Content {
        match self.0 & CONTENT {
            0 => Content::Resident,
            1 => Content::Busy,
            2 => Content::Preserved,
            _ => Content::Zero,
        }
    }

    pub fn is_resident(self) -> bool {
        self.content() == Content::Resident
    }

    pub fn sharing(self) -> Sharing {
        match (self.0 & SHARING) >> SHARING_SHIFT {
            0 => Sharing::Private,
            1 => Sharing::Protected,
            2 => Sharing::Merging,
            _ => Sharing::Shared,
        }
    }

    /// It is read from a shared frame, and has to be copied before a store.
    pub fn is_shared(self) -> bool {
        matches!(self.sharing(), Sharing::Merging | Sharing::Shared)
    }

    pub fn has_own_frame(self) -> bool {
        self.is_resident() && self.sharing() != Sharing::Shared
    }

    pub fn is_discarded(self) -> bool {
        (self.usage(), self.content()) == (Usage::Volatile, Content::Zero)
    }

    /// The change bit of the page's storage key.
    pub fn changed(self) -> bool {
        self.0 & CHANGED != 0
    }

    /// Given up to either balloon, and not used since.
    pub fn released(self) -> bool {
        self.0 & RELEASED != 0
    }

    pub fn on_dasd(self) -> bool {
        self.0 & ON_DASD != 0
    }

    /// Nothing has stored into this resident page since CP read or wrote its slot in paging space.
    /// TLB entries for it are read-only, so that the next store comes back to clear this.
    pub fn is_written(self) -> bool {
        self.0 & WRITTEN != 0
    }

    pub fn pins(self) -> u32 {
        (self.0 >> PIN_SHIFT) as u32 & MAX_PINS
    }

    /// The epoch of the last reference, or zero.
    pub fn referenced(self) -> u64 {
        self.0 >> EPOCH_SHIFT
    }

    pub fn essa_result(self) -> u8 {
        (self.0 & (USAGE | CONTENT)) as u8
    }

    pub fn name(self) -> &'static str {
        Self::name_of(self.essa_result())
    }

    pub fn name_of(essa_result: u8) -> &'static str {
        match essa_result {
            0x0 => "Sr",
            0x2 => "Sp",
            0x3 => "Sz",
            0x4 => "Ur",
            0x7 => "Uz",
            0x8 => "Pr",
            0xc => "Vr",
            0xf => "Vz",
            _ => "busy",
        }
    }

    pub fn with(self, usage: Usage, content: Content) -> Self {
        let word = Self(self.0 & !(USAGE | CONTENT) | (usage as u64) << 2 | content as u64);
        let word = word.with_flag(ON_DASD, self.on_dasd() && content == Content::Preserved);
        match content {
            Content::Resident | Content::Busy => word,
            Content::Preserved | Content::Zero => {
                word.with_sharing(Sharing::Private).with_written(false)
            }
        }
    }

    pub(crate) fn with_sharing(self, sharing: Sharing) -> Self {
        Self(self.0 & !SHARING | (sharing as u64) << SHARING_SHIFT)
    }

    pub fn with_content(self, content: Content) -> Self {
        self.with(self.usage(), content)
    }

    pub fn with_changed(self, changed: bool) -> Self {
        self.with_flag(CHANGED, changed)
    }

    pub(crate) fn with_released(self, released: bool) -> Self {
        self.with_flag(RELEASED, released)
    }

    /// A device stores into a pinned page without a touch, so that never counts as written.
    pub(crate) fn with_written(self, written: bool) -> Self {
        self.with_flag(WRITTEN, written && self.pins() == 0)
    }

    pub(crate) fn moved_to_dasd(self) -> Self {
        self.with_flag(ON_DASD, true)
    }

    /// Never moves back: a slow thread may come with an old epoch.
    pub(crate) fn referenced_in(self, epoch: u64) -> Self {
        Self(self.0 & ((1 << EPOCH_SHIFT) - 1) | epoch.max(self.referenced()) << EPOCH_SHIFT)
    }

    /// A count that overflows sticks, which keeps the page resident for good.
    pub(crate) fn pinned(self) -> Self {
        Self(self.0 + (u64::from(self.pins() < MAX_PINS) << PIN_SHIFT)).with_written(false)
    }

    pub(crate) fn unpinned(self) -> Self {
        Self(self.0 - (u64::from((1..MAX_PINS).contains(&self.pins())) << PIN_SHIFT))
    }

    fn with_flag(self, flag: u64, on: bool) -> Self {
        Self(if on { self.0 | flag } else { self.0 & !flag })
    }

    /// The state after ESSA. Making a page resident is a touch, which the caller adds.
    pub fn after_essa(self, op: EssaOp) -> Self {
        use {Content::*, EssaOp::*, Usage::*};
        let content = self.content();
        let kept = if content == Resident { Resident } else { Zero };
        let next = match (op, content) {
            (GetState, _) | (SetStableIfResident, Zero) => return self,
            (SetStable | SetStableMakeResident | SetStableIfResident, _) => {
                self.with(Stable, content)
            }
            (SetUnused, _) => self.with(Unused, kept),
            (SetPotentiallyVolatile, Resident) => self.with(PotentiallyVolatile, Resident),
            (SetPotentiallyVolatile, Preserved) if self.changed() => self,
            (SetVolatile | SetPotentiallyVolatile, _) => self.with(Volatile, kept),
        };
        next.with_released(false)
    }

    /// How a resident page counts when CP steals it.
    pub fn steal_class(self) -> Usage {
        match self.usage() {
            Usage::PotentiallyVolatile if self.changed() => Usage::Stable,
            Usage::PotentiallyVolatile => Usage::Volatile,
            usage => usage,
        }
    }

    /// The state of a resident page once CP has its frame.
    pub fn after_steal(self) -> Self {
        match self.steal_class() {
            Usage::Stable => self.with(Usage::Stable, Content::Preserved),
            class => self.with(class, Content::Zero),
        }
    }
}
