#!/bin/sh
# In a fresh folder: catch false citations, gate a branch, then audit the sample runs.
set -eu
project=${1:?usage: demo.sh FOLDER}
scripts=$(cd "$(dirname "$0")" && pwd)

mkdir -p "$project"
cd "$project"
rm -rf .loopledger fixtures report shop
cp -R "$scripts/../fixtures" fixtures
sh "$scripts/sample_repo.sh" shop

show() {
    printf '\n$ loopledger'
    for word; do
        case $word in *' '*) printf " '%s'" "$word" ;; *) printf ' %s' "$word" ;; esac
    done
    echo
    loopledger "$@"
}

cd shop
export LOOPLEDGER="$PWD/.loopledger"
show import REVIEW.md
show check REVIEW.md
show findings REVIEW.md
gate=0
show review --executor 'ruff check --select S --output-format sarif' --fail-on P1 || gate=$?
echo "exit $gate"
[ $gate = 1 ]

cd ..
export LOOPLEDGER="$PWD/.loopledger"
show import fixtures/reviews
show runs
show audit
show verify
show report --out report
