"""The agent for one node and its copy.

`agent` takes in the event and decides whether to look at the node at all; at a copy's key, `forwarding` passes it on.
One look is a `Visit`, which `visiting` conducts: it reads both sides, then goes to `joining` and `creating` (one side
has never had the node), `deleting` (one side has lost it) or `converging` (both have it). Each write is recorded
before it is sent, and every step can be repeated.
"""
