# The root's linters, without its ban on client-go.
version: "2"

run:
  build-tags: [programs]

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
      rules:
        black-box:
          list-mode: lax
          allow: [github.com/auditsift/auditsift/e2e]
          deny:
            - {pkg: github.com/auditsift/auditsift, desc: the product is tested only through its binary}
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
