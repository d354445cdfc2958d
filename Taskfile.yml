# Run these with `task NAME`, or with `.ci/tool task NAME` if Task is not installed.
version: "3"

tasks:
  default:
    cmd: "{{.TASK_EXE}} --list"
    silent: true

  build:
    desc: Build bin/auditsift
    env: {CGO_ENABLED: "0"}
    cmd: go build -trimpath -o bin/auditsift ./cmd/auditsift

  test:
    desc: Run the tests
    cmd: go test {{.CLI_ARGS}} ./...

  lint:
    desc: Run go vet, golangci-lint and buf lint
    cmds:
      - go vet -tags chaos,programs,recordings ./...
      - .ci/tool golangci-lint run
      - cd e2e && go vet ./... && ../.ci/tool golangci-lint run
      - .ci/tool buf lint
      - .ci/tool buf format --diff --exit-code

  compat:
    desc: Check that the last release's Go API, protos, commands, routes and stores still work
    cmds:
      - .ci/compat
      - go test -count=1 -run 'Released|StoresOfEveryFormat' ./cmd/auditsift

  record-release:
    desc: Make a commit the release that compat compares with, as in task record-release -- v1.2.0
    cmds:
      - .ci/record-release {{.CLI_ARGS}}
      - .ci/record-store {{.CLI_ARGS}}

  generate:
    desc: Generate Go from the .proto files
    cmd: .ci/tool buf generate

  e2e:
    desc: Plant faults on a real control plane, with request bodies and then without
    deps: [build]
    cmds:
      - for: [bodies, metadata]
        cmd: go -C e2e run . --auditsift ../bin/auditsift --level {{.ITEM}} {{.CLI_ARGS}}

  deploy:
    desc: Check the chart, the alerts and the rest of deploy/
    cmd: .ci/deploy-programs go -C e2e test -count=1 -tags programs ./deploytest {{.CLI_ARGS}}

  release:
    desc: Build Linux and macOS binaries, with checksums, in bin/release
    cmd: deploy/release.sh {{.CLI_ARGS}}

  dashboard:
    desc: Check the dashboard's types, and test it in Chromium
    cmds:
      - npm --prefix sink/internal/dashboard ci --ignore-scripts --no-audit --no-fund
      - npm --prefix sink/internal/dashboard run check
      - go test -count=1 -tags programs ./sink/internal/dashboard {{.CLI_ARGS}}

  screenshot:
    desc: Take docs/dashboard.png again
    cmd: |
      folder=$(mktemp -d)
      go test -count=1 -tags programs ./sink/internal/dashboard -run DemoFleet -screenshots "$folder"
      install -m 644 "$folder/problems-desktop-dark.png" docs/dashboard.png
      rm -r "$folder"

  bench:
    desc: Measure beside jq and DuckDB, and serve under a fleet
    deps: [build]
    cmd: go run ./bench {{.CLI_ARGS}}

  chaos:
    desc: Kill and pause three NATS servers and two replicas of each service, under load
    cmd: go test -count=1 -timeout 20m -v -tags chaos -run Chaos ./cmd/auditsift {{.CLI_ARGS}}

  demo:
    desc: Run the demo
    cmd: go run ./cmd/auditsift demo {{.CLI_ARGS}}
