// Package loops counts repeated requests. It gives the same result in any order of
// arrival, and uses a bounded amount of memory. It is the storage behind detectors.Tally.
//
// # The model
//
// A [Loop] is one component's repeats of one request, such as a controller's gets of one
// missing Secret. A loop need not be a fault: healthy traffic makes thousands. Each loop
// has a [Subject], which says what is repeated, a [Series], which says when, and up to four
// [Sample] requests as evidence. A series keeps its latest minutes one by one, and its
// older requests in a coarser [Histogram].
//
// A [Table] holds one detector's loops in one cluster. Loops that must be judged
// together, such as two components' writes to the same object, form a group. The table
// gives a group to the detector's [Judge], which says which of the loops are faults, and
// caches that verdict until the group or the clock changes (group.go).
//
// A break is a moment at which a group's requests achieved something, for example when
// the missing object was created. Breaks let a judge tell separate episodes from one
// long loop.
//
// # Bounded memory
//
// A loop moves its oldest minutes into its histogram as it goes on. If those minutes
// showed a fault, the table first marks the loop as proved, so that the verdict outlives
// them. A table forgets loops that have ended, and when it is full it evicts those least
// likely to be faults (evict.go). It remembers evicted keys in a Bloom filter, so that a
// slow loop survives a flood of one-off names (evictedkeys.go).
//
// # Packing
//
// Loops are most of what a fleet's detectors hold. A loop therefore keeps its names,
// minutes, histogram and samples packed into bytes with no pointers, and unpacks them on
// demand. Each packed type describes its layout. A checkpoint stores those same bytes
// (stored.go), so no layout can change without a new storedFormat.
//
// All times are microseconds since 1970. A minute's number is its time divided by
// the length of a minute. Start reading at table.go.
package loops
