//! The commands that change a running guest or its share, and the queries that show the result.

use crate::double::{Double, GIB};
use cp_control::{
    Entitlement, HeldLink, Level, LinkKind, Order, Reconfiguration, Refusal, Share, StorageLayout,
};

fn change_for(text: &str) -> Reconfiguration {
    let mut cp = Double::new();
    assert_eq!(cp.guest(text).rc, 0, "{text}");
    match cp.orders.as_slice() {
        [Order::Reconfigure { change, .. }] => change.clone(),
        other => panic!("{text}: {other:?}"),
    }
}

#[test]
fn define_storage_takes_its_operands_in_any_order() {
    for (operands, [initial, standby, reserved]) in [
        ("2G", [2 * GIB, 0, 0]),
        ("INI", [GIB / 2, 0, 0]),
        ("MAX", [100 * GIB, 0, 0]),
        ("RESERVED 3G AS 2G STANDBY 1G", [2 * GIB, GIB, 3 * GIB]),
        (
            "40G STANDBY REM RESERVED 10G",
            [40, 50, 10].map(|n| n * GIB),
        ),
        ("STANDBY 4G", [GIB, 4 * GIB, 0]),
        ("CONFIG 0.1G 1G.2G", [3 * GIB, 0, 0]),
    ] {
        let layout = StorageLayout {
            initial,
            standby,
            reserved,
        };
        assert_eq!(
            change_for(&format!("DEF STOR {operands}")),
            Reconfiguration::Storage(layout)
        );
    }
}

#[test]
fn disks_and_cpus_come_and_go() {
    let (device, blocks) = (0x300, 8000);
    for (text, change) in [
        (
            "DEF VFB-512 AS 300 BLK 8000",
            Reconfiguration::VirtualDisk { device, blocks },
        ),
        ("DEF CPU 2-3", Reconfiguration::Cpus(4)),
        ("DET CPU ALL", Reconfiguration::Cpus(1)),
        ("DET 150-160", Reconfiguration::Detach { device: 0x152 }),
    ] {
        assert_eq!(change_for(text), change);
    }
}

#[test]
fn a_link_is_vouched_for_only_when_a_privileged_user_gives_it() {
    for (classes, text, expected) in [
        ("G", "LINK MAINT 191 391 RR", false),
        ("CG", "FOR LINUX02 CMD LINK MAINT 191 391 RR", true),
    ] {
        let mut cp = Double::new();
        assert_eq!(cp.run("LINUX01", classes, text).rc, 0);
        assert!(matches!(
            &cp.orders[..],
            [Order::Reconfigure { change: Reconfiguration::Link { is_vouched, .. }, .. }]
                if *is_vouched == expected
        ));
    }
}

#[test]
fn a_refused_link_says_why_and_never_repeats_the_password() {
    let writer = HeldLink {
        userid: "LINUX02".into(),
        device: 0x201,
        kind: LinkKind::Write,
    };
    for (refusal, message) in [
        (
            Refusal::ForcedReadOnly(writer.clone()),
            "HCPLNM102E DASD 0391 forced R/O; R/W by LINUX02",
        ),
        (
            Refusal::NotLinked(writer),
            "HCPLNM105E MAINT 0191 not linked; R/W by LINUX02",
        ),
        (
            Refusal::NoSuchDevice,
            "HCPLNM107E MAINT 0191 not linked; not in CP directory",
        ),
        (
            Refusal::LinkNotAllowed,
            "HCPLNM114E MAINT 0191 not linked; mode or password incorrect",
        ),
        (
            Refusal::NotInDirectory,
            "HCPLNM053E MAINT not in CP directory",
        ),
    ] {
        let mut cp = Double::new();
        cp.refusal = Some(refusal);
        assert_eq!(
            cp.guest("LINK TO MAINT 191 AS 391 MR SECRET").lines,
            [message]
        );
    }
}

