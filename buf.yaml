version: v2
modules:
  - path: proto
lint:
  use: [STANDARD]
breaking:
  # FILE is the strictest set. It covers field numbers, types, JSON names and generated Go names.
  use: [FILE]
