use super::*;
use cp_core::{EssaOp, FramePool, PAGE_BYTES, PageTable, SharedFrame, private_cells};
use proptest::prelude::*;
use std::fs::File;

const PAGES: Page = 96;

fn guest() -> (GuestStorage, Window) {
    let [memory, shared_frames] = ["storage", "shared"].map(|name| {
        let flags = rustix::fs::MemfdFlags::CLOEXEC;
        let file = File::from(rustix::fs::memfd_create(name, flags).unwrap());
        file.set_len(u64::from(PAGES) << 12).unwrap();
        file
    });
    let storage = GuestStorage {
        table: PageTable::new(private_cells(PageTable::cells_for(PAGES)), PAGES),
        pool: FramePool::new(private_cells(FramePool::CELLS)),
        pause: || {},
    };
    let mapping = Mapping::new(memory, shared_frames, false).unwrap();
    (storage, Window::new(mapping).unwrap())
}

fn fault(storage: &GuestStorage, window: &mut Window, page: Page, view: View) {
    storage.touch(page, view == View::Writable);
    window.open(storage, page, view);
    if window.is_full() {
        window.tidy(storage);
    }
}

fn purge(storage: &GuestStorage, window: &mut Window) {
    if window.start_purge(storage) {
        window.tidy(storage);
    }
}

/// As the host's kernel has them.
fn host_mappings(window: &Window) -> Vec<(Range<Page>, Option<View>)> {
    let maps = std::fs::read_to_string("/proc/self/maps").unwrap();
    let pages = |text| usize::from_str_radix(text, 16).unwrap() / PAGE_BYTES;
    let page_at = |text| {
        let page = pages(text).checked_sub(window.mapping.address_of(0).addr() / PAGE_BYTES)?;
        (page <= PAGES as usize).then_some(page as Page)
    };
    let mapping = |line| {
        let words: Vec<_> = str::split(line, ' ').collect();
        let (start, end) = words[0].split_once('-')?;
        let view = match words[1] {
            "---s" => None,
            "rw-s" => Some(View::Writable),
            _ if line.contains("memfd:storage") => Some(View::ReadOnly),
            _ => Some(View::Shared(SharedFrame(pages(words[2]) as u32))),
        };
        Some((page_at(start)?..page_at(end)?, view))
    };
    maps.lines().filter_map(mapping).collect()
}

fn writable_runs(window: &Window) -> Vec<Range<Page>> {
    let mappings = host_mappings(window).into_iter();
    let writable = mappings.filter(|(_, view)| *view == Some(View::Writable));
    writable.map(|(pages, _)| pages).collect()
}

#[test]
fn purges_close_a_quarter_and_what_the_guest_gives_up() {
    let (storage, mut window) = guest();
    (0..PAGES).for_each(|page| fault(&storage, &mut window, page, View::Writable));
    storage.essa(90, EssaOp::SetVolatile);
    window.note_given_up(90);
    window.note_given_up(91);
    purge(&storage, &mut window);
    assert_eq!(writable_runs(&window), [3..90, 91..PAGES]);
    (0..7).for_each(|_| purge(&storage, &mut window));
    assert_eq!(writable_runs(&window), [23..90, 91..PAGES]);
    // The pool has no frame, so one more goes at each purge.
    window.note_wanted(50..PAGES - 1);
    purge(&storage, &mut window);
    assert_eq!(writable_runs(&window), [24..50, PAGES - 1..PAGES]);
}

#[test]
fn the_change_bit_goes_off_only_when_a_store_would_be_noticed() {
    let (storage, mut window) = guest();
    fault(&storage, &mut window, 5, View::Writable);
    assert!(window.set_changed(&storage, 5, false));
    assert!(storage.table.get(5).changed());
    window.tidy(&storage);
    assert_eq!(writable_runs(&window), []);
    fault(&storage, &mut window, 5, View::ReadOnly);
    window.close(&storage, 0..PAGES);
    assert!(!storage.table.get(5).changed());
}

proptest! {
    #[test]
    fn just_the_pinned_pages_can_be_reached(
        steps in prop::collection::vec((0..8u8, 0..PAGES), 1..200),
        most_edges in 1..40usize,
    ) {
        let (storage, mut window) = guest();
        window.most_edges = most_edges;
        for (step, page) in steps {
            let frame = SharedFrame(page * 2 % PAGES);
            match step {
                0 => purge(&storage, &mut window),
                1 => window.close(&storage, page..page + 3),
                2 => window.leave_shared_frame(page),
                3 => fault(&storage, &mut window, page, View::Shared(frame)),
                4 => fault(&storage, &mut window, page, View::ReadOnly),
                _ => fault(&storage, &mut window, page, View::Writable),
            }
        }
        let mappings = host_mappings(&window);
        prop_assert!(mappings.len() <= window.edges + 1 && window.edges <= most_edges + 1);
        prop_assert_eq!(mappings.iter().map(|(pages, _)| pages.len()).sum::<usize>(), 96);
        for (pages, view) in mappings {
            for page in pages {
                prop_assert_eq!(view, window.view(page));
                prop_assert_eq!(storage.table.get(page).pins(), u32::from(view.is_some()));
            }
        }
    }
}
