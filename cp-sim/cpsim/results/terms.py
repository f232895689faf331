"""The glossary of the lessons, the lab and the reports. A meaning uses only earlier terms."""

import re
from collections.abc import Iterable
from typing import NamedTuple


class Term(NamedTuple):
    name: str
    # How a text says it: a regular expression for Python and JavaScript alike, in any case.
    pattern: str
    meaning: str

    def is_in(self, text: str) -> bool:
        return bool(re.search(rf"\b(?:{self.pattern})\b", text, re.IGNORECASE))


# fmt: off
TERMS = (
    Term("Page", "pages?", "A 4 KiB piece of memory. Memory is handed out and moved in pages."),
    Term("Guest", "guests?",
         "A virtual machine. Each runs its own Linux, and believes that its memory is its own."),
    Term("Modelled", "modelled",
         "Imitated by a program that follows Linux's habits with memory. No real Linux runs."),
    Term("z/VM", "z/VM", "IBM's system for running many guests on one mainframe computer."),
    Term("CP", "CP",
         "The control program: the part of z/VM that shares out the machine among the guests. "
         "Elsewhere it would be called the hypervisor."),
    Term("Real storage", "(?:real )?storage",
         "The memory that the machine really has. z/VM says storage for memory."),
    Term("Frame", "frames?", "A place in real storage that holds one page."),
    Term("Resident", "resident", "Said of a page that is in a frame, where its guest can use it."),
    Term("Steal", "steals?|stolen|stole",
         "CP takes a frame away from a page, because it needs the frame for another."),
    Term("I/O", "I/Os?", "One read from a disk or write to it. It is far slower than memory."),
    Term("Xstor", "xstor",
         "Expanded storage: extra memory that only CP can reach. CP saves stolen pages there "
         "first."),
    Term("Paging disks", "paging (?:disk|volume|space)s?|DASD",
         "The disks where CP saves pages when xstor is full. z/VM's word for a disk is DASD."),
    Term("Paging", "paging|paged(?: out)?",
         "CP saves a stolen page, and fetches it back when its guest wants it. The guest waits."),
    Term("Page cache", "page cache",
         "Copies of files that Linux keeps in memory that it has to spare, to avoid reading "
         "them from disk again."),
    Term("Minidisk", "minidisks?", "A guest's own disk, which holds its files."),
    Term("Minidisk cache", "minidisk cache|MDC",
         "CP's own copies of what guests have read from minidisks. One copy serves all guests."),
    Term("Apache", "Apache", "A web server: a program that sends a file when asked for it."),
    Term("Client", "clients?", "A program that sends a guest one request after another."),
    Term("Think time", "think time", "A client's pause between an answer and its next request."),
    Term("Throughput", "throughput|transactions?",
         "The requests that all guests together answer in a second. An answered request is also "
         "called a transaction."),
    Term("Response time", "response time|latency", "How long a client waits for an answer."),
    Term("Median", "median", "The middle value: half of all are below it, and half above."),
    Term("Percentile", "percentile", "The value that so many in a hundred stay below."),
    Term("ITR", "ITR", "The throughput that the processors could give if they were wholly busy."),
    Term("Balloon", "balloon(?:s|ed)?",
         "Memory that a guest sets aside on request and gives to CP. The larger the balloon, the "
         "smaller the guest."),
    Term("Shortage", "shortage", "CP keeps having to steal frames from pages that are in use."),
    Term("VMRM", "VMRM",
         "z/VM's resource manager: a program that watches for a shortage, and tells guests how "
         "large their balloons should be."),
    Term("Floor", "floor", "The size below which VMRM asks no guest to shrink."),
    Term("CMM1", "CMM1", "z/VM's name for cooperating by balloons that VMRM moves."),
    Term("Discard", "discard(?:s|ed)?", "CP steals a page's frame without saving the page."),
    Term("Stable", "stable", "Said of a page whose contents CP must keep."),
    Term("Unused", "unused", "Said of a page that its guest has marked as holding nothing."),
    Term("Volatile", "volatile",
         "Said of a page that its guest has marked as a mere copy of a file. CP may discard it."),
    Term("ESSA", "ESSAs?",
         "The instruction with which a guest marks a page as stable, unused or volatile."),
    Term("CMMA", "CMMA", "z/VM's name for cooperating by marking pages with ESSA."),
    Term("KVM", "KVM", "Linux's own way to run guests, which most clouds use."),
    Term("Free page reporting", "(?:free )?page reporting|fpr",
         "A method from KVM: a guest tells of memory that it has freed, and loses those frames."),
    Term("Merging", "merg(?:ing|ed|es)|KSM", "Pages with the same contents share one frame."),
    Term("Mode", "modes?", "The way in which the guests cooperate with CP, if they do."),
    Term("Seed", "seeds?",
         "The number from which a run's random choices follow. The same seed repeats the run."),
)

# What each word of a mode's name stands for.
MODES = {
    "none": "no cooperation",
    "partition": "guests cut down to equal shares of real storage",
    "cmm1": "balloons that VMRM moves",
    "cpuplugd": "balloons that the guests move by themselves",
    "cmma": "guests mark pages that CP may discard",
    "cmma-unused": "guests mark only their unused pages",
    "fpr": "guests report the memory that they have freed",
    "balloon": "KVM's balloons, which VMRM moves",
    "ksm": "CP merges equal pages",
    "mom": "balloons under the rules of KVM's manager, MOM",
    "guarded": "balloons under rules that back off when a guest suffers",
    "both": "balloons and marked pages together",
}
# fmt: on


def mode_in_words(name: str) -> str:
    return "; ".join(MODES[part] for part in name.split("+") if part in MODES)


def terms_in(texts: Iterable[str]) -> list[Term]:
    """With those that their meanings use, in an order in which each is defined before its use."""
    text, found = " ".join(texts), list[Term]()
    for term in reversed(TERMS):
        if term.is_in(text):
            found.insert(0, term)
            text += f" {term.meaning}"
    return found
