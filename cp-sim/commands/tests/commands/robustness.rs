//! Properties that hold for any text.

use crate::double::Double;
use cp_control::Order;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

const OPERANDS: &str = "* LINUX01 LINUX02 LINUX02 VMRMSVM ALL USER FOR CMD ON OFF FLUSH PAGE WITHIN DASD 0 100 1M 16E 0-END FFFFFFFFFFFFFFFF 0-FFFFFFFFFFFFFFFF 18446744073709551615K - é 1é LOGOFF STANDBY RESERVED REL ABS 5% 1-3 SIZE CONFIG 0.1G +1G MW";

/// Each command's keywords, taken from HELP so that a new command is covered too.
fn command_names() -> Vec<String> {
    let keyword =
        |word: &&str| word.starts_with(char::is_uppercase) && !word.contains('|') && *word != "ALL";
    let name = |line: &String| {
        line.split(' ')
            .take_while(keyword)
            .collect::<Vec<_>>()
            .join(" ")
    };
    Double::new()
        .operator("HELP")
        .lines
        .iter()
        .map(name)
        .collect()
}

fn plausible_command() -> impl Strategy<Value = String> {
    let operands = prop::collection::vec(select(OPERANDS.split(' ').collect::<Vec<_>>()), 0..4);
    (select(command_names()), operands)
        .prop_map(|(name, operands)| format!("{name} {}", operands.join(" ")))
}

fn concerns_only_linux01(order: &Order) -> bool {
    match order {
        Order::Smsg { message, .. } => message.sender == "LINUX01",
        Order::Message { text, .. } => text.contains("MSG FROM LINUX01"),
        Order::Force { userid, .. }
        | Order::Ipl { userid, .. }
        | Order::Reconfigure { userid, .. }
        | Order::SetSmsg { userid, .. }
        | Order::SetMemassist {
            userid: Some(userid),
            ..
        }
        | Order::SetMinidiskCache { userid, .. }
        | Order::SetTrace { userid, .. }
        | Order::Steal { userid, .. } => userid == "LINUX01",
        _ => false,
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 30_000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_text_gets_a_printable_answer(text in prop_oneof![plausible_command(), "(?s).{0,300}", "(Q|SMSG|SET RES X) (?s).{0,12}"]) {
        let response = Double::new().operator(&text);
        prop_assert!(!response.lines.concat().contains(char::is_control));
        if response.rc != 0 {
            let number = format!("{:03}", response.rc);
            prop_assert!(response.lines.last().unwrap()[6..].starts_with(&number));
        }
    }

    #[test]
    fn class_g_neither_acts_on_nor_looks_into_another(text in plausible_command()) {
        let mut cp = Double::new();
        let response = cp.guest(&text);
        prop_assert!(cp.orders.iter().all(concerns_only_linux01), "{:?}", cp.orders);
        prop_assert!(cp.examined.iter().all(|userid| userid == "LINUX01"));
        for line in response.lines.iter().filter(|line| line.contains("LINUX02")) {
            prop_assert!(line.starts_with("HCP") || line.contains("LINUX02  - DSC"), "{line}");
        }
    }
}
