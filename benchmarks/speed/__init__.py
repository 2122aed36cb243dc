"""The sidecar's speed and memory, beside its peers. docs/benchmarks.md has the method."""
