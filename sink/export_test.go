package sink

// These let the black-box tests wire a dispatcher that needs no broker.
var (
	NewDispatcher = newDispatcher
	Integrations  = integrations
)
