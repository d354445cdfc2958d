package main

import (
	"cmp"
	"context"
	"slices"
	"time"
)

// step is one round of a fault. It fails if the API gave an answer that the fault does not rest on.
type step func(context.Context) error

// fault is one misbehaviour, which must give exactly one finding.
type fault struct {
	detector string
	account  string
	// namespace is the account's, if not faultNamespace.
	namespace string
	// component is who must be blamed, if not the account.
	component string
	// pace is the time from one step to the next.
	pace        time.Duration
	needsBodies bool
	// breaksDiscovery holds prepare back until the ordinary namespace is gone,
	// since no namespace can be deleted afterwards.
	breaksDiscovery bool
	prepare         func(context.Context, actor) (step, error)
}

const (
	once      = 0
	briskPace = time.Second / 2
)

var faults = []fault{
	{detector: "create-conflict-loop", account: "blind-creator", pace: briskPace, prepare: createWhatExists},
	{detector: "not-found-loop", account: "absent-getter", pace: briskPace, prepare: getWhatIsAbsent},
	{detector: "update-conflict-loop", account: "stale-updater", pace: briskPace, prepare: updateStaleCopy},
	{detector: "forbidden-loop", account: "roleless-lister", namespace: unprivilegedNamespace, pace: briskPace, prepare: listWithoutRole},
	{detector: "invalid-request-loop", account: "invalid-creator", pace: briskPace, prepare: createInvalidObject},

	{detector: "write-loop", account: "busy-writer", pace: briskPace, prepare: rewriteWithChanges},
	{detector: "write-loop", account: "no-op-writer", pace: 3 * time.Second, prepare: rewriteWithoutChanges},
	{
		detector: "controller-fight", account: "blue-labeller", pace: briskPace, prepare: fightOverLabel,
		component: faultNamespace + "/blue-labeller + " + faultNamespace + "/" + rivalAccount,
	},
	{detector: "recreate-loop", account: "recreator", pace: time.Second, prepare: deleteAndRecreate},
	{detector: "runaway-create", account: "runaway-creator", pace: briskPace, prepare: createWithoutEnd},
	{detector: "event-spam", account: "event-spammer", pace: briskPace, prepare: repeatEvent},
	{detector: "leader-flapping", account: "flapping-leader", pace: 3 * time.Second, prepare: takeLeaseInTurn},

	{detector: "list-storm", account: "pod-lister", pace: briskPace, prepare: listAllPods},
	{detector: "get-storm", account: "uncached-getter", pace: briskPace, prepare: getWithoutCache},
	{detector: "watch-churn", account: "watch-dropper", pace: briskPace, prepare: dropWatches},
	{detector: "watch-leak", account: "watch-leaker", pace: time.Second, prepare: leakWatches},
	{detector: "review-storm", account: "self-reviewer", pace: briskPace, prepare: reviewOwnAccess},
	{detector: "health-check-review", account: "health-reviewer", pace: briskPace, needsBodies: true, prepare: reviewHealthCheck},
	{detector: "deprecated-api", account: "beta-user", pace: once, prepare: getThroughDeprecatedAPI},

	{detector: "throttled-client", account: "burst-sender", pace: briskPace, prepare: exceedPriorityLevel},
	{detector: "webhook-failure", account: "blocked-creator", component: "webhook/" + closedWebhook, pace: briskPace, prepare: callWebhookFailingClosed},
	{detector: "webhook-failure", account: "unchecked-creator", component: "webhook/" + openWebhook, pace: briskPace, prepare: callWebhookFailingOpen},
	{
		detector: "server-errors", account: "metrics-poller", pace: briskPace, breaksDiscovery: true, prepare: pollUnavailableAPI,
		component: "apiservice/" + unavailableVersion + "." + unavailableGroup,
	},

	{
		detector: "degraded-on-transient-error", account: "network-operator", pace: once, needsBodies: true, prepare: degradeOnRefusedConnection,
		component: "clusteroperator/" + degradedOperator,
	},
	{detector: "bootstrap-member-removal", account: "machine-remover", component: "clusteroperator/etcd", pace: once, prepare: removeMachineDuringBootstrap},
}

func faultsAt(level auditLevel) []fault {
	return slices.DeleteFunc(slices.Clone(faults), func(f fault) bool { return f.needsBodies && level != levelBodies })
}

func (f fault) accountNamespace() string { return cmp.Or(f.namespace, faultNamespace) }

func (f fault) caller() string { return f.accountNamespace() + "/" + f.account }

func (f fault) identity() identity {
	return identity{Detector: f.detector, Component: cmp.Or(f.component, f.caller())}
}
