"""What lies behind bad answers: the topics that they were asked about, and the sources that they were given."""
