package detectors

// Pattern is a kind of request to count. Each verb on each object by each
// component is counted on its own, as one [Loop].
type Pattern struct {
	// Match selects the requests to count.
	Match Selector
	// Object lists the fields that identify what a request is about. Two requests
	// are about the same object if all these fields are equal.
	Object []Field
	// Unless selects requests which show that the counted requests of the same group were
	// not in vain after all, such as the create that ends a wait. Such a request breaks
	// a loop: what came before it and what came after are judged apart.
	Unless Selector

	// The remaining fields are for a [Tally] with a Judge of its own.

	// Group lists the fields whose values put loops in one [Group], whichever pattern
	// counted the loops. By default a group is one pattern's loops on one object.
	Group []Field
	// Callers, if set, limits the pattern to the components for which it returns true.
	Callers func(component string) bool
	// Blame, if set, is the field that names the component at fault. The default is the caller.
	Blame Field
	// Opening counts a long-running request, such as a watch, when it starts. By
	// default a request is counted when it ends.
	Opening bool
	// Also lets later patterns count a request that this pattern has counted. By
	// default only the first pattern that matches counts a request.
	Also bool
	// Excuses marks the pattern's loops as excuses for the other loops of their group, as
	// deletes excuse creates. When memory is short, the other loops are never kept without
	// their excuses. A Judge must not return an excusing loop, which has no Latest or Target.
	Excuses bool
	// Variant, if set, reads the value of a request whose different values [Loop.Variants] counts.
	Variant func(*Request) string
	// Content, if set, returns up to two hashes of what a request says, which
	// [Minute.Repeats] compares. A hash of 0 means unknown.
	Content func(*Request) [2]uint64
	// Detail, if set, returns a text for [Loop.Details]. It can be costly: it is called
	// about once a minute, and only for a loop that is not alone in its group.
	Detail func(*Request) string
}

func (p *Pattern) matches(request *Request) bool {
	return p.Match.Matches(request) && p.matchesCaller(request.Component)
}

func (p *Pattern) matchesCaller(component string) bool {
	return p.Callers == nil || p.Callers(component)
}

// hasBlame reports whether the pattern blames another component than the caller.
func (p *Pattern) hasBlame() bool { return p.Blame.fieldSpec != nil }

// storedFields returns the fields whose values a loop keeps, in the order that it keeps them.
func (p *Pattern) storedFields() []Field { return append([]Field{Verb}, p.Object...) }
