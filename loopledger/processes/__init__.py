"""Starts and stops child processes: a user's commands, and the ledger's own workers."""
