package decode

import (
	"bytes"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/auditsift/auditsift/internal/audit"
)

// scannerCaches let a scanner pass over a record's user and annotations. These are over half of a
// record's bytes, and are the same in most requests of one process.
type scannerCaches struct {
	users objectCache[cachedUser]
	// annotations holds the result of hasNotableAnnotation.
	annotations objectCache[bool]
}

type cachedUser struct{ username, pod, accountComponent string }

// objectCache maps the bytes of recent JSON objects to the Value that was read from them.
// The zero objectCache is ready to use.
type objectCache[Value any] struct {
	slots [2048]struct {
		// object is a whole JSON object, so any data that starts with these bytes has the same value.
		object string
		value  *Value
		// lastMiss is the hash of the last object that was not found in this slot. An object is
		// copied into the slot only when it misses twice in a row.
		lastMiss uint64
	}
}

// maxCachedBytes bounds an object in an objectCache.
const maxCachedBytes = 2 << 10

// find consumes the scanner's next object and returns its value, if the object is in the cache.
// Otherwise it returns nil, and a hash to pass to store.
func (c *objectCache[Value]) find(s *scanner) (*Value, uint64) {
	// The object's length is not known yet, but a usual object ends at its first closing brace or just after.
	head := s.data[s.pos:min(len(s.data), s.pos+maxCachedBytes)]
	hash := xxh3.Hash(head[:bytes.IndexByte(head, '}')+1])
	slot := &c.slots[hash%uint64(len(c.slots))]
	if slot.value != nil && s.takeLiteral(slot.object) {
		return slot.value, 0
	}
	return nil, hash
}

// store offers the cache the object that the scanner has just consumed, which began at start. It returns
// a Value for the caller to fill in, or nil if the object is not worth keeping.
func (c *objectCache[Value]) store(s *scanner, start int, hash uint64) *Value {
	slot := &c.slots[hash%uint64(len(c.slots))]
	isRepeat := slot.lastMiss == hash
	slot.lastMiss = hash
	if !isRepeat || s.pos-start > maxCachedBytes || s.failed || s.needsValidation {
		return nil
	}
	slot.object = string(s.data[start:s.pos])
	slot.value = new(Value)
	return slot.value
}

// readCachedUser reads a record's user, from the cache if it can.
func (s *scanner) readCachedUser(record *auditRecord) {
	user, start := &record.User, s.pos
	if user.Username != "" || user.Extra.Pod[0] != "" {
		s.fail() // The record has a second "user", which parseJSON merges with the first.
		return
	}
	known, hash := s.caches.users.find(s)
	if known != nil {
		user.Username, user.Extra.Pod[0], record.accountComponent = known.username, known.pod, known.accountComponent
		return
	}
	s.readUser(&user.Username, &user.Extra.Pod[0])
	known = s.caches.users.store(s, start, hash)
	if known != nil {
		known.username = strings.Clone(user.Username)
		known.pod = strings.Clone(user.Extra.Pod[0])
		known.accountComponent, _ = audit.ComponentOfAccount(known.username)
	}
}

// readCachedAnnotations reads a record's annotations, and finds out from the cache whether they are routine.
func (s *scanner) readCachedAnnotations(record *auditRecord) {
	start := s.pos
	notable, hash := s.caches.annotations.find(s)
	if notable == nil {
		s.skipValue(0)
		// Only an object is cached. A number, for one, could be the start of a longer number.
		if s.pos > start && s.data[start] == '{' {
			notable = s.caches.annotations.store(s, start, hash)
		}
		if notable != nil {
			*notable = hasNotableAnnotation(s.data[start:s.pos])
		}
	}
	record.Annotations = s.data[start:s.pos]
	record.hasRoutineAnnotations = notable != nil && !*notable
}

// timestampCache speeds up [parseMicros] for audit timestamps, which are mostly in the same hour as the last one.
type timestampCache struct {
	hour [len("2006-01-02T15:")]byte
	// hourMicros is the start of that hour, or 0 if the hour is invalid.
	hourMicros int64
}

// micros returns the same as parseMicros. FuzzStampCache checks that.
func (c *timestampCache) micros(stamp string) int64 {
	const hourBytes = len(c.hour)
	if len(stamp) != len("2006-01-02T15:04:05.000000Z") {
		return parseMicros(stamp)
	}
	if stamp[:hourBytes] != string(c.hour[:]) {
		copy(c.hour[:], stamp)
		c.hourMicros = parseMicros(stamp[:hourBytes] + "00:00Z")
	}
	rest := stamp[hourBytes:]
	minutes := twoDigits(rest[0:])
	seconds := twoDigits(rest[3:])
	micros := 10000*twoDigits(rest[6:]) + 100*twoDigits(rest[8:]) + twoDigits(rest[10:])
	if c.hourMicros == 0 || rest[2] != ':' || rest[5] != '.' || rest[12] != 'Z' || minutes >= 60 || seconds >= 60 || micros >= 1e6 {
		return parseMicros(stamp)
	}
	return c.hourMicros + (60*minutes+seconds)*1e6 + micros
}

// twoDigits returns the number in the first two bytes of text. If they are not digits it returns a million,
// which is out of range for every part of a time.
func twoDigits(text string) int64 {
	tens, units := text[0]-'0', text[1]-'0'
	if tens > 9 || units > 9 {
		return 1e6
	}
	return int64(10*tens + units)
}
