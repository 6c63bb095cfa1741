"""The caller's tables and labels, checked and coded."""
