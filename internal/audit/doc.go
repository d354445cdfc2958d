// Package audit holds what all three stages must agree on about audit events and log lines.
//
//   - Which component is behind a request or a pod. Start with [ComponentOf] and [WorkloadOfPod].
//     A [NamespaceFolder] then gives a component the same name in every cluster, and [ComponentJQ]
//     selects a component's records in a reproduce command.
//   - Which events are copies of each other. [Identity] hashes an event, and a [RecentRing] or a
//     [RecentSet] remembers the latest hashes.
//   - The names of stages and levels, in stages.go.
//
// Fingerprints are made from the names of components, and identities are stored. The name or the
// identity that this package gives to any input must therefore never change.
package audit
