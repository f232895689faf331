//! Responses, which programs parse.

use crate::double::{Double, GIB};
use cp_control::{Census, EssaKind, Limits, Memassist};

#[test]
fn the_kernel_finds_what_it_looks_for_whatever_its_class() {
    let ask = |text| Double::new().run("LINUX01", "", text);
    let console = ask("QUERY CONSOLE").lines.join("\n");
    assert_eq!(&console[5..10], "0009 ");
    assert!(console.contains("SUBCHANNEL = 0000"));
    let terminal = ask("QUERY TERM");
    assert!(terminal.rc == 0 && !terminal.lines.concat().contains("CONMODE"));
    assert_eq!(ask("TERM CONMODE 3215"), Default::default());
    assert_eq!(ask("QUERY USERID").lines, ["LINUX01  AT CPSIM"]);
    assert!(ask("QUERY CPLEVEL").lines[0].starts_with("z/VM Version 5"));
}

#[test]
fn names_lists_users_that_are_logged_on() {
    let mut cp = Double::new();
    assert_eq!(
        cp.guest("q n").lines,
        ["LINUX01  - DSC , LINUX02  - DSC , VMRMSVM  - DSC"]
    );
    assert_eq!(cp.guest("q linux02").lines, ["LINUX02  - DSC"]);
}

#[test]
fn storage_is_real_for_the_privileged_and_virtual_for_a_guest() {
    let mut cp = Double::new();
    assert_eq!(cp.operator("Q STOR").lines, ["STORAGE = 6G"]);
    assert_eq!(cp.guest("Q STOR").lines, ["STORAGE = 1G"]);
    assert_eq!(cp.run("LINUX01", "BG", "Q V STOR").lines, ["STORAGE = 1G"]);
}

#[test]
fn paging_space_keeps_its_columns() {
    assert_eq!(
        Double::new().operator("Q ALLOC PAGE").lines[2..6],
        [
            "------ ---- ---------- ---------- ------ ------ ------ ----",
            "PAG001 0200          0   10485759 10240K 262144 300000   2%",
            "                                  ------ ------        ----",
            "SUMMARY                           10240K 262144          2%",
        ]
    );
}

#[test]
fn the_cache_shows_in_each_storage_query() {
    let mut cp = Double::new();
    cp.now.mdc.on = true;
    cp.now.mdc.storage_pages = 3 * GIB;
    cp.now.mdc.xstor_pages = GIB / 2;
    cp.now.mdc.xstor_limits = Limits {
        min_pages: 256,
        max_pages: GIB,
    };
    assert_eq!(
        cp.operator("Q MDC").lines,
        [
            "Minidisk cache ON for system",
            "Storage MDC min=0M max=0M, usage=50%, bias=1.00",
            "Xstore MDC min=1M max=1024M, usage=25%, bias=1.00",
        ]
    );
    let xstore = cp.operator("Q XSTORE").lines;
    assert!(xstore[1].starts_with("XSTORE= 2048M userid= SYSTEM usage= 50%"));
    assert_eq!(xstore[2], "XSTORE MDC min=1M, max=1024M, usage=25%");
    let frames = cp.operator("Q FRAMES").lines.concat();
    for field in [
        "Configured=1572864 ",
        "GlobalUnclearedAvail=500 ",
        "MinidiskCache=786432 ",
    ] {
        assert!(frames.contains(field), "{field}");
    }
}

#[test]
fn memassist_shows_setting_and_status() {
    use EssaKind::{Hardware, Simulated};
    for (system, [setting, enabled, active], essa, row) in [
        (true, [false, false, false], Simulated, "OFF       INACTIVE"),
        (true, [true, true, false], Hardware, "ON        INACTIVE"),
        (
            true,
            [true, true, true],
            Simulated,
            "ON        ACTIVE,SIMULATED",
        ),
        (
            true,
            [false, true, true],
            Hardware,
            "ON        ACTIVE,PENDING OFF",
        ),
        (
            false,
            [true, true, true],
            Hardware,
            "(ON)      ACTIVE,PENDING OFF",
        ),
        (false, [true, false, false], Hardware, "(ON)      INACTIVE"),
    ] {
        let mut cp = Double::new();
        (cp.now.memassist, cp.now.essa) = (system, essa);
        cp.now.users[0].memassist = Memassist {
            setting,
            enabled,
            active,
        };
        assert_eq!(
            cp.guest("Q MEMA").lines[2..],
            ["USER      SETTING   STATUS", &format!("LINUX01   {row}")]
        );
    }
}

