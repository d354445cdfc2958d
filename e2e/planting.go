package main

import (
	"context"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// planting is a fault with an account to commit it.
type planting struct {
	fault
	actor actor
	// step is nil until the fault is prepared.
	step step
}

func prepareFaults(ctx context.Context, c *cluster, chosen []fault) ([]planting, error) {
	var plantings []planting
	for _, f := range chosen {
		self, err := c.newAccount(ctx, f.accountNamespace(), f.account)
		if err != nil {
			return nil, err
		}
		p := planting{fault: f, actor: actor{client: self, cluster: c, name: f.account}}
		if !f.breaksDiscovery {
			if p.step, err = f.prepare(ctx, p.actor); err != nil {
				return nil, fmt.Errorf("preparing %s for %s: %w", f.detector, f.caller(), err)
			}
		}
		plantings = append(plantings, p)
	}
	return plantings, nil
}

// commit takes steps until stop is closed. That does not cancel the step in
// hand, which would put a failed request or a closed watch in the log.
func (p planting) commit(ctx context.Context, stop <-chan struct{}, events *journal) {
	if p.breaksDiscovery {
		select {
		case <-p.actor.cluster.namespaceDeleted:
		case <-stop:
			return
		}
		var err error
		if p.step, err = p.prepare(ctx, p.actor); err != nil {
			events.noteError(p.caller(), fmt.Errorf("preparing %s: %w", p.detector, err))
			return
		}
	}
	events.noteFaultStart(p.identity())
	// With a pace of once, the channel is nil and never ticks.
	ticks := time.Tick(p.pace)
	for {
		events.noteError(p.caller(), p.step(ctx))
		select {
		case <-ticks:
		case <-stop:
			return
		case <-ctx.Done():
			return
		}
	}
}

// expectRefusal returns nil only if answer is a refusal for this reason.
func expectRefusal(reason metav1.StatusReason, answer error) error {
	switch {
	case answer == nil:
		return fmt.Errorf("expected %s, but the request succeeded", reason)
	case apierrors.ReasonForError(answer) != reason:
		return fmt.Errorf("expected %s, but got: %w", reason, answer)
	}
	return nil
}
