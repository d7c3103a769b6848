"""The two hosts that run agents: `embedded` (one process, one RocksDB) and `worker` (Faust on Kafka).

They share `runner` (order, limits, wakes), `timers` and `parking`, and differ only in how they make things durable.
"""
