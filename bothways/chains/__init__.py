"""Reaching a service by configuration: a list of codecs, and then a transport.

    chain = build(["json", {"http": {"url": "https://example.com", "request": "POST /documents"}}])
    reply = await chain.send(Message({"title": "Plan"}))

parts        the message, and the classes that codecs and transports derive from
chain        running a message through them
building     from what users write to a chain, templates included
paths        dotted names for values inside a message
"""

from bothways.chains.building import Chains, build
from bothways.chains.chain import Chain
from bothways.chains.parts import Codec, Inbox, Message, PartSettings, Transport, Verdict

__all__ = ["Chain", "Chains", "Codec", "Inbox", "Message", "PartSettings", "Transport", "Verdict", "build"]
