"""Runs a workload on a system, measures it and reports the result.

`runner` starts the `system` on an `engine`, which is `live` or `model`. `procedure` primes, settles
and measures it, while `monitor` follows it in spans. `result` and `fields` turn those into figures,
`verdict` judges them and `table` prints them.
"""
