"""Runs the workloads on a system, and measures it.

`runner` has `engines` start a `testbed`, which is `live` or `model`. `procedure` primes, settles
and measures it, while `monitor` follows it in spans. `describing` turns those into a run's fields,
and `verdict` judges them.
"""
