"""The ways to reach a backend. Only the pipeline's attempt stage calls one."""
