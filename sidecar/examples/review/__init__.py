"""The review queue: a random draw of answers that a person labels blind, and the true rate that follows from it."""
