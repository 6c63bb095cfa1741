"""The gaps that data already has: tables, summaries and plots."""
