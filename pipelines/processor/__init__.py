"""From raw bytes to output, errors and a summary, with no I/O and no clock: files and Kafka both drive it.

A `Conversion` is one response or request. The `Processor` keeps one for each key of a sequence of records.
"""
