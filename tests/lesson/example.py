"""The lesson file that docs/teaching.md shows."""

import re

from tests.support import REPOSITORY

PLAN = (REPOSITORY / "docs/teaching.md").read_text()
EXAMPLE = re.search(r"```toml\n(.*?)```", PLAN, re.DOTALL)[1]
