"""The statistics that find a change and its end. They use no clock and no store."""
