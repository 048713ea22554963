"""From a backend's answer to what a model reads: status, hiding, fitting and snapshots."""