#[test]
fn set_share_reads_a_normal_share_and_a_maximum() {
    use Entitlement::{Absolute, Relative};
    for (operands, normal, maximum, is_hard) in [
        ("REL 300", Relative(300), None, false),
        ("ABS 2.5%", Absolute(25), None, false),
        (
            "REL 100 200 LIMITS",
            Relative(100),
            Some(Relative(200)),
            false,
        ),
        (
            "REL 50 ABS 10% LIMITH",
            Relative(50),
            Some(Absolute(100)),
            true,
        ),
    ] {
        let mut cp = Double::new();
        cp.operator(&format!("S SHARE LINUX01 {operands}"));
        let (userid, share) = (
            "LINUX01".into(),
            Some(Share {
                normal,
                maximum,
                is_hard,
            }),
        );
        assert_eq!(cp.orders, [Order::SetShare { userid, share }]);
    }
}

#[test]
fn a_mistake_gets_its_message_and_changes_nothing() {
    for (text, message) in [
        ("DEF STOR 60G STANDBY 41G", "HCPDST094E"),
        ("DEF STOR CONFIG 0.1G 2G.1G", "HCPSIM9004E"),
        ("DEF STOR 1G PLEASE", "HCPCFC026E"),
        ("DEF CPU 1", "HCPCPU092E CPU 01 already defined"),
        ("DEF CPU 3", "HCPSIM9004E"),
        ("DEF CPU 2-4", "HCPCPU1462E"),
        ("DET CPU 0-1", "HCPSIM9004E The base CPU"),
        ("DET CPU 2", "HCPCPU1456E"),
        ("DEF VFB-512 300", "HCPCFC026E"),
        ("DET 152 153", "HCPQVD040E Device 0153 does not exist"),
        ("DET 600", "HCPSIM9004E"),
        ("SET SHARE * REL 10001", "HCPCFC026E"),
        ("SET SHARE * REL 200 100", "HCPCFC026E"),
        ("SET SHARE * ABS 101%", "HCPCFC026E"),
        ("LOCK * 10 F", "HCPCFC026E"),
        ("LOCK * 0 40000", "HCPSIM160E"),
        ("SET AGELIST SIZE 5%", "HCPSIM9004E Only system.level 7"),
        ("SHUTDOWN NOW", "HCPCQV003E Invalid option - NOW"),
        ("Q MAINT", "HCPCQU045E MAINT not logged on"),
        ("Q NOBODY", "HCPCQV003E Invalid option - NOBODY"),
    ] {
        let mut cp = Double::new();
        let response = cp.run("LINUX01", "AG", text);
        assert!(
            response.lines[0].starts_with(message),
            "{text}: {response:?}"
        );
        assert_eq!(cp.orders, [], "{text}");
    }
}

#[test]
fn send_keeps_the_case_of_its_text() {
    let mut cp = Double::new();
    cp.operator("send linux01 ls  -l /Tmp ");
    let (userid, text) = ("LINUX01".into(), "ls  -l /Tmp".into());
    assert_eq!(cp.orders, [Order::Type { userid, text }]);
}

#[test]
fn level_7_answers_in_the_layouts_that_clients_parse() {
    let mut cp = Double::new();
    cp.now.level = Level::Seven;
    cp.machine.machine.set_layout(StorageLayout {
        initial: 40 * GIB,
        standby: 0,
        reserved: 60 * GIB,
    });
    for (text, line) in [
        (
            "Q ST",
            "STORAGE = 6G CONFIGURED = 6G INC = 1M STANDBY = 0  RESERVED = 0",
        ),
        (
            "Q V ST",
            "STORAGE = 40G MAX = 100G INC = 128M STANDBY = 0  RESERVED = 60G",
        ),
        ("Q VDISK", "VDISK LINUX01  0152   200000 BLK"),
        ("Q PAGING", "PAGING_ALIAS: OFF PAGING_HPF: OFF WARNING: 90%"),
        (
            "IND USER",
            "USERID=LINUX01  MACH=ESA STOR=1G VIRT=V XSTORE=---",
        ),
        ("IND SP", "Spaceid=LINUX01:BASE  Owned size=1G  PRIVATE"),
    ] {
        assert_eq!(cp.run("LINUX01", "BG", text).lines[0], line);
    }
}
