//! What the clients of each workload ask for, and when.

use cp_control::{Chunks, ClientPlan, Load, Task, Work};
use cpsim_load::{Itinerary, itineraries};

const SERVICE_S: f64 = 0.001;
const DATA: Chunks = Chunks {
    count: 20,
    bytes: 4096,
    alike: 0,
};

fn plan(work: Work) -> ClientPlan {
    ClientPlan {
        servers: None,
        connections: 1,
        prime: false,
        think_s: 0.009,
        think_sd_s: 0.0,
        timeout_s: 1.0,
        seed: 1,
        work,
        load: None,
        site: None,
    }
}

/// Each task that begins in the first `seconds`, with its time.
fn follow(mut itinerary: Itinerary, seconds: f64) -> Vec<(f64, Task)> {
    let (mut now_s, mut tasks) = (0.0, Vec::new());
    while let Some(visit) = itinerary.next(now_s) {
        now_s += visit.pause_s;
        if now_s >= seconds {
            break;
        }
        tasks.push((now_s, visit.task));
        now_s += SERVICE_S;
    }
    tasks
}

fn second_of_two(plan: &ClientPlan, seconds: f64) -> Vec<(f64, Task)> {
    follow(itineraries(plan, 2, 1).remove(1).remove(0), seconds)
}

#[test]
fn memknobs_sweeps_a_buffer_that_swings() {
    let plan = plan(Work::Memknobs {
        data: DATA,
        least_chunks: 10,
        period_s: 8.0,
    });
    let mut expected_chunk = 0;
    for (at_s, task) in second_of_two(&plan, 8.0) {
        let Task::Rewrite { chunk, keep } = task else {
            panic!("{task:?}");
        };
        // Half a period behind the first server, it starts at its largest.
        assert!((keep as f64 - (10.0 + 2.5 * (at_s - 4.0).abs())).abs() <= 0.5);
        assert_eq!(
            chunk,
            if expected_chunk < keep {
                expected_chunk
            } else {
                0
            }
        );
        expected_chunk = chunk + 1;
    }
}

#[test]
fn a_cycle_holds_its_memory_for_a_seeded_share_of_the_period() {
    let mut plan = plan(Work::Cycle {
        data: DATA,
        period_s: 10.0,
        duty: 0.4,
        duty_spread: 0.1,
    });
    let tasks = second_of_two(&plan, 505.0);
    let mut holds = Vec::new();
    for (number, cycle) in tasks.chunks(2 * DATA.count + 1).enumerate() {
        let first = number == 0;
        let start_s = 5.0 + 10.0 * number as f64;
        assert_eq!(cycle[0].1, Task::Touch { chunk: 0, first });
        assert!((cycle[0].0 - start_s).abs() < 1e-6);
        assert_eq!(cycle[DATA.count].1, Task::Check { chunk: 0 });
        assert_eq!(cycle[2 * DATA.count].1, Task::Free);
        holds.push(cycle[DATA.count].0 - start_s);
    }
    holds.sort_by(f64::total_cmp);
    assert!((3.0..3.3).contains(&holds[0]) && (4.7..5.0).contains(&holds[49]));
    assert_eq!(second_of_two(&plan, 505.0), tasks);
    plan.seed = 2;
    assert_ne!(second_of_two(&plan, 505.0), tasks);
}

#[test]
fn dirty_updates_its_share_of_requests() {
    let plan = plan(Work::Dirty {
        data: DATA,
        writes: 0.25,
        dirty_limit: 0.8,
        dirty_expiry_s: 30.0,
    });
    let tasks = second_of_two(&plan, 100.0);
    let is_update = |(_, task): &&(f64, Task)| matches!(task, Task::Update { .. });
    assert!((2400..2600).contains(&tasks.iter().filter(is_update).count()));
}

#[test]
fn the_rate_follows_the_schedule() {
    let mut plan = plan(Work::Command);
    plan.load = Some(Load {
        levels: vec![1.0, 0.0, 0.25],
        step_s: 4.0,
    });
    let mut counts = [0_i32; 4];
    for (at_s, _) in second_of_two(&plan, 16.0) {
        counts[(at_s / 4.0) as usize] += 1;
    }
    for (count, expected) in counts.into_iter().zip([400, 0, 100, 400]) {
        assert!((count - expected).abs() <= 1, "{counts:?}");
    }
}
