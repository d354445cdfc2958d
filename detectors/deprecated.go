package detectors

// Sum adds up the minutes of several loops.
//
// Deprecated: Use [SumMinutes].
func Sum(members []Loop) []Minute { return SumMinutes(members) }

// Met reports whether some minutes make a fault.
//
// Deprecated: Use [Persistence.IsFault].
func (p Persistence) Met(minutes []Minute) bool { return p.IsFault(minutes) }

// Cite fills in a finding from the entries of a [Journal].
//
// Deprecated: Use [FillFromEntries].
func Cite[F comparable](f *Finding, fault, scene []Entry[F]) { FillFromEntries(f, fault, scene) }
