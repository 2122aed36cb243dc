"""The work behind each `tcva` command. `sidecar.cli` parses the options."""
