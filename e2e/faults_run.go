package main

import (
	"context"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// A preparedFault is a fault together with the account whose requests cause it.
type preparedFault struct {
	fault
	actor actor
	// step is nil until the fault is prepared.
	step step
}

func prepareFaults(ctx context.Context, c *cluster, chosen []fault) ([]preparedFault, error) {
	var prepared []preparedFault
	for _, f := range chosen {
		self, err := c.newAccount(ctx, f.accountNamespace(), f.account)
		if err != nil {
			return nil, err
		}
		p := preparedFault{fault: f, actor: actor{client: self, cluster: c, name: f.account}}
		if !f.breaksDiscovery {
			p.step, err = f.prepare(ctx, p.actor)
			if err != nil {
				return nil, fmt.Errorf("preparing %s for %s: %w", f.detector, f.caller(), err)
			}
		}
		prepared = append(prepared, p)
	}
	return prepared, nil
}

// repeat takes the fault's step at its pace until stop is closed. Closing stop does not cancel
// a step that has begun, because that would put a failed request or a closed watch in the log.
func (p preparedFault) repeat(ctx context.Context, stop <-chan struct{}, events *journal) {
	if p.breaksDiscovery {
		select {
		case <-p.actor.cluster.namespaceDeleted:
		case <-stop:
			return
		}
		var err error
		p.step, err = p.prepare(ctx, p.actor)
		if err != nil {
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
