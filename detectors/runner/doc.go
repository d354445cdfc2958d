// Package runner holds the two drivers that feed events to detectors. [Scanner] runs
// them over a recording, in memory. [Service] runs them over the events stream on the
// broker, and survives crashes. Both give the same findings.
//
// What this package exports is wiring for the auditsift command, and its options are
// internal types. To run a detector in a test, use package detectortest.
//
// # How the service works
//
// The events stream holds batches of events, each from one cluster. A batch's position
// is its sequence number in the stream. The stream is divided into a fixed number of
// shards, and all of a cluster's batches fall in the same shard.
//
// The running processes share out the shards by exchanging heartbeats (peers.go). For
// each shard that falls to it, a process runs one worker (worker.go). The worker reads
// each batch once and hands it to every detector.
//
// A claim (claim.go) is one detector's work on one shard: the detector's state for each
// cluster in the shard, and the position that those states have reached. Every few
// seconds the worker commits each claim that has changed, in two steps:
//
//  1. It writes a snapshot (snapshot.go), which is all the claim's cluster states, to
//     the object store.
//  2. It updates the checkpoint (checkpoint.go), a small record in a key-value bucket
//     that names the snapshot and gives the position of the last batch in it.
//
// A process that takes a shard over, or restarts, loads the snapshot and reads on from
// that position (takeover.go). Each batch therefore counts exactly once in the stored
// state. Every write of a checkpoint is a compare-and-set, and a new owner begins by
// rewriting the checkpoint, so a previous owner that is still alive can commit nothing more.
//
// # Findings
//
// The worker publishes a new finding at once, without waiting for the next snapshot
// (publish.go). First it announces the finding: it adds the finding's id to the
// checkpoint. Whoever owns the shard next thus knows every finding that may be out,
// and can update or withdraw it.
//
// A claim is replaying while it reads batches that earlier findings already rest on.
// That happens after a crash, and when a detector has changed so that its stored state
// is useless. A replaying claim publishes nothing until it has caught up, because a
// verdict on fewer events could withdraw a finding that still stands.
//
// The stream deletes old batches whether or not they have been read. Each worker checks
// whether that has overtaken it, and records how many batches it may have missed
// (retention.go).
package runner
