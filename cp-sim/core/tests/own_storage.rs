//! What CP keeps for itself: its tables, and the minidisk cache under the arbiter.

mod rig;

use cp_core::{Config, EssaOp, Micros, TRACK_PAGES};
use rig::{GUEST, OTHER, Rig, config};

const ARBITER_INTERVAL: Micros = 5_000_000;

fn own_frames(rig: &mut Rig) -> u64 {
    rig.purge();
    rig.check();
    rig.sample().storage.cp_frames
}

#[test]
fn each_megabyte_in_use_takes_two_frames_beside_the_frame_table() {
    let mut rig = Rig::new(Config {
        cp_storage: true,
        ..config(1280, 100, 100)
    });
    assert_eq!(own_frames(&mut rig), 10);
    for (id, page) in [(GUEST, 0), (GUEST, 255), (GUEST, 599), (OTHER, 256)] {
        assert!(rig.write(id, page, 7));
    }
    assert_eq!(own_frames(&mut rig), 10 + 3 * 2);

    rig.guest(GUEST).essa(599, EssaOp::SetVolatile);
    rig.steal(GUEST, 599);
    rig.steal(OTHER, 256);
    assert_eq!(own_frames(&mut rig), 10 + 3 * 2, "discarded and paged out");

    rig.release(OTHER, 256);
    assert_eq!(own_frames(&mut rig), 10 + 2 * 2);
    rig.cp.set_frames(15);
    assert_eq!(rig.sample().storage.cp_frames, 3, "a fifth at most");
    rig.logoff(GUEST);
    assert_eq!(own_frames(&mut rig), 0);
}

/// Returns the tracks that are cached after each interval, in which all 32 are asked for.
fn tracks_while(mdc_arbiter: bool, is_paging: &[bool]) -> Vec<u64> {
    let mut rig = Rig::new(Config {
        mdc_arbiter,
        ..config(1024, 0, 100)
    });
    assert!(rig.write(GUEST, 0, 7));
    let interval = |is_paging: &bool| {
        (0..32).for_each(|track| rig.cache(track));
        if *is_paging {
            rig.steal(GUEST, 0);
            rig.cp.migrate_range(GUEST, 0..1, rig.now);
            assert_eq!(rig.read(GUEST, 0), Ok(7));
        }
        rig.now += ARBITER_INTERVAL;
        rig.purge();
        rig.check();
        rig.sample().mdc.storage_pages / TRACK_PAGES
    };
    is_paging.iter().map(interval).collect()
}

#[test]
fn the_arbiter_takes_an_eighth_while_cp_pages_and_gives_back_in_steps() {
    let is_paging = [false, true, true, false, false, false];
    assert_eq!(tracks_while(true, &is_paging), [32, 28, 24, 24, 25, 26]);
    assert_eq!(tracks_while(false, &is_paging), [32; 6]);
}
