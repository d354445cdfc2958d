//go:build programs

package dashboard_test

import (
	"path"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp/kb"

	"github.com/auditsift/auditsift/internal/config"
	"github.com/auditsift/auditsift/internal/synth"
	"github.com/auditsift/auditsift/internal/testkit/expect"
	"github.com/auditsift/auditsift/internal/testkit/fake"
	"github.com/auditsift/auditsift/internal/wire"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// expectInert also wants the page to fit a phone.
func (b *browser) expectInert(parts ...string) {
	b.t.Helper()
	b.await("main", parts...)
	expect.Equal(b.t, "foreign elements in "+b.fragment(), b.texts(`#app :is(script, img, a[href]:not([href^="#"], [href^="http"]))`), nil)
	b.expectToFit(phoneWidth)
}

func TestHostileNamesStayText(t *testing.T) {
	s := serve(t, "")
	const name = `"><b>$(x)?#%`
	c := cluster(name, hostile, strings.Repeat("9", 200))
	c.BlindSpots = []*auditsiftv1.BlindSpot{{Detector: "storm", Reason: hostile, Advice: hostile}}
	f := loop(hostile, c)
	f.Actual, f.Fix, f.Reproduce, f.Targets[0].Name, f.Evidence[0].Text = hostile, hostile, hostile, hostile, "gpj.\u202eexe"+strings.Repeat("x", 300)
	s.addClusters(c, cluster("plain", "__proto__", "constructor"))
	s.publish(f)

	b := open(t, s.url)
	b.expectInert(hostile + " loops")
	b.click(hostile + " loops")
	b.expectInert("What happens "+hostile, "Fix "+hostile, "pods shop/"+hostile, `gpj.\u202eexe`)
	b.click("Jira ticket")
	b.expectInert("Not filed " + hostile)
	b.click("Slack message")
	b.expectInert("Fix: " + hostile)
	b.click("Mute")
	b.press(hostile + kb.Enter)
	b.await(".notice", hostile)
	b.click("Mutes")
	b.expectInert(hostile + " loops " + hostile)
	b.click("Clusters")
	b.expectInert("platform=" + hostile)
	b.click(name)
	b.expectInert("Blind spots storm " + hostile)
	b.awaitAll("h1", name)
}

func TestOnlyWebAddressesBecomeLinks(t *testing.T) {
	s := smallFleet(t, withSinks(fake.NewJira(t, config.JiraCloud, 0), fake.NewSlack(t), "hold: true"))
	b := open(t, s.url)
	b.click("ops/driver loops")
	delivery := &auditsiftv1.Delivery{Sink: "bugs", State: auditsiftv1.DeliveryDelivered, Key: "OPS-1", Url: "javascript:alert(1)"}
	_, err := s.bus.Deliveries.Put(t.Context(), path.Base(b.fragment())+".bugs", wire.MarshalJSON(delivery))
	expect.OK(t, err)
	b.expectInert("OPS-1")
}

func TestScanAsOneFile(t *testing.T) {
	call := synth.Call{User: "ops/driver", Verb: "get", Resource: "configmaps", Namespace: "ops", Name: hostile, Code: 404}
	log := save(t, "audit.log", []byte(new(synth.Log).Repeat(0, 5*time.Second, 200, call).String()+"no event\n"))
	b := open(t, "file://"+save(t, "report.html", run(t, "scan", log, "-o", "html")))
	b.awaitAll(".top nav a", "Problems 1", "Clusters 1")
	b.expectInert("1 problem in 200 audit events", "Left out")
	b.press("j" + kb.Enter)
	b.expectInert("configmaps ops/"+hostile, "Rate over time", "this prints 200 lines")
	b.awaitAll(".actions button")
	b.click("Clusters")
	b.await("main", "1 cluster, most urgent first")
	b.click("local")
	b.expectInert("Blind spots", "watch-leak")
}
