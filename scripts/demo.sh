#!/bin/sh
# The main job on the sample runs, in a fresh folder: import, audit, merge, rebuild, verify, report.
set -eu
project=${1:?usage: demo.sh FOLDER}
fixtures=$(cd "$(dirname "$0")/../fixtures" && pwd)

mkdir -p "$project"
cd "$project"
rm -rf .loopledger fixtures projections report
cp -R "$fixtures" fixtures
export LOOPLEDGER="$PWD/.loopledger"

show() {
    printf '\n$ loopledger %s\n' "$*"
    loopledger "$@"
}

show import fixtures
show runs
show audit
show status checkout-fanout
show merge fixtures/reviews/checkout-fanout fixtures/scanners/shoplint.sarif --into release
show rebuild --out projections
show rebuild --out projections --check
show verify
show report --out report
