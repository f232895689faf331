//! What commands ask of CP, and how they fail.

use crate::double::{Double, GIB};
use cp_control::{KsmRun, KsmSettings, Limits, Order, Refusal, SmsgSetting, SpecialMessage, Tier};

fn force(by: &str, within_s: Option<u32>) -> Order {
    Order::Force {
        userid: "LINUX01".into(),
        by: by.into(),
        within_s,
    }
}

fn assert_orders(run: fn(&mut Double, &str) -> cp_control::Response, cases: &[(&str, Order)]) {
    for (text, order) in cases {
        let mut cp = Double::new();
        assert_eq!(run(&mut cp, text).rc, 0, "{text}");
        assert_eq!(cp.orders, std::slice::from_ref(order), "{text}");
    }
}

#[test]
fn operator_commands_become_orders() {
    let userid = || String::from("LINUX01");
    let limits = Limits {
        min_pages: 0,
        max_pages: 16384,
    };
    let message = SpecialMessage {
        sender: "VMRMSVM".into(),
        text: "CMM  SHRINK 20000".into(),
    };
    assert_orders(
        Double::operator,
        &[
            ("xautolog linux01", Order::Logon { userid: userid() }),
            ("FORCE LINUX01 IMMED", force("OPERATOR", None)),
            ("FORCE LINUX01 WITH 5", force("OPERATOR", Some(5))),
            ("SIG SHUTDOWN USER LINUX01", force("OPERATOR", Some(30))),
            (
                "SET MEMA OFF FOR ALL",
                Order::SetMemassist {
                    userid: None,
                    on: false,
                },
            ),
            (
                "SET MEMA ON USER LINUX01",
                Order::SetMemassist {
                    userid: Some(userid()),
                    on: true,
                },
            ),
            (
                "SET RES LINUX01 100",
                Order::SetReserved {
                    userid: userid(),
                    pages: 100,
                },
            ),
            (
                "SET RES LINUX01 1m",
                Order::SetReserved {
                    userid: userid(),
                    pages: 256,
                },
            ),
            (
                "SET RES LINUX01 OFF",
                Order::SetReserved {
                    userid: userid(),
                    pages: 0,
                },
            ),
            ("SET MDC SYSTEM OFF", Order::SetMdc { on: false }),
            ("SET MDC SYSTEM FLUSH", Order::FlushMdc),
            (
                "SET MDC STOR 0M 64M",
                Order::SetMdcLimits {
                    tier: Tier::Storage,
                    limits,
                },
            ),
            (
                "SET MDC XSTORE 0M 64M",
                Order::SetMdcLimits {
                    tier: Tier::Xstor,
                    limits,
                },
            ),
            (
                "SET MDC MD ON USER LINUX01 191",
                Order::SetMinidiskCache {
                    userid: userid(),
                    device: 0x191,
                    on: true,
                },
            ),
            ("CPSIM STOR 2G", Order::SetRealStorage { pages: 2 * GIB }),
            (
                "FOR LINUX01 CMD IPL",
                Order::Ipl {
                    userid: userid(),
                    disk: None,
                },
            ),
            (
                "for vmrmsvm cmd sm linux01 cmm  shrink 20000 ",
                Order::Smsg {
                    userid: userid(),
                    message,
                },
            ),
        ],
    );
}

#[test]
fn set_ksm_changes_the_controls_that_it_names() {
    let order = |run, pages_to_scan, sleep_millisecs| {
        Order::SetKsm(KsmSettings {
            run,
            pages_to_scan,
            sleep_millisecs,
        })
    };
    assert_orders(
        Double::operator,
        &[
            ("SET KSM RUN 2", order(Some(KsmRun::Unmerge), None, None)),
            ("set ksm sleep 0 pages 64", order(None, Some(64), Some(0))),
        ],
    );
    for operands in [
        "",
        "RUN",
        "RUN 3",
        "RUN 1 RUN 0",
        "PAGES -1",
        "PAGES 4294967296",
        "RUN 1 FAST",
    ] {
        let mut cp = Double::new();
        assert_ne!(
            cp.operator(&format!("SET KSM {operands}")).rc,
            0,
            "{operands}"
        );
        assert_ne!(cp.guest("SET KSM RUN 1").rc, 0);
        assert_eq!(cp.orders, []);
    }
}

#[test]
fn guest_commands_become_orders() {
    let userid = || String::from("LINUX01");
    assert_orders(
        Double::guest,
        &[
            ("#cp i 100 cl", ipl_of_100("", "")),
            (
                "IPL 100 LOADP 2 CLEAR PARM quiet  mem=1G",
                ipl_of_100("2", "quiet  mem=1g"),
            ),
            ("\tCP LOG\r\n", force("LINUX01", None)),
            (
                "SET SMSG IUCV",
                Order::SetSmsg {
                    userid: userid(),
                    setting: SmsgSetting::Iucv,
                },
            ),
            (
                "CPSIM STEAL * 1000-2FFF DASD",
                Order::Steal {
                    userid: userid(),
                    pages: 1..3,
                    to_dasd: true,
                },
            ),
            (
                "CPSIM STEAL * 0x5000-END",
                Order::Steal {
                    userid: userid(),
                    pages: 5..GIB,
                    to_dasd: false,
                },
            ),
            (
                "CPSIM TRACE * ON",
                Order::SetTrace {
                    userid: userid(),
                    pages: Some(0..GIB),
                },
            ),
            (
                "CPSIM TRACE LINUX01 OFF",
                Order::SetTrace {
                    userid: userid(),
                    pages: None,
                },
            ),
        ],
    );
}

