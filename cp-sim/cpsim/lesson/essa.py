"""One page through the ESSA states."""

from cpbase.errors import RunError
from cpsim.config.experiment import Experiment
from cpsim.lesson.apparatus import Apparatus
from cpsim.lesson.figures import Table
from cpsim.lesson.parts import Finding, Lesson
from cpsim.lesson.tracing import Tracer, Transition

SAVED, DROPPED = "a", "b"
PLACES = {"NOWHERE": "nowhere", "XSTORE": "in xstor", "DASD": "on a paging disk"}


def _introduce(experiment: Experiment) -> list[str]:
    return [
        "The guests of a z/VM system together believe that they have more memory than the machine "
        "does. So CP steals frames when it runs short. It cannot see what a page is for, but a "
        "guest can tell it with ESSA.",
        "We write a page's state as two letters. The first is what the guest has said: S for "
        "stable, U for unused or V for volatile. The second is where the contents are: r for "
        "resident, p for paged out, or z for nowhere, so that they read as zeros. Sr is a stable, "
        "resident page.",
        "We follow one page. Apache sends a file to a client, so Linux reads the file into that "
        "page of its page cache. While the page is idle, CP steals its frame. Then the client asks "
        "for the file again.",
    ]


def _conduct(apparatus: Apparatus) -> Finding:
    experiment = apparatus.experiment()
    with apparatus.start(experiment) as testbed:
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
    acts = {"File is read": birth, "File is sent": hit, "CP steals": theft, "Next request": miss}
    answer = DROPPED if place == "NOWHERE" else SAVED
    return Finding(
        answer,
        _table(acts),
        [
            f"The table is CP's record of the page at address {address} of guest {tracer.userid}. "
            f"It was in state {state} when CP stole its frame. Afterwards its contents were "
            f"{PLACES.get(place, 'in real storage')}, and CP had saved {saved} pages meanwhile.",
            "The client still got its file. Linux marks a page stable before it uses it, and ESSA "
            "tells it if the contents are gone. It then reads the file again, into any free page. "
            "A stable page would have gone to Sp instead: one copy out, and another back in."
            if answer == DROPPED
            else "The page was stable just then, so CP had to keep its contents.",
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
    rows = [["Event", "State", "Meaning"]]
    for act, transitions in acts.items():
        for number, each in enumerate(transitions):
            rows.append(["" if number else act, f"{each.old} -> {each.new}", each.meaning])
    return rows


LESSON = Lesson(
    "essa",
    "The life of one page",
    _introduce,
    "What becomes of the page's contents when CP steals its frame?",
    {
        SAVED: "CP saves the contents in xstor or on a paging disk.",
        DROPPED: "CP throws the contents away.",
    },
    _conduct,
    settings=(
        "run.mode=cmma",
        "servers.count=1",
        "workload.files=1",
        "workload.file_size=4K",
        "workload.connections=1",
    ),
)
