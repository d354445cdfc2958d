version: v2
plugins:
  - local: [.ci/tool, protoc-gen-go]
    out: proto
    opt: paths=source_relative
