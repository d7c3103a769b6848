"""The web console, its metrics and its webhook. All that it does, it does through `bothways.operations`.

monitor   looks at the routes now and then; pages, metrics and the webhook all read its last look
server    the listening socket, the page's files, and /metrics, /health and /ready
guard     the token, and the other checks that a request must pass
api       what the page asks for, as JSON
jobs      verifies and replays, which outlast a request
metrics   for Prometheus
webhook   tells another program what needs a person
static/   the page: plain modules, with no build step
"""
