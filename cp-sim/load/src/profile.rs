//! The requests of a guest that is described by the sizes of its memory.

use cp_control::{Part, Profile, Task};
use fastrand::Rng;

/// Uses all of the memory once, the busy parts last, and then frees what is to be free.
pub fn priming(profile: &Profile) -> Vec<Task> {
    let Profile {
        anonymous,
        free,
        clean,
        dirty,
        ..
    } = *profile;
    let keep = anonymous.chunks + free.chunks;
    let write = |chunk| Task::Rewrite { chunk, keep };
    let store = |chunk| Task::Store { chunk };
    let update = |chunk| Task::Update {
        chunk: clean.chunks + chunk,
    };
    let idle = |part: Part| part.busy..part.chunks;
    let mut tasks: Vec<_> = (anonymous.chunks..keep).map(write).collect();
    tasks.extend(idle(clean).map(store));
    tasks.extend(idle(anonymous).map(write));
    tasks.extend((0..dirty.chunks).rev().map(update));
    tasks.extend((0..clean.busy).map(store));
    tasks.extend((0..anonymous.busy).map(write));
    tasks.push(Task::Rewrite {
        chunk: 0,
        keep: anonymous.chunks,
    });
    tasks
}

/// Every busy chunk is equally likely. The first connection alone goes through the busy part of
/// free memory, taking one chunk after another and then freeing them all; `taken` counts those.
pub fn next(
    profile: &Profile,
    (connection, connections): (usize, usize),
    taken: &mut usize,
    random: &mut Rng,
) -> Task {
    let Profile {
        anonymous,
        free,
        clean,
        dirty,
        ..
    } = *profile;
    let others = anonymous.busy + clean.busy + dirty.busy;
    let own_share = (free.busy * connections) as f64 / (others + free.busy).max(1) as f64;
    if connection == 0 && random.f64() < own_share {
        let chunk = anonymous.chunks + *taken;
        *taken = (*taken + 1) % free.busy;
        return Task::Rewrite {
            chunk,
            keep: chunk + 1,
        };
    }
    match crate::below(random, others.max(1)) {
        chunk if chunk < clean.busy => Task::Read { chunk },
        drawn if drawn < clean.busy + dirty.busy => Task::Update {
            chunk: clean.chunks + drawn - clean.busy,
        },
        drawn => {
            let (chunk, keep) = (
                drawn - clean.busy - dirty.busy,
                anonymous.chunks + free.chunks,
            );
            match random.f64() < profile.writes {
                true => Task::Rewrite { chunk, keep },
                false => Task::Check { chunk },
            }
        }
    }
}
