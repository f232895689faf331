"""The resource manager. It knows CP only through the control protocol.

`service` takes a sample over `control` once an interval, and carries out a `decision`. `manager`
puts that together from the balloon policies, which are `classic`, `mom` and
`guarded`, and from `ksm`. They all build on `observation`, and the policies on `balloon`.
"""
