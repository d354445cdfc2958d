package detectors

// Pattern is a kind of request to count. Each verb on each object by each
// component is counted on its own, as one [Loop].
type Pattern struct {
	// Match selects the requests.
	Match Selector
	// Object lists the fields that make two of them about the same thing.
	Object []Field
	// Unless selects requests which show that the requests of their group were not
	// in vain after all. A loop does not run across one.
	Unless Selector

	// The rest is for a [Tally] with a Judge of its own.

	// Group lists the fields whose values put loops in one [Group], whichever
	// pattern they are of. By default a group is one pattern's loops on one object.
	Group []Field
	// Callers, if set, limits the pattern to some components.
	Callers func(component string) bool
	// Blame, if set, names the component at fault in place of the caller.
	Blame Field
	// Opening counts a long-running request when it starts, not when it ends.
	Opening bool
	// Also leaves the request to later patterns too. Otherwise only the first
	// pattern that matches counts it.
	Also bool
	// Excuses marks loops that speak for the others of their group, as deletes do
	// for creates. Those are never kept without them. A Judge must not return
	// such a loop, and it has no Latest or Target.
	Excuses bool
	// Variant, if set, is what [Loop.Variants] counts the different values of.
	Variant func(*Request) string
	// Content, if set, reads what a request says, in up to two ways, for
	// [Minute.Repeats]. A reading of 0 is unknown.
	Content func(*Request) [2]uint64
	// Detail, if set, gives [Loop.Details]. It can be costly: it is called about
	// once a minute, and only for a loop that is not alone in its group.
	Detail func(*Request) string
}

func (p *Pattern) takes(request *Request) bool {
	return p.Match.Matches(request) && p.takesCaller(request.Component)
}

func (p *Pattern) takesCaller(component string) bool { return p.Callers == nil || p.Callers(component) }

func (p *Pattern) blamesOther() bool { return p.Blame.fieldSpec != nil }

// fields are those whose values a loop keeps.
func (p *Pattern) fields() []Field { return append([]Field{Verb}, p.Object...) }
