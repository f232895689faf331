"""Findings as JUnit XML, with a test case for each."""

from collections import Counter
from collections.abc import Sequence
from xml.etree import ElementTree

from cpsim.check.finding import Finding


def junit_xml(findings: Sequence[Finding], notes: Sequence[str]) -> str:
    outcomes = Counter(finding.outcome for finding in findings)
    totals = {
        "name": "cpsim check",
        "tests": str(len(findings)),
        "failures": str(outcomes["failed"]),
        "errors": "0",
    }
    root = ElementTree.Element("testsuites", totals)
    suite = ElementTree.SubElement(root, "testsuite", totals, skipped=str(outcomes["skipped"]))
    for finding in findings:
        case = ElementTree.SubElement(
            suite, "testcase", classname=finding.subject, name=finding.figure
        )
        if finding.outcome == "passed":
            ElementTree.SubElement(case, "system-out").text = finding.detail
        else:
            tag = "failure" if finding.outcome == "failed" else "skipped"
            ElementTree.SubElement(case, tag, message=finding.detail)
    ElementTree.SubElement(suite, "system-out").text = "\n".join(notes)
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{ElementTree.tostring(root, "unicode")}\n'
