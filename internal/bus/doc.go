// Package bus is auditsift's use of NATS JetStream, which is its only server and its only
// store. It provides:
//
//   - the connection, a [Bus] (connect.go, login.go);
//   - the streams and buckets on it, a [Store] (store.go), which [Bus.Prepare] creates
//     (prepare.go) and brings up to date (migrate.go);
//   - reads and compare-and-set writes of a bucket's keys (keyvalue.go);
//   - the form that a batch of events takes as a message (codec.go), and the publishing of
//     batches (publish.go).
//
// Start with [Connect]. The server that `auditsift serve` runs is in package embedded, so
// that a program which only connects does not link it.
package bus
