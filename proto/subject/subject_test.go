package subject_test

import (
	"regexp"
	"testing"

	"pgregory.net/rapid"

	"github.com/auditsift/auditsift/internal/testkit/expect"
	"github.com/auditsift/auditsift/proto/subject"
)

func TestSubjectsAreFrozen(t *testing.T) {
	expect.Equal(t, "events", subject.Events("prod-eu-1"), "auditsift.events.prod-eu-1")
	expect.Equal(t, "findings", subject.Findings("Prod.e_u", "not-found-loop"), "auditsift.findings._50rod_2ee_5fu.not-found-loop")
	expect.Equal(t, "shard", subject.Shard(31), "auditsift.events.*.31")
}

func TestAnyNameIsOneTokenAndComesBack(t *testing.T) {
	oneToken := regexp.MustCompile(`^auditsift\.events\.[a-z0-9_-]+$`)
	rapid.Check(t, func(t *rapid.T) {
		name := rapid.String().Filter(func(name string) bool { return subject.CheckCluster(name) == nil }).Draw(t, "name")
		if back, err := subject.ParseEvents(subject.Events(name) + ".7"); err != nil || back != name || !oneToken.MatchString(subject.Events(name)) {
			t.Fatalf("%s came back as %q, %v", subject.Events(name), back, err)
		}
	})
}

func TestOnlyOneSpellingIsTaken(t *testing.T) {
	for _, token := range []string{"Prod", "_61", "_2E", "a_", "_zz", "_0a", ""} {
		if name, err := subject.ParseEvents("auditsift.events." + token); err == nil {
			t.Errorf("%q was read as %q", token, name)
		}
	}
}
