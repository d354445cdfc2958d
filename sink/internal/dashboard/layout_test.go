//go:build programs

package dashboard_test

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/auditsift/auditsift/internal/config"
	"github.com/auditsift/auditsift/internal/synth"
	"github.com/auditsift/auditsift/internal/testkit/expect"
	"github.com/auditsift/auditsift/internal/testkit/fake"
)

var screenshots = flag.String("screenshots", "", "keep a picture of every page in this folder")

// tour wants the page on show to need no sideways scrolling, and takes its pictures.
func (b *browser) tour(name string) {
	b.t.Helper()
	b.expectToFit(800)
	for size, width := range map[string]int64{"desktop": desktopWidth, "phone": phoneWidth} {
		b.expectToFit(width)
		if *screenshots == "" {
			continue
		}
		for _, scheme := range []string{"light", "dark"} {
			b.prefer(scheme)
			picture, err := chromedp.Run(b.ctx, chromedp.FullScreenshot(100))
			expect.OK(b.t, err)
			expect.OK(b.t, os.MkdirAll(*screenshots, 0o750))
			expect.OK(b.t, os.WriteFile(filepath.Join(*screenshots, fmt.Sprintf("%s-%s-%s.png", name, size, scheme)), picture, 0o600))
		}
	}
	b.resize(desktopWidth, windowHeight)
}

func (b *browser) tourAll(prefix string, pages ...string) {
	b.t.Helper()
	for _, page := range pages {
		b.visit("#/" + page)
		b.tour(prefix + page)
	}
}

func demoLogs(t *testing.T) string {
	t.Helper()
	folder := t.TempDir()
	_, err := synth.WriteDemo(folder, time.Now())
	expect.OK(t, err)
	return folder
}

const demoProblem = "aws-ebs-csi-driver-operator keeps asking for a ConfigMap that does not exist"

func TestEveryPageFitsWithTheDemoFleet(t *testing.T) {
	s := serve(t, withSinks(fake.NewJira(t, config.JiraCloud, 0), fake.NewSlack(t), ""))
	run(t, "ship", "--fleet", demoLogs(t), "--nats", s.nats)
	b := open(t, s.url)
	b.await("main", "24 clusters", demoProblem)
	expect.Eventually(t, "all is filed", func() bool { return !strings.Contains(b.text("[aria-label=Sinks]"), "pending") })
	b.tourAll("", "problems", "clusters", "sinks")
	b.visit("#/problems")
	b.click(demoProblem)
	b.await("main", "Rate over time")
	b.tour("problem")
	b.click("Jira ticket")
	b.await(".ticket")
	b.tour("ticket")
	b.click("Slack message")
	b.await(".message")
	b.tour("message")
	b.click("Mute")
	b.press("Fixed in 4.14; the fleet upgrades next week")
	b.tour("mute-form")
	b.click("Mute")
	b.await(".notice", "Muted until")
	b.tourAll("", "mutes")
	b.visit("#/clusters/prod-eu-1")
	b.tour("cluster")
}

func TestEveryPageFitsWithNoData(t *testing.T) {
	s := serve(t, "")
	b := open(t, s.url)
	b.tourAll("empty-", "problems", "clusters", "mutes", "sinks")
	s.addClusters(cluster("east", "aws", "4.13.2"))
	b.visit("#/problems")
	b.await(".empty", "No problems found")
	b.tour("all-clear")
}

func TestEveryPageOfAScanFits(t *testing.T) {
	b := open(t, "file://"+save(t, "report.html", run(t, "scan", "--fleet", demoLogs(t), "-o", "html")))
	b.tourAll("scan-", "clusters", "problems")
	b.click(demoProblem)
	b.await("main", "Rate over time")
	b.tour("scan-problem")
}