#[test]
fn the_operator_sees_the_memassist_of_every_guest() {
    let lines = Double::new().operator("Q MEMASSIST").lines;
    assert_eq!(lines[0], "ALL USERS SET - ON");
    assert_eq!(
        lines[3..],
        [
            "LINUX01   OFF       INACTIVE",
            "LINUX02   OFF       INACTIVE"
        ]
    );
}

#[test]
fn load_is_a_rate_between_two_samples() {
    let mut cp = Double::new();
    (cp.earlier.time_s, cp.now.time_s) = (5.0, 15.0);
    (
        cp.earlier.users[0].cpu_s,
        cp.now.users[0].cpu_s,
        cp.now.cp_cpu_s,
    ) = (3.0, 7.0, 1.0);
    cp.earlier.counters.dasd_in = 1000;
    cp.now.mdc.on = true;
    let counters = &mut cp.now.counters;
    (counters.dasd_in, counters.dasd_out, counters.xstor_out) = (1080, 70, 400);
    (counters.mdc_hits, counters.mdc_misses) = (300, 100);
    let rates = [
        "AVGPROC-025% 02",
        "XSTORE-000040/SEC MIGRATE-0007/SEC",
        "MDC READS-000030/SEC WRITES-000010/SEC HIT RATIO-075%",
        "PAGING-15/SEC",
    ];
    assert_eq!(cp.guest("IND").lines, rates);
    let lines = cp.operator("INDICATE LOAD").lines;
    assert!(lines[4].ends_with("DORMANT-00002") && lines[7].starts_with("Q3-00001"));
}

#[test]
fn indicate_shows_where_a_users_pages_are() {
    let mut cp = Double::new();
    assert_eq!(cp.operator("IND PAG").lines, ["No users in page wait"]);
    let guest = &mut cp.now.users[0];
    (guest.resident_pages, guest.xstor_pages, guest.dasd_pages) = (300, 20, 1);
    (guest.cpu_s, guest.connected_s, guest.page_wait) = (94.0, 720.0, true);
    guest.census = Some(Census {
        working_set: 280,
        released: 9,
        ..Census::default()
    });
    let lines = cp.guest("IND USER").lines;
    assert_eq!(
        lines[0],
        "USERID=LINUX01  MACH=ESA STOR=1G VIRT=V XSTORE=NONE"
    );
    assert_eq!(
        lines[2..4],
        [
            "PAGES: RES=300  WS=280  LOCKEDREAL=0  RESVD=0",
            "       INSTAN=321"
        ]
    );
    assert_eq!(
        lines[6],
        "CPU 00: CTIME=00:12 VTIME=001:34 TTIME=001:34 IO=000000"
    );
    assert!(lines[8].starts_with("CPSIM: RELEASED=9 "));
    assert_eq!(
        cp.operator("IND PAG WAIT").lines,
        ["LINUX01  000020:000001"]
    );
    assert_eq!(
        cp.operator("IND PAG ALL").lines,
        ["LINUX01  000020:000001  LINUX02  000000:000000"]
    );
}

#[test]
fn logon_and_logoff_count_the_users() {
    let mut cp = Double::new();
    assert_eq!(
        cp.operator("XAUTOLOG LINUX03").lines[1],
        "AUTO LOGON  ***       LINUX03  USERS = 4"
    );
    assert_eq!(
        cp.operator("FORCE LINUX01").lines,
        ["USER DSC   LOGOFF AS  LINUX01  USERS = 2     FORCED BY OPERATOR"]
    );
}

#[test]
fn pages_and_transitions_are_shown_by_address() {
    let mut cp = Double::new();
    assert_eq!(
        cp.guest("CPSIM PAGE * 7abc").lines,
        ["LINUX01  00007000 STATE=Sp IN=XSTORE CHANGED=YES PINS=0 IDLE=7MS"]
    );
    assert_eq!(
        cp.guest("CPSIM TRACE *").lines,
        [
            "2 earlier transitions were lost",
            "     1.500 00123000 Vr -> Vz STEAL"
        ]
    );
}

#[test]
fn help_lists_only_what_the_issuer_may_use() {
    let mut cp = Double::new();
    assert!(cp.operator("HELP FORCE").lines[0].starts_with("FORCE userid"));
    assert_eq!(cp.guest("HELP FORCE").rc, 3);
    assert_eq!(cp.operator("h set mdc").lines.len(), 4);
    assert_eq!(cp.guest("h set mdc").lines.len(), 1);
}

#[test]
fn the_reference_page_has_every_command_as_help_gives_it() {
    let page = include_str!("../../../../docs/cp-commands.md");
    for line in Double::new().operator("HELP").lines {
        assert!(page.contains(&line), "docs/cp-commands.md lacks: {line}");
    }
}
