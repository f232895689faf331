"""Findings as JUnit XML, with a test case for each."""

from collections import Counter
from collections.abc import Sequence
from xml.etree import ElementTree

from cpsim.check.finding import Finding

TAGS = {"failed": "failure", "skipped": "skipped", "untrusted": "error"}


def junit_xml(command: str, findings: Sequence[Finding], notes: Sequence[str]) -> str:
    outcomes = Counter(finding.outcome for finding in findings)
    totals = {
        "name": f"cpsim {command}",
        "tests": str(len(findings)),
        "failures": str(outcomes["failed"]),
        "errors": str(outcomes["untrusted"]),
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
            element = ElementTree.SubElement(case, TAGS[finding.outcome], message=finding.detail)
            element.text = finding.detail
    ElementTree.SubElement(suite, "system-out").text = "\n".join(notes)
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{ElementTree.tostring(root, "unicode")}\n'
