//! The architecture's tables, cell by cell, against a guest and a CP that really reach each state.

mod rig;

use cp_core::{EssaOp, Touch};
use rig::{GUEST, Rig};

const PAGE: u32 = 3;
const STATES: [&str; 8] = ["Sr", "Sp", "Sz", "Ur", "Uz", "Vr", "Vz", "Pr"];

fn page_in_state(state: &str, changed: bool) -> Rig {
    let mut rig = Rig::roomy();
    if state != "Sz" {
        rig.write(GUEST, PAGE, 7);
    }
    rig.guest(GUEST).set_changed(PAGE, changed);
    let op = match &state[..1] {
        "U" => EssaOp::SetUnused,
        "V" => EssaOp::SetVolatile,
        "P" => EssaOp::SetPotentiallyVolatile,
        _ => EssaOp::GetState,
    };
    rig.guest(GUEST).essa(PAGE, op);
    if !state.ends_with('r') {
        rig.steal(GUEST, PAGE);
    }
    assert_eq!(rig.state(GUEST, PAGE), state);
    rig
}

#[test]
fn essa_makes_every_transition_and_returns_the_old_state() {
    const RESULTS: [u8; 8] = [0x0, 0x2, 0x3, 0x4, 0x7, 0xc, 0xf, 0x8];
    let table = [
        (0, false, "Sr Sp Sz Ur Uz Vr Vz Pr"),
        (1, false, "Sr Sp Sz Sr Sz Sr Sz Sr"),
        (2, false, "Ur Uz Uz Ur Uz Ur Uz Ur"),
        (3, false, "Vr Vz Vz Vr Vz Vr Vz Vr"),
        (4, false, "Pr Vz Vz Pr Vz Pr Vz Pr"),
        (4, true, "Pr Sp Vz Pr Vz Pr Vz Pr"),
        (5, false, "Sr Sr Sr Sr Sr Sr Sr Sr"),
        (6, false, "Sr Sp Sz Sr Uz Sr Vz Sr"),
    ];
    for (code, changed, row) in table {
        for ((before, after), result) in STATES.into_iter().zip(row.split(' ')).zip(RESULTS) {
            let mut rig = page_in_state(before, changed);
            let op = EssaOp::from_code(code).unwrap();
            assert_eq!(rig.guest(GUEST).essa(PAGE, op).old.essa_result(), result);
            if op == EssaOp::SetStableMakeResident {
                rig.read(GUEST, PAGE).unwrap();
            }
            assert_eq!(rig.state(GUEST, PAGE), after, "code {code} on {before}");
            rig.check();
        }
    }
    assert_eq!(EssaOp::from_code(7), None);
}

#[test]
fn a_steal_saves_only_what_the_guest_still_needs() {
    let table = [
        ("Sr", false, "Sp"),
        ("Ur", true, "Uz"),
        ("Vr", true, "Vz"),
        ("Pr", false, "Vz"),
        ("Pr", true, "Sp"),
    ];
    for (before, changed, after) in table {
        let mut rig = page_in_state(before, changed);
        rig.steal(GUEST, PAGE);
        assert_eq!(
            rig.state(GUEST, PAGE),
            after,
            "{before}, changed: {changed}"
        );
        assert_eq!(
            rig.bytes_of(7),
            usize::from(after == "Sp"),
            "copies left of {before}"
        );
    }
}

#[test]
fn a_touch_finds_the_contents_or_the_exception() {
    let found = [
        Ok(7),
        Ok(7),
        Ok(0),
        Ok(7),
        Err(Touch::Unused),
        Ok(7),
        Err(Touch::Discarded),
        Ok(7),
    ];
    for (state, expected) in STATES.into_iter().zip(found) {
        assert_eq!(
            page_in_state(state, false).read(GUEST, PAGE),
            expected,
            "{state}"
        );
    }
}

#[test]
fn a_reset_leaves_every_page_stable() {
    for (before, after) in STATES.into_iter().zip("Sr Sp Sz Sr Sz Sr Sz Sr".split(' ')) {
        let rig = page_in_state(before, false);
        rig.guest(GUEST).reset();
        assert_eq!(rig.state(GUEST, PAGE), after, "{before}");
    }
}

#[test]
fn diagnose_10_leaves_zeros_and_no_copy() {
    for state in STATES {
        let mut rig = page_in_state(state, false);
        rig.release(GUEST, PAGE);
        rig.purge();
        assert_eq!(rig.state(GUEST, PAGE), "Sz", "{state}");
        assert_eq!(rig.bytes_of(7), 0, "{state}");
        assert_eq!(rig.user(GUEST).census.unwrap().released, 1);
    }
}

#[test]
fn a_device_store_sets_the_change_bit_even_if_it_was_cleared_meanwhile() {
    let mut rig = page_in_state("Pr", false);
    rig.guest(GUEST).pin(PAGE);
    rig.guest(GUEST).set_changed(PAGE, false);
    rig.steal(GUEST, PAGE);
    assert_eq!(rig.state(GUEST, PAGE), "Pr");
    rig.guest(GUEST).unpin(PAGE, true);
    rig.steal(GUEST, PAGE);
    assert_eq!(rig.state(GUEST, PAGE), "Sp");
}
