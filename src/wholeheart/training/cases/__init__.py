"""Users' labelled scans, made ready for the tasks to draw from."""
