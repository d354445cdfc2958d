version: "2"

run:
  build-tags: [chaos, programs, recordings]

linters:
  default: standard
  enable:
    - asciicheck
    - bidichk
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - exhaustive
    - gochecknoinits
    - gocritic
    - intrange
    - misspell
    - modernize
    - nilnesserr
    - nolintlint
    - predeclared
    - revive
    - unconvert
    - unparam
    - usestdlibvars
    - usetesting
    - wastedassign
  settings:
    depguard:
      # The stages meet only through proto. Tests and the harness may use them all.
      rules:
        ingest:
          files: ["${base-path}/ingest/**", "!$test"]
          deny:
            - &detectors {pkg: github.com/auditsift/auditsift/detectors, desc: the stages meet only through proto}
            - &sink {pkg: github.com/auditsift/auditsift/sink, desc: the stages meet only through proto}
        detectors:
          files: ["${base-path}/detectors/**", "!${base-path}/detectors/detectortest/**", "!$test"]
          deny:
            - &ingest {pkg: github.com/auditsift/auditsift/ingest, desc: the stages meet only through proto}
            - *sink
        sink:
          files: ["${base-path}/sink/**", "!$test"]
          deny: [*ingest, *detectors]
        shared:
          files: ["${base-path}/internal/**", "${base-path}/proto/**", "!$test"]
          deny: [*ingest, *detectors, *sink]
        rules:
          files:
            - "${base-path}/detectors/**"
            - "!${base-path}/detectors/runner/**"
            - "!${base-path}/detectors/standalone/**"
            - "!${base-path}/detectors/detectortest/**"
            - "!$test"
          deny:
            - {pkg: github.com/nats-io, desc: a detector knows nothing of NATS}
            - {pkg: github.com/auditsift/auditsift/internal/bus, desc: a detector knows nothing of NATS}
            - {pkg: os, desc: a detector knows nothing of files}
        product:
          deny:
            - {pkg: k8s.io/client-go, desc: client-go stays out of the product}
    exhaustive:
      default-signifies-exhaustive: true
  exclusions:
    generated: strict
    presets: [std-error-handling]

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/auditsift/auditsift]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
