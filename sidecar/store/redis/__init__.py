"""The store on Redis, for any number of replicas."""
