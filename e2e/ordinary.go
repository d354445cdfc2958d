package main

import (
	"context"
	"fmt"
)

// actor is one service account at work. What it creates for itself takes its name.
type actor struct {
	*client
	cluster *cluster
	name    string
}

// ordinaryWork must raise no finding. Work that is not endless must finish
// within the run, or auditsift's silence about it would prove nothing.
var ordinaryWork = []struct {
	account string
	work    func(context.Context, actor) error
	endless bool
}{
	{account: "namespace-cleaner", work: createAndDeleteNamespace},
	{account: "deployer", work: rollOutAndScaleUp},
	{account: "batch-runner", work: runJobs},
	{account: "cache-reader", work: startInformers},
	{account: "elected-operator", work: handOverLeadership},
	{account: "careful-updater", work: resolveConflict},
	{account: "defaults-installer", work: createIfMissing},
	{account: "heartbeat", work: sendHeartbeats, endless: true},
}

func startOrdinaryWork(ctx context.Context, c *cluster, events *journal) error {
	for _, node := range nodeNames {
		if err := startKubelet(ctx, c, node, events); err != nil {
			return fmt.Errorf("registering %s: %w", node, err)
		}
	}
	for _, task := range ordinaryWork {
		self, err := c.newAccount(ctx, ordinaryNamespace, task.account)
		if err != nil {
			return err
		}
		component := ordinaryNamespace + "/" + task.account
		work := func() error { return task.work(ctx, actor{client: self, cluster: c, name: task.account}) }
		if task.endless {
			go func() { events.noteError(component, work()) }()
		} else {
			events.track(component, work)
		}
	}
	return nil
}
