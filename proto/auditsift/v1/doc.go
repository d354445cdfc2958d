// Package auditsiftv1 is auditsift's wire contract: events and their batches,
// findings, problems and clusters. The code is generated from the .proto files in
// this folder, so read and change those. This file names the values of their string fields.
package auditsiftv1

// The values of [Finding.Severity]. Info findings are not filed.
const (
	SeverityInfo     = "info"
	SeverityWarning  = "warning"
	SeverityCritical = "critical"
)

// The values of [Finding.State].
const (
	StateActive    = "active"
	StateEnded     = "ended"
	StateWithdrawn = "withdrawn"
)

// The values of [Delivery.State].
const (
	DeliveryWaiting   = "waiting"
	DeliveryHeld      = "held"
	DeliveryMuted     = "muted"
	DeliveryQueued    = "queued"
	DeliverySending   = "sending"
	DeliveryFailed    = "failed"
	DeliveryDelivered = "delivered"
)

// The values of Delivery.TicketState.
const (
	TicketOpen     = "open"
	TicketClosed   = "closed"
	TicketDeclined = "declined"
)

// KindCollection is the [Object.Kind] that marks when a must-gather began.
const KindCollection = "Collection"

// A list or watch from a source that logs no query string has the key QueryAnnotation,
// with the value QueryUnknown, among its [Request.Annotations].
const (
	QueryAnnotation = "auditsift/query"
	QueryUnknown    = "unknown"
)
