version: v2
plugins:
  - local: [.ci/tool, protoc-gen-go]
    out: proto
    opt: paths=source_relative
  # Events are coded three times as fast this way as by reflection.
  - local: [.ci/tool, protoc-gen-go-vtproto]
    out: proto
    opt: [paths=source_relative, features=marshal+unmarshal+unmarshal_unsafe+size]
    types: [auditsift.v1.Batch]
