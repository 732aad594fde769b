"""The `Ledger` handle, and what the rest of the package may do with one."""