#[test]
fn shutdown_of_all_signals_each_running_guest() {
    let mut cp = Double::new();
    assert_eq!(cp.operator("SIGNAL SHUTDOWN ALL WITHIN 9").lines.len(), 2);
    assert_eq!(cp.orders[0], force("OPERATOR", Some(9)));
}

#[test]
fn a_bad_command_gets_its_message_and_changes_nothing() {
    let too_long = format!("SMSG * {}", "X".repeat(234));
    for (text, message) in [
        ("COUPLE 600", "HCPCMD001E Unknown CP command: COUPLE"),
        ("DEFINE NIC 600", "HCPCQV003E Invalid option - NIC"),
        ("FORCE LINUX02", "HCPCMD001E Unknown CP command: FORCE"),
        ("IN", "HCPCMD001E Unknown CP command: IN"),
        (&too_long, "HCPCMD002E"),
        ("SET PF12 RETRIEVE", "HCPCQV003E Invalid option - PF12"),
        ("Q FRAMES", "HCPCQV003E Invalid option - FRAMES"),
        ("SET MEMASSIST OFF ALL", "HCPCQV003E Invalid option - ALL"),
        (
            "Q MEMASSIST USER LINUX02",
            "HCPCQV003E Invalid option - LINUX02",
        ),
        ("LOGOFF NOW", "HCPCQV003E Invalid option - NOW"),
        ("SMSG", "HCPCFC020E Userid missing or invalid"),
        ("SMSG NINECHARS HI", "HCPCFC020E"),
        ("SET MEMASSIST OFF USER", "HCPCFC020E"),
        ("SET MDC MDISK ON 10000", "HCPCFC022E"),
        ("SMSG LINUX02", "HCPCFC026E Operand missing or invalid"),
        ("SET", "HCPCFC026E"),
        ("CPSIM STEAL * 2000-1000", "HCPCFC026E"),
        ("IPL 200", "HCPQVD040E Device 0200 does not exist"),
        ("IPL CMS", "HCPCLS044E System CMS does not exist"),
        (
            "IPL 100 LOADPARM 123456789",
            "HCPCFC026E Operand missing or invalid",
        ),
        ("Q LINUX03", "HCPCQU045E LINUX03 not logged on"),
        (
            "CPSIM PAGE * 40000000",
            "HCPSIM160E Address exceeds the 1G of storage of LINUX01",
        ),
    ] {
        let mut cp = Double::new();
        let response = cp.guest(text);
        assert!(
            response.lines[0].starts_with(message),
            "{text}: {response:?}"
        );
        assert_eq!(response.rc, message[6..9].parse().unwrap());
        assert_eq!(cp.orders, []);
    }
}

#[test]
fn refusals_become_messages() {
    for (text, refusal, message) in [
        (
            "XAUTOLOG X",
            Refusal::NotInDirectory,
            "HCPLNM053E X not in CP directory",
        ),
        (
            "XAUTOLOG X",
            Refusal::AlreadyLoggedOn,
            "HCPLGA054E X already logged on",
        ),
        (
            "FORCE X",
            Refusal::NotInDirectory,
            "HCPCQU045E X not logged on",
        ),
        (
            "SMSG X HI",
            Refusal::NotReceiving,
            "HCPMFS057I X not receiving; SMSG off",
        ),
        (
            "SET MDC MD ON 191",
            Refusal::NoSuchDevice,
            "HCPQVD040E Device 0191 does not exist",
        ),
        (
            "CPSIM STOR 1K",
            Refusal::OutOfRange {
                min: 4096,
                max: GIB,
            },
            "HCPSIM9002E Size must be from 16M to 1024M",
        ),
        (
            "LOGOFF",
            Refusal::NotInDirectory,
            "HCPSIM9001E OPERATOR has no virtual machine; name a guest",
        ),
    ] {
        let mut cp = Double::new();
        cp.refusal = Some(refusal);
        assert_eq!(cp.operator(text).lines, [message]);
    }
}

#[test]
fn the_cache_cannot_be_promised_more_than_there_is() {
    let mut cp = Double::new();
    assert_eq!(cp.operator("SET MDC XSTORE 3G 4G").rc, 9002);
    assert_eq!(cp.operator("SET MDC STORAGE 2G 1G").rc, 26);
    assert_eq!(cp.orders, []);
}

#[test]
fn several_commands_run_up_to_the_first_failure() {
    let mut cp = Double::new();
    let response = cp.guest("Q USERID\n\n* a comment\nNONSENSE\nLOGOFF");
    assert_eq!((response.rc, response.lines.len()), (1, 2));
    assert_eq!(cp.orders, []);
}

#[test]
fn a_command_for_another_user_has_that_users_classes() {
    assert_eq!(
        Double::new().operator("FOR LINUX01 CMD FORCE LINUX02").rc,
        1
    );
}

fn ipl_of_100(loadparm: &str, parm: &str) -> Order {
    let disk = cp_control::DiskIpl {
        device: 0x100,
        loadparm: loadparm.into(),
        parm: parm.into(),
    };
    Order::Ipl {
        userid: "LINUX01".into(),
        disk: Some(disk),
    }
}
