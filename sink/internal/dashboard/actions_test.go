//go:build programs

package dashboard_test

import (
	"os"
	"testing"

	"github.com/chromedp/chromedp/kb"

	"github.com/auditsift/auditsift/internal/config"
	"github.com/auditsift/auditsift/internal/testkit/expect"
	"github.com/auditsift/auditsift/internal/testkit/fake"
)

const filing = "[aria-label=Filing]"

func TestMuteAndUnmute(t *testing.T) {
	b := open(t, smallFleet(t, "").url)
	b.click("ops/driver loops")
	b.click("Mute")
	b.press("fixed in 4.14")
	b.click("Mute")
	b.await(".notice", "Muted until", "Fixed in 4.14.")
	b.click("Problems")
	b.awaitAll(rows, "ops/lister storms")
	b.click("Muted")
	b.await(".problem", "ops/driver loops", "ends in 7 days: fixed in 4.14")

	b.click("Mutes")
	b.click("New mute")
	b.press("test clients" + kb.Enter)
	b.await("dialog [role=alert]", "at least one of")
	b.press(kb.Tab + kb.Tab + "*/lister" + kb.Enter)
	b.await("tbody", "ops/driver loops", "component=*/lister", "test clients")
	b.click("Unmute")
	b.awaitAll("tbody .button", "Unmute")
	b.click("Unmute")
	b.await(".empty", "Nothing is muted")
	b.click("Problems")
	b.awaitAll(rows, "ops/lister storms", "ops/driver loops")
}

func TestFileInHoldMode(t *testing.T) {
	jira := fake.NewJira(t, config.JiraCloud, 0)
	b := open(t, smallFleet(t, withSinks(jira, fake.NewSlack(t), "hold: true")).url)
	b.await(".notice", "Hold mode.", "problems held")
	b.tour("hold")
	b.click("Review")
	b.click("ops/driver loops")
	b.await(filing, "bugs Held", "chat Held")
	b.tour("held-problem")
	expect.Equal(t, "tickets while held", len(jira.Tickets()), 0)

	b.click("File now")
	b.await(filing, "bugs Filed OPS-1", "chat Filed")
	expect.Equal(t, "link", evaluate[string](b, `document.querySelector(".ticket-link a").href`), jira.URL+"/browse/OPS-1")
	expect.Equal(t, "tickets", len(jira.Tickets()), 1)

	b.click("Problems")
	b.click("ops/lister storms")
	b.click("Link a ticket")
	b.press("no key" + kb.Enter)
	b.await("dialog [role=alert]")
	b.click("Cancel")
	b.click("Link a ticket")
	b.press("OPS-1" + kb.Enter)
	b.await(filing, "OPS-1")
}

func TestQueueBehindTheCapIsAnnounced(t *testing.T) {
	b := open(t, smallFleet(t, withSinks(fake.NewJira(t, config.JiraCloud, 0), fake.NewSlack(t), "maxNewPerHour: 1")).url)
	b.await(".notice", "hourly cap", "queued")
	b.click("Review")
	b.await(".problem", "Queued")
}

func TestRefusalShowsItsRemedyUntilItIsMended(t *testing.T) {
	jira := fake.NewJira(t, config.JiraCloud, 0)
	expect.OK(t, os.WriteFile(jira.Config.TokenFile, []byte("last-years-token"), 0o600))
	b := open(t, smallFleet(t, withSinks(jira, fake.NewSlack(t), "")).url)
	b.await("[role=alert]", "The sink bugs is refusing deliveries.", "replace the token", "401")
	b.tour("refusal")
	b.click("Sinks")
	b.await("tbody tr:first-child", "bugs", "Refusing", "token")

	expect.OK(t, os.WriteFile(jira.Config.TokenFile, []byte(fake.JiraToken), 0o600))
	b.await("tbody tr:first-child", "Working")
	b.awaitAll("[role=alert]")
}
