//go:build programs

package deploytest

import (
	"net/http"
	"testing"
)

const withExampleRules = `--set-file=rules.habits\.yaml=` + repository + "/examples/rules/cluster-habits.yaml"

func TestAllInOneJudgesWhatItsShipperReads(t *testing.T) {
	node, objects := newNode(t), render(t, "all-in-one", withExampleRules, "--set=serve.sync=always")
	serve := node.run(t, objects, "serve")
	node.nats = serve.nats
	node.run(t, objects, "shipper")

	serve.awaitFinding(t, "home", adminToken)
	serve.await(t, "/v1/status", adminToken, "secrets-listed-everywhere")
	serve.expect(t, http.StatusUnauthorized, "/v1/findings", "", "")
}

func TestAllInOneIsOpenWhenAsked(t *testing.T) {
	objects := render(t, "all-in-one", "--set=auth.allowUnauthenticated=true,auth.secret=,tls.secret=", "--set-json=auth.credentials=[]")
	expectArg(t, objects, "serve", "--allow-unauthenticated")
	newNode(t).run(t, objects, "serve").expect(t, http.StatusOK, "/v1/findings", "", "")
}

func TestScaledJudgesWhatIsPostedAndShipped(t *testing.T) {
	node, objects := newNode(t), render(t, "scaled", withExampleRules)
	node.startBroker(t)
	ingest, notify := node.run(t, objects, "ingest"), node.run(t, objects, "notify")
	node.run(t, objects, "detect")

	ingest.expect(t, http.StatusUnauthorized, "/v1/ingest/prod-us-1", "", auditEvent)
	ingest.expect(t, http.StatusOK, "/v1/ingest/prod-us-1", shipperToken, auditEvent)
	notify.expect(t, http.StatusUnauthorized, "/v1/findings", "", "")
	notify.awaitFinding(t, "prod-us-1", viewerToken)
	notify.await(t, "/v1/status", viewerToken, "secrets-listed-everywhere")

	node.secrets["auditsift-shipper"]["token"] = brokerToken
	node.run(t, render(t, "shipper-only"), "shipper")
	notify.awaitFinding(t, "prod-eu-1", viewerToken)
	notify.await(t, "/v1/clusters", viewerToken, `"platform":"aws"`)
}
