"""Events, the gateway, the chain and its stores. Knows no loop. Private: use `loopledger`."""
