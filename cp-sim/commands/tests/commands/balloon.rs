//! SET BALLOON and QUERY BALLOON.

use crate::double::Double;
use cp_control::{BalloonSample, GuestStats, Order};

fn with_balloon() -> Double {
    let mut cp = Double::new();
    cp.now.users[0].balloon = Some(BalloonSample {
        target_pages: 65536,
        actual_pages: 25600,
    });
    cp.now.users[0].stats = Some(GuestStats {
        free_pages: Some(3),
        ..GuestStats::default()
    });
    cp
}

#[test]
fn a_target_is_exact_to_the_page() {
    for (size, pages) in [("64m", 16384), ("12K", 3), ("0", 0), ("off", 0)] {
        let mut cp = Double::new();
        assert_eq!(cp.operator(&format!("set balloon linux01 {size}")).rc, 0);
        let userid = "LINUX01".into();
        assert_eq!(cp.orders, [Order::SetBalloon { userid, pages }]);
    }
}

#[test]
fn a_size_without_a_unit_or_from_a_guest_changes_nothing() {
    let mut cp = Double::new();
    assert_eq!(cp.operator("SET BALLOON LINUX01 64").rc, 26);
    assert_eq!(cp.guest("SET BALLOON * 0").rc, 3);
    assert_eq!(cp.orders, []);
}

#[test]
fn a_query_keeps_target_and_actual_apart_and_invents_no_statistic() {
    let line = "LINUX01  TARGET=256M ACTUAL=100M SIZE=924M FREE=12K AVAILABLE=UNKNOWN REPORTED=0K";
    let mut cp = with_balloon();
    assert_eq!(cp.operator("Q BALLOON").lines, [line]);
    assert_eq!(cp.guest("Q BALLOON").lines, [line]);
    assert_eq!(
        cp.operator("Q BALLOON LINUX02").lines,
        ["HCPQVD040E LINUX02 has no virtio balloon"]
    );
    assert_eq!(cp.run("LINUX02", "G", "Q BALLOON LINUX01").rc, 3);
}
