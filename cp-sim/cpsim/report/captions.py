"""What to see in each figure's chart, and the order in which a reader should meet them."""

from cpsim.report.story import Story, quoted
from cpsim.results.figures import Figure

# By key, the most important first.
MEANINGS = {
    "equivalent_tx_per_s": "The requests answered in a second, without dilation. More is better.",
    "tx_per_s": "The requests answered in a second. More is better.",
    "latency_p50_ms": "How long a typical request waited for its answer. Less is better.",
    "dasd_per_s": "Pages that CP moved to or from disk. A guest waits for each that is read.",
    "guest_memory_mib": "The memory that CP kept for the guests. Less leaves room for more guests.",
    "latency_p99_ms": "One request in a hundred waited longer than this. Less is better.",
    "resident_mib": "The real storage that this group held.",
    "guest_swap_per_s": "Pages that the guests moved to or from swap disks, being too small.",
    "guest_refaults_per_s": "Pages that guests dropped and soon wanted again, being too small.",
    "ballooned_mib": "The memory that the guests set aside for CP.",
    "balloon_freed_mib": "The part of the balloons that was resident, and so gave CP frames.",
    "reported_freed_mib": "The frames that CP got back because guests reported them free.",
    "ksm_sharing_mib": "The memory that equal pages saved by sharing frames.",
    "mib_per_s": "How fast the programs worked through their data. More is better.",
    "first_touch": "The time to use memory for the first time. Less is better.",
    "retouch": "The time to use memory again after freeing it: the price of giving it back.",
    "paging_ms_per_tx": "The time that the paging disks spent on each request.",
    "minidisk_ms_per_tx": "The time that the guests' own disks spent on each request.",
    "cpu_ms_per_tx": "The processor time that CP and the guests spent on each request.",
    "processor_percent": "Near 100, processors are the limit. Far below, they wait for something.",
    "itr": "What the processors could serve if nothing else held them up. More is better.",
    "paging_used_mib": "The guests' memory that lay on CP's paging disks at the end.",
}
# These explain the outcome. The others are detail.
EXPLAINING = "latency_p50_ms", "dasd_per_s", "guest_memory_mib"


def importance(figure: Figure) -> int:
    kind = _kind(figure)
    return list(MEANINGS).index(kind) if kind in MEANINGS else len(MEANINGS)


def caption(figure: Figure, story: Story) -> str:
    found = {name: point for name, point in story.rivals.items() if point.mean(figure.of)}
    ranked = sorted(found, key=lambda name: found[name].value(figure.of))
    cells = [found[name].cell(figure) for name in ranked]
    if not ranked:
        seen = f"No run has it{story.where}."
    elif cells[0] == cells[-1]:
        seen = f"It is {cells[0]}{' for all' * (len(ranked) > 1)}{story.where}."
    else:
        least, most = (found[name].marked(quoted(name)) for name in (ranked[0], ranked[-1]))
        seen = f"It runs from {cells[0]} under {least} to {cells[-1]} under {most}{story.where}."
    return f"{MEANINGS.get(_kind(figure), '')} {seen}".strip()


def _kind(figure: Figure) -> str:
    """A group's figure means the same as a run's."""
    return figure.key.rpartition(".")[2]
