"""Methods side by side: `compare`'s runs, statistics, tables and report page."""
