"""What a route's options make of its two systems. The engine sees each through a lens, and knows no more of them.

settings     the options, as users write them
stack        one route's lenses, put together
lens         the wrapper round a connector: it shows nodes through panes, and writes only what differs
models       panes that match prefixes by namespace, and leave out what the other side lacks
authorities  the pane that renames people and groups
reshaping    the panes that run a mapping
selection    which nodes a route is for
timetable    when it may work
throttle     limits for a system whose connector does not keep them itself
"""
