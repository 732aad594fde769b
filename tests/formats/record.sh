#!/bin/sh
# How a kept ledger is made: one event of every type. Run it in an empty folder, once for each new
# format version, and keep .loopledger/ledger.db as version-N.db. A kept file is never made anew.
set -eu
export LOOPLEDGER="$PWD/.loopledger" LOOPLEDGER_ACTOR=tester
iteration() {
    printf '{"type":"iteration","iteration":%s,"status":"complete","findingDetails":[%s]}\n' "$1" "${2:-}"
}
finding() {
    printf '{"id":"%s","severity":"%s","title":"%s","file":"%s"}' "$@"
}

mkdir review
iteration 1 "$(finding F1 P1 'Retry has no upper bound' net.py:7)" >review/deep-review-state.jsonl
loopledger import review
iteration 2 >row.json
loopledger compat append-mode-event --mode review --run-directory review --event-json row.json
printf 'commit\tms\tstatus\na\t9\tkeep\nb\t7\tkeep\n' >results.tsv
loopledger import results.tsv --metric ms --minimize
loopledger retract results.tsv --reason 'a copy'
loopledger retract results.tsv --reason 'not a copy' --undo

loopledger start review live --target shop --max-iterations 1
loopledger pause live
iteration 1 | loopledger append live || test $? = 3
loopledger restart live
loopledger resume live --extend 1
printf '# Iteration 1\n' >narrative.md
iteration 1 "$(finding F1 P0 'Token is logged' auth.py:9),$(finding F2 P2 'Dead import' cart.py:1)" |
    loopledger append live --key first --narrative narrative.md
loopledger dismiss live F2 --reason 'kept for its side effect'
loopledger close live
loopledger merge review live --into merged

printf 'echo METRIC ms=5\n' >bench.sh
loopledger start experiment measured --metric ms --minimize --evaluator 'sh bench.sh'
loopledger measure measured
loopledger start research driven --topic caching --max-iterations 1
printf '{"type":"iteration","iteration":1,"status":"complete","newInfoRatio":1}\n' >answer.json
loopledger drive driven --executor 'test -e tried && cat answer.json || touch tried'
loopledger start claims claims --question 'Does the ferry run in winter?'
loopledger append claims <<'END'
{"type":"source","name":"raw/a-1.md","url":"https://example.org/ferry","text":"All year\n"}
{"type":"claim","id":"f1","claim":"It runs all year","pointer":"raw/a-1.md#L1-1"}
END
loopledger start task task --requirement 'Export orders'
echo '{"type":"probe","assumption":"Orders fit in memory","result":"holds"}' | loopledger append task

verifier=$(loopledger keygen --name example.org/team --out key)
loopledger --ledger other start review sent --target shop
iteration 1 "$(finding F1 P1 'Cookie lacks Secure' web.py:4)" | loopledger --ledger other append sent
loopledger --ledger other export sent --key key --out sent.bundle
loopledger import sent.bundle --verifier "$verifier"
