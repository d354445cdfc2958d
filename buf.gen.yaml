version: v2
plugins:
  - local: [.ci/tool, protoc-gen-go]
    out: proto
    opt: paths=source_relative
  # vtproto generates code that encodes and decodes events three times as fast as reflection does.
  - local: [.ci/tool, protoc-gen-go-vtproto]
    out: proto
    opt: [paths=source_relative, features=marshal+unmarshal+unmarshal_unsafe+size]
    types: [auditsift.v1.Batch]
