"""The agents of a route to a sink. The tracker, the surveyor and the gate are those of every route.

announcing   from what a feed or a listing shows to Look events
reading      from a node to the Item that an outlet is given
delivering   a node's key: put it, remove it, write a reply back
rolls        a folder's children, to find those that vanish without a word
readers      a list of readers that many nodes share
following    slow follow-ups, a few at a time
"""
