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

// Mute is a mute as the store holds it.
type Mute struct{ *auditsiftv1.Mute }

// MarshalJSON writes the mute as the API does.
func (m Mute) MarshalJSON() ([]byte, error) { return wire.MarshalJSON(m.Mute), nil }

// UnmarshalJSON reads what MarshalJSON wrote.
func (m *Mute) UnmarshalJSON(data []byte) (err error) {
	m.Mute, err = wire.DecodeJSON[auditsiftv1.Mute](data)
	return err
}

func matches(m *auditsiftv1.Mute, f *auditsiftv1.Finding) bool {
	return (m.Problem == "" || m.Problem == f.Fingerprint) && config.GlobAllows(m.Detector, f.Detector) &&
		config.GlobAllows(m.Cluster, f.Cluster) && config.GlobAllowsComponent(m.Component, f.Component)
}

// firstMatch returns the first of the mutes that matches a finding, or nil.
func firstMatch(mutes []*auditsiftv1.Mute, f *auditsiftv1.Finding) *auditsiftv1.Mute {
	for _, mute := range mutes {
		if matches(mute, f) {
			return mute
		}
	}
	return nil
}

// ActiveMutes returns the mutes that have not expired, sorted by when they expire.
func (d *Dispatcher) ActiveMutes() (active []*auditsiftv1.Mute) {
	for _, stored := range d.Mutes.All() {
		if stored.Value.Expires.AsTime().After(time.Now()) {
			active = append(active, stored.Value.Mute)
		}
	}
	slices.SortStableFunc(active, func(a, b *auditsiftv1.Mute) int { return a.Expires.AsTime().Compare(b.Expires.AsTime()) })
	return active
}

// AddMute gives the mute its id and time of creation, and stores it.
func (d *Dispatcher) AddMute(ctx context.Context, m *auditsiftv1.Mute) error {
	const maxTextBytes = 2000
	switch {
	case m.Problem+m.Detector+m.Component+m.Cluster == "":
		return RequestError{http.StatusBadRequest, "a mute needs at least one of problem, detector, component and cluster"}
	case strings.TrimSpace(m.Reason) == "":
		return RequestError{http.StatusBadRequest, "a mute needs a reason"}
	case len(m.Problem+m.Detector+m.Component+m.Cluster+m.Reason) > maxTextBytes:
		return RequestError{http.StatusBadRequest, fmt.Sprintf("a mute's matchers and reason can have %d bytes in all", maxTextBytes)}
	case !m.Expires.AsTime().After(time.Now()):
		return RequestError{http.StatusBadRequest, "a mute needs a time in the future at which it expires"}
	}
	if m.Problem != "" {
		if _, err := d.Problem(m.Problem); err != nil {
			return err
		}
	}
	// The same matchers give the same id, so muting again extends a mute.
	sum := sha256.Sum256([]byte(strings.Join([]string{m.Problem, m.Detector, m.Component, m.Cluster}, "\x00")))
	m.Id = hex.EncodeToString(sum[:6])
	m.Created = timestamppb.New(time.Now().Truncate(time.Second))
	return d.Mutes.Modify(ctx, m.Id, func(stored *kv.Row[Mute]) {
		stored.Exists = true
		stored.Value = Mute{m}
	})
}

// RemoveMute ends a mute early.
func (d *Dispatcher) RemoveMute(ctx context.Context, id string) error {
	if !d.Mutes.Get(id).Exists {
		return RequestError{http.StatusNotFound, fmt.Sprintf("there is no mute %q", id)}
	}
	return d.Mutes.Modify(ctx, id, func(stored *kv.Row[Mute]) { stored.Exists = false })
}
