package synth

import (
	"fmt"
	"time"
)

// A demoPlan describes one cluster of the demo.
type demoPlan struct {
	name, platform, version string
	faults                  []demoFault
	// silentFor is how much earlier this cluster's logs stop than the other clusters'.
	silentFor time.Duration
	// withoutBodies gives the cluster the audit level Metadata, which blinds the detectors of access reviews.
	withoutBodies bool
}

// demoFleet is the demo's clusters. It has enough healthy clusters on AWS, and enough on 4.13,
// for the scope of reviewedHealthCheck to name both labels. The scope of absentConfigMap is AWS alone.
var demoFleet = []demoPlan{
	// The first five clusters have every OpenShift fault between them, and no other fault.
	{name: "prod-eu-1", platform: "aws", version: "4.13.8", faults: []demoFault{absentConfigMap, reviewedHealthCheck(20), degradedNetwork}},
	{name: "prod-us-2", platform: "aws", version: "4.13.11", faults: []demoFault{absentConfigMap, reviewedHealthCheck(35)}},
	{name: "hosted-7", platform: "aws", version: "4.14.2", faults: []demoFault{absentConfigMap, blindCreates}},
	{name: "install-ci", platform: "aws", version: "4.13.11", faults: []demoFault{earlyReplacement, degradedInstall}},
	{name: "staging", platform: "gcp", version: "4.15.3"},

	{name: "prod-eu-2", platform: "aws", version: "4.13.8", faults: []demoFault{absentConfigMap, reviewedHealthCheck(50)}},
	{name: "prod-us-1", platform: "aws", version: "4.13.11", faults: []demoFault{absentConfigMap, reviewedHealthCheck(60), replicaFight(70)}},
	{name: "prod-ap-1", platform: "aws", version: "4.13.14", faults: []demoFault{absentConfigMap, reviewedHealthCheck(75), missingRole(45)}},
	{name: "prod-sa-1", platform: "aws", version: "4.13.14", faults: []demoFault{absentConfigMap, reviewedHealthCheck(85)}},
	{name: "payments-1", platform: "aws", version: "4.13.8", faults: []demoFault{absentConfigMap, reviewedHealthCheck(95)}},
	{name: "payments-2", platform: "aws", version: "4.14.2", faults: []demoFault{absentConfigMap, expiredWebhook(98)}},
	{name: "hosted-8", platform: "aws", version: "4.14.6", faults: []demoFault{absentConfigMap}},
	{name: "canary-1", platform: "aws", version: "4.15.3", faults: []demoFault{absentConfigMap, missingRole(30)}},
	{name: "archive", platform: "aws", version: "4.12.30", faults: []demoFault{absentConfigMap, oldFlowSchemas}},

	{name: "analytics-1", platform: "gcp", version: "4.13.8", faults: []demoFault{pollingExporter}},
	{name: "analytics-2", platform: "gcp", version: "4.13.11"},
	{name: "search-1", platform: "gcp", version: "4.14.6", faults: []demoFault{replicaFight(82)}},
	{name: "canary-2", platform: "gcp", version: "4.15.3", faults: []demoFault{missingRole(38)}},
	{name: "retail-eu", platform: "azure", version: "4.13.11", faults: []demoFault{expiredWebhook(104)}},
	{name: "retail-us", platform: "azure", version: "4.13.14"},
	{name: "retail-ap", platform: "azure", version: "4.14.2", withoutBodies: true},
	{name: "factory-1", platform: "baremetal", version: "4.13.8"},
	{name: "factory-2", platform: "baremetal", version: "4.12.30", faults: []demoFault{oldFlowSchemas}},
	{name: "edge-1", platform: "baremetal", version: "4.14.6", silentFor: time.Hour},
}

// addManifests adds the manifests from which scan learns a cluster's name and labels, as it does in a must-gather.
func addManifests(r *demoLogs) {
	const manifest = "apiVersion: config.openshift.io/v1\nkind: %s\nstatus: {%s}"
	r.file("infrastructure.yaml").Line(0, fmt.Sprintf(manifest, "Infrastructure", "infrastructureName: "+r.name+", platform: "+r.platform))
	r.file("version.yaml").Line(0, fmt.Sprintf(manifest, "ClusterVersion", "desired: {version: "+r.version+"}"))
}
