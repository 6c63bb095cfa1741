"""Time labels: how they are read, and when a reading was due."""
