"""Many scans at once: finding them, pairing their doses, working on a cluster, and the table."""
