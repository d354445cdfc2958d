package delivery

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/auditsift/auditsift/internal/config"
	"github.com/auditsift/auditsift/internal/wire"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
	"github.com/auditsift/auditsift/sink/internal/kv"
)

// Mute is a stored mute.
type Mute struct{ *auditsiftv1.Mute }

// MarshalJSON writes it as the API does.
func (m Mute) MarshalJSON() ([]byte, error) { return wire.MarshalJSON(m.Mute), nil }

// UnmarshalJSON reads what MarshalJSON wrote.
func (m *Mute) UnmarshalJSON(data []byte) (err error) {
	m.Mute, err = wire.DecodeJSON[auditsiftv1.Mute](data)
	return err
}

func silences(m *auditsiftv1.Mute, f *auditsiftv1.Finding) bool {
	return (m.Problem == "" || m.Problem == f.Fingerprint) && config.GlobAllows(m.Detector, f.Detector) &&
		config.GlobAllows(m.Cluster, f.Cluster) && config.GlobAllowsComponent(m.Component, f.Component)
}

// ActiveMutes returns those that have not expired, the soonest to do so first.
func (d *Desk) ActiveMutes() (active []*auditsiftv1.Mute) {
	for _, stored := range d.Mutes.All() {
		if stored.Value.Expires.AsTime().After(time.Now()) {
			active = append(active, stored.Value.Mute)
		}
	}
	slices.SortStableFunc(active, func(a, b *auditsiftv1.Mute) int { return a.Expires.AsTime().Compare(b.Expires.AsTime()) })
	return active
}

// AddMute gives the mute its id and time of creation, and stores it.
func (d *Desk) AddMute(ctx context.Context, m *auditsiftv1.Mute) error {
	const longestText = 2000
	switch {
	case m.Problem+m.Detector+m.Component+m.Cluster == "":
		return Refusal{http.StatusBadRequest, "a mute needs at least one of problem, detector, component and cluster"}
	case strings.TrimSpace(m.Reason) == "":
		return Refusal{http.StatusBadRequest, "a mute needs a reason"}
	case len(m.Problem+m.Detector+m.Component+m.Cluster+m.Reason) > longestText:
		return Refusal{http.StatusBadRequest, fmt.Sprintf("a mute's matchers and reason can have %d bytes in all", longestText)}
	case !m.Expires.AsTime().After(time.Now()):
		return Refusal{http.StatusBadRequest, "a mute needs a time in the future at which it expires"}
	}
	if m.Problem != "" {
		if _, err := d.Case(m.Problem); err != nil {
			return err
		}
	}
	// The same matchers give the same id, so muting again extends a mute.
	sum := sha256.Sum256([]byte(strings.Join([]string{m.Problem, m.Detector, m.Component, m.Cluster}, "\x00")))
	m.Id, m.Created = hex.EncodeToString(sum[:6]), timestamppb.New(time.Now().Truncate(time.Second))
	return d.Mutes.Modify(ctx, m.Id, func(stored *kv.Row[Mute]) { stored.Value, stored.Exists = Mute{m}, true })
}

// RemoveMute ends a mute early.
func (d *Desk) RemoveMute(ctx context.Context, id string) error {
	if !d.Mutes.Get(id).Exists {
		return Refusal{http.StatusNotFound, fmt.Sprintf("there is no mute %q", id)}
	}
	return d.Mutes.Modify(ctx, id, func(stored *kv.Row[Mute]) { stored.Exists = false })
}
