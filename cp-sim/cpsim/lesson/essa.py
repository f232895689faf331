"""One page through the ESSA states."""

from cpbase.errors import RunError
from cpsim.config.experiment import Experiment
from cpsim.lesson.lab import Lab
from cpsim.lesson.parts import Finding, Lesson
from cpsim.lesson.screen import Table
from cpsim.lesson.tracing import Tracer, Transition

SAVED, DROPPED = "a", "b"
# By the cause, and the usage before and after.
MEANINGS = {
    ("ESSA", "U", "S"): "Linux allocates it",
    ("ESSA", "S", "V"): "it is an idle copy of the file",
    ("ESSA", "V", "S"): "Linux is about to use it",
    ("ESSA", "V", "U"): "Linux finds it gone, frees it",
    ("ESSA", "S", "U"): "Linux frees it",
    ("TOUCH", "S", "S"): "a store gets it a frame",
    ("STEAL", "V", "V"): "CP drops the bytes",
    ("STEAL", "U", "U"): "CP drops the bytes",
    ("STEAL", "S", "S"): "CP saves the bytes",
    ("PAGEIN", "S", "S"): "CP brings the bytes back",
}


def _introduce(experiment: Experiment) -> list[str]:
    return [
        "CP, the hypervisor, takes frames of real storage from its guests when it runs short. "
        "With the instruction ESSA a guest tells CP what each page is worth: stable (S) must be "
        "kept, unused (U) is free, and volatile (V) is a copy that the guest can read again.",
        "CP adds where the bytes are: resident in a frame (r), preserved in xstor or on a paging "
        "disk (p), or nowhere, so logically zero (z). Sr is a stable, resident page.",
        "We follow one page of a guest's page cache while Apache sends a file. Then CP steals its "
        "frame, and a client asks for the file again.",
    ]


def _conduct(lab: Lab) -> Finding:
    experiment = lab.experiment()
    with lab.start(experiment) as testbed:
        tracer = Tracer(testbed, experiment.userids[0])
        birth = _read_into_a_new_page(tracer)
        address = birth[0].address
        tracer.trace(address)
        tracer.request_files()
        hit = tracer.transitions()
        state, saved_before = tracer.page(address)["STATE"], tracer.saved_pages()
        tracer.steal(address)
        place, saved = tracer.page(address)["IN"], tracer.saved_pages() - saved_before
        theft = tracer.transitions()
        tracer.request_files()
        miss = tracer.transitions()
    acts = {"Cache miss": birth, "Cache hit": hit, "CPSIM STEAL": theft, "Next request": miss}
    answer = DROPPED if place == "NOWHERE" else SAVED
    return Finding(
        answer,
        _table(acts),
        [
            f"That is CP's trace of the page at address {address} of {tracer.userid}. It was in "
            f"state {state} when CP stole it. Afterwards CPSIM PAGE said IN={place}, and the "
            f"number of pages that CP had saved meanwhile was {saved}.",
            "The client still got its file. Linux makes a page stable before it uses it, and ESSA "
            "tells it if the bytes are gone. It then reads the file again, into any free page. A "
            "stable page would have gone to Sp instead: one copy out, and another back in."
            if answer == DROPPED
            else "The page was stable just then, so CP had to keep its bytes.",
        ],
    )


def _read_into_a_new_page(tracer: Tracer) -> list[Transition]:
    """The transitions of a page from the free list to the cache.

    The first request also loads Apache's programs, which would hide the file's page. So the
    second shows which page that is, and the third, after a steal, reads only the file.
    """
    tracer.request_files()
    tracer.trace("0-END")
    tracer.request_files()
    tracer.steal(*dict.fromkeys(_made_volatile(tracer.transitions())))
    tracer.transitions()
    tracer.request_files()
    transitions = tracer.transitions()
    for address in _made_volatile(transitions):
        own = [each for each in transitions if each.address == address]
        if allocations := [i for i, each in enumerate(own) if each.old.startswith("U")]:
            return own[allocations[-1] :]
    raise RunError("the guest made no page of the file volatile; this lesson needs mode cmma")


def _made_volatile(transitions: list[Transition]) -> list[str]:
    return [each.address for each in transitions if each.cause == "ESSA" and each.new == "Vr"]


def _table(acts: dict[str, list[Transition]]) -> Table:
    rows = [["Event", "State", "By", "Meaning"]]
    for act, transitions in acts.items():
        for number, each in enumerate(transitions):
            meaning = MEANINGS.get((each.cause, each.old[0], each.new[0]), "")
            rows.append(["" if number else act, f"{each.old} -> {each.new}", each.cause, meaning])
    return rows


LESSON = Lesson(
    "essa",
    "One page through the ESSA states",
    _introduce,
    "What becomes of the page's bytes when CP steals its frame?",
    {SAVED: "CP copies them to xstor or a paging disk.", DROPPED: "CP throws them away."},
    _conduct,
    settings=(
        "run.mode=cmma",
        "servers.count=1",
        "workload.files=1",
        "workload.file_size=4K",
        "workload.connections=1",
    ),
)
