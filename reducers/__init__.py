"""Pure functions from events to state: no clock, randomness or I/O. Private: use `loopledger`."""
