package podlog

import (
	"github.com/auditsift/auditsift/internal/audit/logline"
)

// Category is a set of well-known kinds of message, which Kubernetes, client-go and
// controller-runtime word the same way in every program. A line can be in several
// categories, or in none. Join categories with the | operator. Do not store the values.
//
// A line at the level info or debug is in no category, unless the category says "at any
// level". Where a category names parts, [Line.Parts] returns them. Any part can be absent.
type Category uint32

// Answers of the API server that a line quotes.
const (
	// Forbidden is a request that RBAC denied. Its parts are user, verb, group, resource,
	// subresource, namespace, name and path.
	Forbidden = Category(logline.Forbidden)
	// Unauthorized is a request whose credentials were refused.
	Unauthorized = Category(logline.Unauthorized)
	// RefusedByAdmission is a 403 that did not come from RBAC. Its parts are group, resource and name.
	RefusedByAdmission = Category(logline.RefusedByAdmission)
	// NotFound is an object that does not exist. Its parts are group, resource and name.
	NotFound = Category(logline.NotFound)
	// APINotServed is a resource or kind that the cluster does not have. Its parts are
	// verb, group, version, resource, kind and type, which is an informer's Go type.
	APINotServed = Category(logline.APINotServed)
	// APIUnavailable is an aggregated API that does not answer. Its parts are group and version.
	APIUnavailable = Category(logline.APIUnavailable)
	// Invalid is an object that was rejected as invalid or too large. Its parts are group,
	// kind, name and answer, which is the server's reason.
	Invalid = Category(logline.Invalid)
	// Conflict is an update that lost to another. Its parts are group, resource and name.
	Conflict = Category(logline.Conflict)
	// AlreadyExists is a create of an object that exists. Its parts are group, resource and name.
	AlreadyExists = Category(logline.AlreadyExists)
	// Deprecated is the warning about an API that a release will remove, at any level. Its
	// parts are group, version, kind, release and successor, which is a group and version.
	Deprecated = Category(logline.Deprecated)
	// WebhookFailure is an admission webhook that could not be called. Its parts are name
	// and answer, which is the error.
	WebhookFailure = Category(logline.WebhookFailure)
)

// What a controller says about its own work.
const (
	// ConnectionFailure is a connection to any host that was refused, lost or timed out.
	ConnectionFailure = Category(logline.ConnectionFailure)
	// Throttled is a wait in client-go's rate limiter, at any level. Its parts are wait, method and url.
	Throttled = Category(logline.Throttled)
	// ReconcileError is a reconcile or sync that failed.
	ReconcileError = Category(logline.ReconcileError)
	// InformerFailure is an informer's list or watch that failed. Its parts are type and answer, which is the error.
	InformerFailure = Category(logline.InformerFailure)
	// CacheNotSynced is a failed wait for informers to fill their caches.
	CacheNotSynced = Category(logline.CacheNotSynced)
	// ConditionChange is a change in the status of Available, Degraded or Progressing, at any level.
	ConditionChange = Category(logline.ConditionChange)
	// StuckDeletion is the namespace controller saying that objects remain in a namespace.
	StuckDeletion = Category(logline.StuckDeletion)
)

// The start and the end of a process.
const (
	// Start is a controller that starts its manager or asks for its lease, at any level.
	Start = Category(logline.Start)
	// Shutdown is a process that was told to stop, at any level.
	Shutdown = Category(logline.Shutdown)
	// Exit is an error that ends the process. Every line at the level fatal is one.
	Exit = Category(logline.Exit)
	// Panic is a Go panic or fatal error, recovered or not, at any level. Its part answer is the panic's message.
	Panic = Category(logline.Panic)
	// LeaseLost is a lost election, or at any level a failed renewal of a leader's lease.
	LeaseLost = Category(logline.LeaseLost)
)

// Categories that only this package has a use for.
const (
	namesAPIServer = Category(logline.NamesAPIServer)
	namesFinalizer = Category(logline.NamesFinalizer)
	waiting        = Category(logline.Waiting)
)

func (c Category) hasAny(some Category) bool { return c&some != 0 }

// Parts returns the named parts of a message in one category, such as the user and the
// verb of [Forbidden]. The map is empty if the message is not in the category. It
// belongs to the caller.
func Parts(category Category, message string) map[string]string {
	return logline.Find(logline.Category(category), message)
}
