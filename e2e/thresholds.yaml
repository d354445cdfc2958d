# The config that `auditsift serve` gets during a run: thresholds low enough for
# each fault to be found within the run's duration.
detectors: {}
