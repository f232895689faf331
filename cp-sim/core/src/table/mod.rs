//! One guest's page words, as the guest and CP share them.
//!
//! Every access stamps the page with the current epoch before it uses the page. When CP asks,
//! the guest empties its TLBs and notes the epoch as `purged`. So a page with an older stamp is
//! in no TLB, and CP can take it with one compare-and-swap, without stopping the guest.

mod run_list;
mod words;

use crate::{AtomicU64, Cells, Change, Content, EssaOp, Page, PageWord, SharedFrame, Usage};
use cp_control::{Census, Counters};
use run_list::RunList;
use std::ops::Range;
use std::sync::atomic::Ordering::*;
use std::sync::{Arc, Mutex};
use words::Words;

pub(crate) const GROUP_PAGES: Page = 512;

const PURGED: usize = 0;
const LAST_REFERENCE: usize = 1;
const RESIDENT: usize = 2;
/// Every hint that any group has.
const ALL_HINTS: usize = 3;
const EVENTS: usize = 8;
const HEADER_CELLS: usize = 24;

/// What the guest's side counts.
#[derive(Clone, Copy, Debug)]
pub enum Event {
    Essa,
    DiscardFault,
    DiscardFound,
    RefusedAccess,
    Release,
    FirstTouch,
    FrameWait,
    AsyncFault,
    /// A page that went into the virtio balloon.
    Inflation,
    /// A frame that either balloon freed.
    BalloonFrame,
    Report,
    CopyOnWrite,
    ReportedFrame,
}

/// What a group of pages may contain, so that CP can skip the other groups.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Hint {
    Unused = 1,
    Volatile = 2,
    /// A page whose saved copy or shared frame the guest has given up.
    Dropped = 4,
    Stable = 8,
}

impl Hint {
    pub(crate) fn of_class(class: Usage) -> Self {
        match class {
            Usage::Unused => Self::Unused,
            Usage::Volatile => Self::Volatile,
            _ => Self::Stable,
        }
    }

    fn after(old: PageWord, new: PageWord) -> Option<Self> {
        match (old.content(), new.content(), new.steal_class()) {
            (Content::Preserved, Content::Zero, _) => Some(Self::Dropped),
            (_, Content::Resident, class) => Some(Self::of_class(class)),
            _ => None,
        }
    }
}

/// The first of the groups that has the hint. It tests eight at a time.
fn first_with(groups: &[AtomicU64], hint: Hint) -> Option<usize> {
    let has = |hints: u64| hints & hint as u64 != 0;
    let none_has =
        |chunk: &&[AtomicU64; 8]| !has(chunk.iter().fold(0, |all, hints| all | hints.load(SeqCst)));
    let skipped = 8 * groups.as_chunks().0.iter().take_while(none_has).count();
    (skipped..groups.len()).find(|group| has(groups[*group].load(SeqCst)))
}

/// Cuts the pages into the parts that `first` finds, one after the other.
fn divide(
    mut rest: Range<Page>,
    first: impl Fn(Range<Page>) -> (Range<Page>, PageWord),
) -> impl Iterator<Item = (Range<Page>, PageWord)> {
    std::iter::from_fn(move || {
        let (part, word) = (!rest.is_empty()).then(|| first(rest.clone()))?;
        rest.start = part.end;
        Some((part, word))
    })
}

/// The cells hold a header, then one set of hints for each group, then one word for each page,
/// then for each page one more than the number of its shared frame.
#[derive(Clone)]
pub struct PageTable {
    cells: Cells,
    pages: Page,
    first_word: usize,
    /// Takes the place of the words in the cells.
    runs: Option<Arc<Mutex<RunList>>>,
}

impl PageTable {
    pub fn cells_for(pages: Page) -> usize {
        HEADER_CELLS + pages.div_ceil(GROUP_PAGES) as usize + 2 * pages as usize
    }

    pub fn new(cells: Cells, pages: Page) -> Self {
        let first_word = Self::cells_for(pages) - 2 * pages as usize;
        Self {
            cells,
            pages,
            first_word,
            runs: None,
        }
    }

