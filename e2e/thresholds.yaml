# The config that `auditsift serve` gets during a run. It shortens how long a fault
# must last to 20 seconds.
detectors:
  not-found-loop: &brief {minDuration: 20s, minMinutes: 1}
  health-check-review: *brief
  update-conflict-loop: *brief
  forbidden-loop: *brief
  invalid-request-loop: *brief
  controller-fight: *brief
  recreate-loop: *brief
  list-storm: {minDuration: 20s, minMinutes: 1, wait: 0s}
  watch-churn: *brief
  watch-leak: *brief
  throttled-client: *brief
  webhook-failure: *brief
  server-errors: *brief
  write-loop: {minDuration: 20s, minMinutes: 1, perMinute: 25, wait: 0s}
  get-storm: {minDuration: 20s, minMinutes: 1, minRequests: 40, wait: 0s}
  review-storm: {minDuration: 20s, minMinutes: 1, minRequests: 40, blindPerMinute: 25}
  event-spam: {minDuration: 20s, minMinutes: 1, minRequests: 40}
  runaway-create: {minDuration: 20s, minMinutes: 1, minRequests: 40, wait: 5s}
  leader-flapping: {minDuration: 20s, minMinutes: 1, minRequests: 2}
  deprecated-api: {wait: 5s}
