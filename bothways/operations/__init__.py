"""What an operator can do, as async functions that return dataclasses and print nothing.

deployment   a config with its tables, on either host: most functions here take one
kinds        which verify, plan and replay a route gets; a new kind of route is added there
syncing      run the engine until quiet
status       lag, counts and holds, from the flags alone
verifying    compare the two sides themselves, node by node (`comparing`)
report       a line for every node, with its hashes or why it has not arrived
progress     how long the queued work will take
planning     what a sync would do
replaying    have nodes looked at again
conflicts    list and dismiss; `resolving` takes the loser's value instead
activity     rates, workers and log lines, as the running processes tell them
reloading    follow the config as it is edited
holds        parked nodes, deletes that wait for approval, and pauses
tables       count and dump records; `explaining` finds one node's, from an id or a path
showing      values in words, and as JSON
backups      save, restore and move the state

Long work is an async generator, and counts its progress in a dataclass that the caller passes in.
"""
