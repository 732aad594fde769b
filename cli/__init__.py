"""The `loopledger` command: parse, call, print. Private: use `loopledger`."""