    /// For a new table, not cloned yet, of a guest that lives in CP's own process.
    pub fn keep_as_runs(&mut self) {
        self.runs = Some(Arc::new(Mutex::new(RunList::new(self.pages))));
    }

    pub fn pages(&self) -> Page {
        self.pages
    }

    fn cells(&self) -> &[AtomicU64] {
        (*self.cells).as_ref()
    }

    #[inline]
    fn words(&self) -> Words<'_> {
        match &self.runs {
            None => Words::Cells(&self.cells()[self.first_word..][..self.pages as usize]),
            Some(list) => Words::Runs(list),
        }
    }

    fn hints(&self) -> &[AtomicU64] {
        &self.cells()[HEADER_CELLS..self.first_word]
    }

    pub fn get(&self, page: Page) -> PageWord {
        self.words().get(page)
    }

    fn frame_cell(&self, page: Page) -> &AtomicU64 {
        &self.cells()[self.first_word + self.pages as usize..][page as usize]
    }

    /// Where to read a page that a touch found shared. With `None` it has been copied since.
    pub fn shared_frame(&self, page: Page) -> Option<SharedFrame> {
        let code = self.frame_cell(page).load(SeqCst) as u32;
        code.checked_sub(1).map(SharedFrame)
    }

    pub(crate) fn set_shared_frame(&self, page: Page, frame: Option<SharedFrame>) {
        let code = frame.map_or(0, |frame| frame.0 + 1);
        self.frame_cell(page).store(code.into(), SeqCst);
    }

    /// It does not read the words of groups that never had a resident page.
    pub(crate) fn resident_in(&self, pages: Range<Page>) -> impl Iterator<Item = (Page, PageWord)> {
        let part = move |group: Page| {
            let first = group * GROUP_PAGES;
            first.max(pages.start)..first.saturating_add(GROUP_PAGES).min(pages.end)
        };
        (pages.start / GROUP_PAGES..pages.end.div_ceil(GROUP_PAGES))
            .filter(|group| self.hints()[*group as usize].load(SeqCst) != 0)
            .flat_map(move |group| self.scan(part(group)))
            .filter(|(_, word)| word.is_resident())
    }

    /// Like `scan_runs` within one group, unless that has no resident stable page.
    pub(crate) fn stable_runs(
        &self,
        pages: Range<Page>,
    ) -> impl Iterator<Item = (Range<Page>, PageWord)> {
        let hints = self.hints()[(pages.start / GROUP_PAGES) as usize].load(SeqCst);
        let is_hinted = hints & Hint::Stable as u64 != 0;
        self.scan_runs(pages.start..if is_hinted { pages.end } else { pages.start })
    }

    pub(crate) fn scan(&self, pages: Range<Page>) -> impl Iterator<Item = (Page, PageWord)> {
        let each_page = |(pages, word): (Range<Page>, _)| pages.map(move |page| (page, word));
        self.scan_stretches(pages).flat_map(each_page)
    }

    /// Like `scan`, but neighbours with the same word come together. Most have one.
    pub(crate) fn scan_runs(
        &self,
        pages: Range<Page>,
    ) -> impl Iterator<Item = (Range<Page>, PageWord)> {
        let words = self.words();
        divide(pages, move |rest| words.first_run(rest))
    }

    /// Like `scan_runs`, but only pages that one atomic step can change come together. Where the
    /// words are shared with a guest's process, each page comes alone.
    pub(crate) fn scan_stretches(
        &self,
        pages: Range<Page>,
    ) -> impl Iterator<Item = (Range<Page>, PageWord)> {
        let words = self.words();
        divide(pages, move |rest| words.first_stretch(rest))
    }

    /// The wanted runs of a group that `visit_hinted` has named. The visitor must not use the words.
    #[inline]
    pub(crate) fn visit_runs(
        &self,
        group: Range<Page>,
        wanted: impl Fn(PageWord) -> bool,
        visit: impl FnMut(Range<Page>, PageWord),
    ) {
        self.words().visit_runs(group, wanted, visit);
    }

    pub(crate) fn first_stretch(&self, pages: Range<Page>) -> (Range<Page>, PageWord) {
        self.words().first_stretch(pages)
    }

    /// False if someone else changed the word first.
    pub(crate) fn replace(&self, page: Page, old: PageWord, new: PageWord) -> bool {
        self.replace_stretch(page..page + 1, old, new).1
    }

    /// The same for the first stretch of the pages, which it returns too.
    #[inline]
    pub(crate) fn replace_stretch(
        &self,
        pages: Range<Page>,
        old: PageWord,
        new: PageWord,
    ) -> (Range<Page>, bool) {
        let (stretch, replaced) = self.words().replace(pages, old, new);
        if replaced && let Some(hint) = Hint::after(old, new) {
            self.add_hints(&stretch, hint);
        }
        (stretch, replaced)
    }

    fn add_hints(&self, pages: &Range<Page>, hint: Hint) {
        (pages.start / GROUP_PAGES..pages.end.div_ceil(GROUP_PAGES))
            .for_each(|group| self.add_hint(group, hint));
    }

    fn add_hint(&self, group: Page, hint: Hint) {
        let cells = self.cells();
        let hints = &cells[HEADER_CELLS + group as usize];
        if hints.load(SeqCst) & hint as u64 == 0 {
            hints.fetch_or(hint as u64, SeqCst);
            cells[ALL_HINTS].fetch_or(hint as u64, SeqCst);
        }
    }

    /// Has CP look for the shared frames and slots that these pages have left. A word does not show
    /// whether a page that has changed still has a slot.
    pub(crate) fn note_dropped(&self, pages: Range<Page>) {
        self.add_hints(&pages, Hint::Dropped);
    }

    /// Changes the first page and those after it with the same word, and returns which they are.
    pub(crate) fn update_run(
        &self,
        pages: Range<Page>,
        next: impl Fn(PageWord) -> PageWord,
    ) -> (Range<Page>, Change) {
        let (run, change) = self.words().update_run(pages, next);
        if change.new != change.old
            && let Some(hint) = Hint::after(change.old, change.new)
        {
            self.add_hints(&run, hint);
        }
        (run, change)
    }

    /// Changes a word, unless it is busy.
    #[inline]
    pub(crate) fn try_update(
        &self,
        page: Page,
        next: impl Fn(PageWord) -> PageWord,
    ) -> Option<Change> {
        loop {
            let old = Some(self.get(page)).filter(|word| word.content() != Content::Busy)?;
            let new = next(old);
            if new == old || self.replace(page, old, new) {
                return Some(Change { old, new });
            }
        }
    }

    /// ESSA, unless the page is busy.
    pub fn try_essa(&self, page: Page, op: EssaOp) -> Option<Change> {
        let change = self.try_update(page, |word| word.after_essa(op))?;
        self.count_essa(op, change, 1);
        Some(change)
    }

    pub(crate) fn count_essa(&self, op: EssaOp, change: Change, pages: Page) {
        self.count_many(Event::Essa, pages);
        if op == EssaOp::SetStableIfResident && change.old.is_discarded() {
            self.count_many(Event::DiscardFound, pages);
        }
    }

    /// Ends a busy spell. Only whoever made the page busy may call this.
    pub(crate) fn publish(&self, page: Page, word: PageWord) {
        self.publish_stretch(page..page + 1, word);
    }

    #[inline]
    pub(crate) fn publish_stretch(&self, pages: Range<Page>, word: PageWord) {
        self.words().store(pages.clone(), word);
        if let Some(hint) = Hint::after(word, word) {
            self.add_hints(&pages, hint);
        }
    }

    /// Visits each group that has the hint. The visitor says whether the hint still holds.
    pub(crate) fn visit_hinted(&self, hint: Hint, mut visit: impl FnMut(Range<Page>) -> bool) {
        let all_hints = &self.cells()[ALL_HINTS];
        if all_hints.load(SeqCst) & hint as u64 == 0 {
            return;
        }
        all_hints.fetch_and(!(hint as u64), SeqCst);
        let (groups, mut next) = (self.hints(), 0);
        while let Some(skipped) = first_with(&groups[next..], hint) {
            let (group, hints) = ((next + skipped) as Page, &groups[next + skipped]);
            next += skipped + 1;
            // Cleared first, so that a hint given during the visit survives it.
            hints.fetch_and(!(hint as u64), SeqCst);
            let first: Page = group * GROUP_PAGES;
            if visit(first..self.pages.min(first.saturating_add(GROUP_PAGES))) {
                self.add_hint(group, hint);
            }
        }
    }

    /// Pages referenced before this epoch are in no TLB.
    pub fn purged(&self) -> u64 {
        self.cells()[PURGED].load(SeqCst)
    }

    pub fn note_purged(&self, epoch: u64) {
        self.cells()[PURGED].fetch_max(epoch, SeqCst);
    }

    pub fn note_reference(&self, epoch: u64) {
        let last = &self.cells()[LAST_REFERENCE];
        if last.load(SeqCst) < epoch {
            last.fetch_max(epoch, SeqCst);
        }
    }

    /// Whether a purge would make any page stealable.
    pub fn needs_purge(&self) -> bool {
        self.cells()[LAST_REFERENCE].load(SeqCst) >= self.purged()
    }

    pub(crate) fn may_steal(&self, word: PageWord) -> bool {
        word.is_resident() && word.pins() == 0 && word.referenced() < self.purged()
    }

    /// Whether every TLB entry and pin that the page had in that epoch is gone, but for the pin
    /// of a page that `is_locked`.
    pub(crate) fn has_let_go(&self, page: Page, epoch: u64, is_locked: bool) -> bool {
        // Read first: a device pins a page before the purge that it holds up.
        let purged = self.purged();
        let word = self.get(page);
        word.pins() <= u32::from(is_locked) && word.referenced().min(epoch) < purged
    }

    /// Pages with a frame of their own. It can lag the words by a page for each thread.
    pub fn resident(&self) -> i64 {
        self.cells()[RESIDENT].load(SeqCst).cast_signed()
    }

    pub(crate) fn add_resident(&self, pages: i64) {
        self.cells()[RESIDENT].fetch_add(pages.cast_unsigned(), SeqCst);
    }

    pub fn count(&self, event: Event) {
        self.count_many(event, 1);
    }

    pub(crate) fn count_many(&self, event: Event, times: u32) {
        self.cells()[EVENTS + event as usize].fetch_add(times.into(), Relaxed);
    }

    pub fn counters(&self) -> Counters {
        let total = |event: Event| self.cells()[EVENTS + event as usize].load(Relaxed);
        Counters {
            essa_ops: total(Event::Essa),
            discard_faults: total(Event::DiscardFault),
            discards_found: total(Event::DiscardFound),
            refused_accesses: total(Event::RefusedAccess),
            diag10_pages: total(Event::Release),
            reported_pages: total(Event::Report),
            reported_frames_freed: total(Event::ReportedFrame),
            ballooned_pages: total(Event::Release) + total(Event::Inflation),
            balloon_frames_freed: total(Event::BalloonFrame),
            cow_breaks: total(Event::CopyOnWrite),
            first_touches: total(Event::FirstTouch),
            frame_waits: total(Event::FrameWait),
            async_faults: total(Event::AsyncFault),
            ..Counters::default()
        }
    }

    /// The working set is what has been referenced since `working_epoch`.
    pub fn census(&self, working_epoch: u64) -> Census {
        use {Content::*, Usage::*};
        let mut census = Census::default();
        for (run, word) in self.scan_runs(0..self.pages) {
            let pages = u64::from(run.end - run.start);
            *match (word.usage(), word.content()) {
                (Stable, Preserved) => &mut census.stable_preserved,
                (Stable, Zero) => &mut census.stable_zero,
                (Stable, _) => &mut census.stable_resident,
                (Unused, Zero) => &mut census.unused_zero,
                (Unused, _) => &mut census.unused_resident,
                (PotentiallyVolatile, _) => &mut census.potentially_volatile,
                (Volatile, Zero) => &mut census.discarded,
                (Volatile, _) => &mut census.volatile_resident,
            } += pages;
            census.released += pages * u64::from(word.released());
            census.shared += pages * u64::from(word.is_shared());
            census.pinned += pages * u64::from(word.pins() > 0);
            census.working_set +=
                pages * u64::from(word.is_resident() && word.referenced() >= working_epoch);
        }
        census
    }
}
