#!/bin/sh
# A small git repository in a new FOLDER: a review of main, and a branch that adds a flaw.
set -eu
cp -R "$(dirname "$0")/../fixtures/shop" "${1:?usage: sample_repo.sh FOLDER}"
cd "$1"

# So that the commits are the same on every machine.
export GIT_CONFIG_GLOBAL=/dev/null GIT_CONFIG_NOSYSTEM=1
export GIT_AUTHOR_DATE=2026-01-01T00:00:00Z GIT_COMMITTER_DATE=2026-01-01T00:00:00Z
git init -q -b main
git config user.name demo
git config user.email demo@example.org
git add REVIEW.md shop/orders.py
git commit -qm "Add orders"
git switch -qc refunds
git add shop/refund.py
git commit -qm "Add refunds"
