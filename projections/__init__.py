"""State to views: Markdown, terminal, JSON, SARIF, HTML. Private: use `loopledger`."""
