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
      # docs/architecture.md gives the reasons. Tests and the harness may import anything.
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
        engine-and-detectors:
          files:
            - "${base-path}/detectors/**"
            - "!${base-path}/detectors/runner/**"
            - "!${base-path}/detectors/standalone/**"
            - "!${base-path}/detectors/detectortest/**"
            - "!$test"
          deny:
            - &nats {pkg: github.com/nats-io, desc: only a driver or a service knows of NATS}
            - &bus {pkg: github.com/auditsift/auditsift/internal/bus, desc: only a driver or a service knows of NATS}
            - &service {pkg: github.com/auditsift/auditsift/internal/service, desc: only a driver or a service knows of NATS}
            - {pkg: os, desc: a detector knows nothing of files}
        # The engine imports these, so NATS must not come in through them.
        shared-with-the-engine:
          files: ["${base-path}/internal/{audit,config,finding,text,wire}/**", "!$test"]
          deny: [*nats, *bus, *service]
        built-in-detectors:
          files:
            - "${base-path}/detectors/*/*.go"
            - "!${base-path}/detectors/{detectortest,internal,kit,rules,runner,standalone}/**"
            - "!$test"
          deny:
            - {pkg: github.com/auditsift/auditsift/internal, desc: a built-in detector must build outside the tree; see detectors/kit}
            - {pkg: github.com/auditsift/auditsift/detectors/internal, desc: a built-in detector must build outside the tree; see detectors/kit}
        sink-core:
          files: ["${base-path}/sink/internal/**", "!${base-path}/sink/internal/notify/**", "!$test"]
          deny:
            - {pkg: github.com/auditsift/auditsift/sink/internal/notify/, desc: the core knows no integration; let the sink declare what it can do}
        embedded-server:
          files: ["$all", "!${base-path}/internal/bus/embedded/**", "!$test"]
          deny:
            - {pkg: github.com/nats-io/nats-server, desc: only bus/embedded links the server}
        test-helpers:
          files: ["$all", "!${base-path}/internal/testkit/**", "!$test"]
          deny:
            - {pkg: github.com/auditsift/auditsift/internal/testkit, desc: testkit is for tests}
        product:
          deny:
            - {pkg: k8s.io/client-go, desc: client-go stays out of the product}
    gocritic:
      # One effect on a line: no call, send or increment hidden in the header of an if or a switch.
      enabled-checks: [initClause]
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
