#!/bin/sh
# How version-2.db was made: a redacted ledger. Run it in an empty folder. See record.sh.
set -eu
export LOOPLEDGER="$PWD/.loopledger" LOOPLEDGER_ACTOR=tester
blocker='{"type":"iteration","iteration":1,"status":"complete","findingDetails":[
{"id":"F1","severity":"P0","title":"Bills of Marlow Quay are logged","file":"log.py:3"}]}'

verifier=$(loopledger keygen --name example.org/team --out key)
loopledger start review live --target shop
echo "$blocker" | tr -d '\n' | loopledger append live
loopledger rerate live F1 --to P1 --reason 'Marlow Quay has left' --sign key
loopledger export live --key key --out live.bundle
loopledger --ledger other import live.bundle --verifier "$verifier"
loopledger --ledger other export live --key key --out back.bundle
loopledger import back.bundle --verifier "$verifier"
loopledger checkpoint --key key >version-2.checkpoint
echo 'Marlow Quay' | loopledger redact --text-file - --reason "a customer's name" --sign key
echo '{"type":"note","text":"It goes on"}' | loopledger append live
echo "$verifier" >version-2.vkey
