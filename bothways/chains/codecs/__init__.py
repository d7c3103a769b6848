"""The codecs that come with Bothways. MARC is with its connector."""
