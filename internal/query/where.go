package query

import "github.com/auditsift/auditsift/internal/auditcel"

// where is a compiled --where. It counts the records on which it failed.
type where struct {
	condition  *auditcel.Expression
	failures   int64
	firstError error
}

func (w *where) holds(r *record) bool {
	holds, err := w.condition.Holds(&r.Record)
	if err != nil {
		if w.failures++; w.firstError == nil {
			w.firstError = err
		}
	}
	return holds
}
