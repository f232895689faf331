"""The classroom in a browser. docs/teaching.md is the manual.

`site` makes and serves the static files. The other modules run inside them, in a worker of the
page in cp-sim/web, which calls `session`.
"""
