"""The agents, and the two hosts that run them."""
