from loopledger.cli.main import main

main()
