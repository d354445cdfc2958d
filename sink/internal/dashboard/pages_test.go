//go:build programs

package dashboard_test

import (
	"fmt"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/auditsift/auditsift/internal/testkit/expect"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

const rows = ".row-link"

func TestListIsWorstFirstAndItsFiltersLiveInTheURL(t *testing.T) {
	b := open(t, smallFleet(t, "").url)
	b.awaitAll(rows, "ops/lister storms", "ops/driver loops")
	b.awaitAll(".tile", "Critical 1 in 1 cluster", "Warnings 1 in 2 clusters", "Wasted requests 258K a day, at this pace", "Clusters reporting 3 of 4 1 silent")

	b.choose("severity", "warning")
	b.click("All")
	b.awaitAll(rows, "ops/driver loops", "ops/old loops")
	b.choose("label", "version=4.9")
	expect.Equal(t, "URL", b.fragment(), "#/problems?severity=warning&show=all&label=version%3D4.9")
	b.do(chromedp.Reload())
	b.awaitAll(rows, "ops/old loops")

	b.search("west")
	b.await(".empty", "No problems match")
	b.click("Show all problems")
	b.awaitAll(rows, "ops/lister storms", "ops/driver loops", "ops/old loops")
	expect.Equal(t, "search", evaluate[string](b, "search.value"), "")
}

func TestProblemPage(t *testing.T) {
	b := open(t, smallFleet(t, "").url)
	b.click("ops/driver loops")
	b.await("main", "It asks in vain.", "Expected: It asks once.", "Requests 2,400", "172K up to 25%", "pods shop/web", "audit.log:7")
	b.awaitAll("pre", "grep east | jq .", "verbs: [get]")
	b.awaitAll(".matrix tr", "4.9 4.13", "aws – 2 of 2", "gcp 0 of 1 –")
	expect.Contains(t, evaluate[string](b, `document.querySelector(".chart").ariaLabel`), "The peak is 120 requests per minute")

	b.click("Show the evidence from west")
	b.await("main", "get web in west -> 404", "grep west | jq .")
	b.click("Jira ticket")
	b.await(".ticket", "Not filed", "ops/driver loops", "What happens It asks in vain.", "grep east | jq .")
	b.click("Slack message")
	b.await(".message", "ops/driver loops", "It asks in vain.")
}

func TestClusters(t *testing.T) {
	b := open(t, smallFleet(t, "").url)
	b.click("Clusters")
	b.awaitAll(rows, "quiet", "east", "west", "lab")
	b.await("tbody tr:first-child", "Silent", "3 h ago", "20 min")
	b.click("Blind spots")
	b.awaitAll(rows, "lab")
	b.click("lab")
	b.await("main", "ops/old loops", "Detectors 1 of 2", "It needs reads, and the input has none.", "Log the verb list.")
	b.visit("#/clusters/quiet")
	b.await(".notice", "Check its shipper.")
	b.tour("silent-cluster")
}

func TestEmptyStatesSayWhatToDo(t *testing.T) {
	s := serve(t, "")
	b := open(t, s.url)
	for fragment, help := range map[string]string{
		"#/problems":      s.url + "v1/ingest/",
		"#/clusters":      "auditsift ship --follow",
		"#/mutes":         "Nothing is muted",
		"#/sinks":         "--config FILE",
		"#/problems/gone": "No such problem",
		"#/clusters/%zz":  "No such cluster",
		"#/elsewhere":     "No such page",
	} {
		b.visit(fragment)
		b.await("main", help)
	}
	b.visit("#/problems")
	s.addClusters(cluster("east", "aws", "4.13.2"))
	b.await(".empty", "No problems found", "5,000 requests from 1 cluster")
}

func TestKeyboardAlone(t *testing.T) {
	b := open(t, smallFleet(t, "").url)
	b.press(kb.Tab + kb.Enter)
	expect.Equal(t, "focus after the skip button", b.focused(), "Problems")
	b.press("jjk")
	expect.Equal(t, "focus after j, j and k", b.focused(), "ops/lister storms")
	b.press("j" + kb.Enter)
	b.await("h1:focus", "ops/driver loops")

	b.press(kb.Tab + kb.Tab + kb.Enter)
	b.await("dialog", "Mute this problem")
	b.press(kb.Escape)
	b.await("button:focus", "Mute")
	b.press(kb.Enter + "known, ok/junk" + kb.Enter)
	b.await(".notice", "Known, ok/junk.")
	b.await("button:focus", "Unmute")
}

func TestRefreshKeepsFocusScrollAndTyping(t *testing.T) {
	s := smallFleet(t, "")
	b := open(t, s.url)
	b.resize(desktopWidth, 300)
	b.search("ops")
	evaluate[chromedp.Void](b, "search.setSelectionRange(1, 1); scrollTo(0, 120)")
	s.publish(loop("ops/new", cluster("east", "aws", "4.13.2")))
	b.await(rows, "ops/new loops")
	expect.Equal(t, "focus", b.focused(), "ops")
	expect.Equal(t, "caret and scroll", evaluate[[]int](b, "[search.selectionStart, scrollY]"), []int{1, 120})

	b.click("ops/new loops")
	b.click("Mute")
	b.press("half typ")
	s.publish(loop("ops/new", cluster("west", "aws", "4.13.9")))
	b.await("main", "Requests 2,400", "2 clusters")
	expect.Equal(t, "reason", b.focused(), "half typ")
}

func TestLostConnectionKeepsTheLastView(t *testing.T) {
	s := smallFleet(t, "")
	b := open(t, s.url)
	s.unreachable.Store(true)
	b.await("[role=alert]", "Connection lost.", "502", "This is the fleet as of")
	b.awaitAll(rows, "ops/lister storms", "ops/driver loops")
	b.tour("offline")
	s.unreachable.Store(false)
	b.awaitAll("[role=alert]")
}

func TestThemeFollowsTheSystemUntilOneIsChosen(t *testing.T) {
	b := open(t, serve(t, "").url)
	background := func() string {
		return evaluate[string](b, "getComputedStyle(document.documentElement).backgroundColor")
	}
	b.prefer("light")
	light := background()
	b.prefer("dark")
	expect.Lacks(t, background(), light)
	b.click("Switch between light and dark")
	b.do(chromedp.Reload())
	b.await("h1")
	expect.Equal(t, "chosen background", background(), light)
}

func TestBigFleetIsLoadedWholeAndDrawnInParts(t *testing.T) {
	s := serve(t, "")
	var clusters []*auditsiftv1.Cluster
	var findings []*auditsiftv1.Finding
	for i := range 1001 {
		clusters = append(clusters, cluster(fmt.Sprint("c", i), []string{"aws", "gcp", "azure"}[i%3], fmt.Sprint("4.", 10+i%7, ".0")))
		findings = append(findings, loop("ops/everywhere", clusters[i]))
	}
	for i := range 299 {
		findings = append(findings, loop(fmt.Sprint("ops/local-", i), clusters[i]))
	}
	s.addClusters(clusters...)
	s.publish(findings...)
	b := open(t, s.url)
	b.await("main", "300 active problems in a fleet of 1,001 clusters", "100 of 300")
	b.click("Show more")
	expect.Equal(t, "rows", len(b.texts(rows)), 200)
	b.click("ops/everywhere loops")
	b.await("main", "8 of 1,001")
	b.visit("#/clusters")
	b.search("c1000")
	b.awaitAll(rows, "c1000")
}
