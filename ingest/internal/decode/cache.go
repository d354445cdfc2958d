package decode

import (
	"bytes"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/auditsift/auditsift/internal/audit"
)

// objectCache remembers what recent JSON objects came to. A record's user and annotations
// are over half of its bytes, and the same in most requests of one process.
// The zero objectCache is ready to use.
type objectCache[Reading any] struct {
	slots [2048]struct {
		// object is whole, so whatever starts with the same bytes reads the same.
		object  string
		reading *Reading
		// missed is the hash of the last object that was not found here. Only one that
		// comes again is worth its copy.
		missed uint64
	}
}

const maxCachedBytes = 2 << 10

// find passes the next object if it is known. If not, it returns nil, and a hash for keep.
func (c *objectCache[Reading]) find(s *scanner) (*Reading, uint64) {
	// A usual object ends at its first closing brace, or just after.
	head := s.data[s.at:min(len(s.data), s.at+maxCachedBytes)]
	hash := xxh3.Hash(head[:bytes.IndexByte(head, '}')+1])
	if slot := &c.slots[hash%uint64(len(c.slots))]; slot.reading != nil && s.literal(slot.object) {
		return slot.reading, 0
	}
	return nil, hash
}

// keep takes the object that a scanner has just passed, and returns where to put its
// reading, or nil if it is not worth keeping.
func (c *objectCache[Reading]) keep(s *scanner, start int, hash uint64) *Reading {
	slot := &c.slots[hash%uint64(len(c.slots))]
	isRepeat := slot.missed == hash
	if slot.missed = hash; !isRepeat || s.at-start > maxCachedBytes || s.failed || s.isWild {
		return nil
	}
	slot.object, slot.reading = string(s.data[start:s.at]), new(Reading)
	return slot.reading
}

// caches are a scanner's.
type caches struct {
	users objectCache[knownUser]
	// annotations holds whether they are notable.
	annotations objectCache[bool]
}

type knownUser struct{ username, pod, account string }

func (s *scanner) cachedUser(record *auditRecord) {
	user, start := &record.User, s.at
	if user.Username != "" || user.Extra.Pod[0] != "" {
		s.fail() // A second object adds to the first.
		return
	}
	known, hash := s.caches.users.find(s)
	if known != nil {
		user.Username, user.Extra.Pod[0], record.account = known.username, known.pod, known.account
		return
	}
	s.user(&user.Username, &user.Extra.Pod[0])
	if known = s.caches.users.keep(s, start, hash); known != nil {
		known.username, known.pod = strings.Clone(user.Username), strings.Clone(user.Extra.Pod[0])
		known.account, _ = audit.ComponentOfAccount(known.username)
	}
}

func (s *scanner) cachedAnnotations(record *auditRecord) {
	start := s.at
	notable, hash := s.caches.annotations.find(s)
	if notable == nil {
		// Only an object is sure to end where it did last time.
		if s.skip(0); s.at > start && s.data[start] == '{' {
			notable = s.caches.annotations.keep(s, start, hash)
		}
		if notable != nil {
			*notable = areNotable(s.data[start:s.at])
		}
	}
	record.Annotations, record.allWasWell = s.data[start:s.at], notable != nil && !*notable
}
