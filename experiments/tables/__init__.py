"""Real tables: ours beside sequential trees, CTGAN and TVAE. See docs/results/tables.md."""
