package synth

import (
	"fmt"
	"time"
)

type plan struct {
	name, platform, version string
	faults                  []fault
	// silentFor is how long before the others its logs stop.
	silentFor time.Duration
	// withoutBodies is an audit policy of Metadata, which blinds the detectors of reviews.
	withoutBodies bool
}

// fleet has enough healthy clusters on AWS, and enough in 4.13, to show that the
// reviewed health check takes both. The absent ConfigMap takes only AWS.
var fleet = []plan{
	// These five have every OpenShift fault between them, and no other.
	{name: "prod-eu-1", platform: "aws", version: "4.13.8", faults: []fault{absentConfigMap, reviewedHealthCheck(20), degradedNetwork}},
	{name: "prod-us-2", platform: "aws", version: "4.13.11", faults: []fault{absentConfigMap, reviewedHealthCheck(35)}},
	{name: "hosted-7", platform: "aws", version: "4.14.2", faults: []fault{absentConfigMap, blindCreates}},
	{name: "install-ci", platform: "aws", version: "4.13.11", faults: []fault{earlyReplacement, degradedInstall}},
	{name: "staging", platform: "gcp", version: "4.15.3"},

	{name: "prod-eu-2", platform: "aws", version: "4.13.8", faults: []fault{absentConfigMap, reviewedHealthCheck(50)}},
	{name: "prod-us-1", platform: "aws", version: "4.13.11", faults: []fault{absentConfigMap, reviewedHealthCheck(60), replicaFight(70)}},
	{name: "prod-ap-1", platform: "aws", version: "4.13.14", faults: []fault{absentConfigMap, reviewedHealthCheck(75), missingRole(45)}},
	{name: "prod-sa-1", platform: "aws", version: "4.13.14", faults: []fault{absentConfigMap, reviewedHealthCheck(85)}},
	{name: "payments-1", platform: "aws", version: "4.13.8", faults: []fault{absentConfigMap, reviewedHealthCheck(95)}},
	{name: "payments-2", platform: "aws", version: "4.14.2", faults: []fault{absentConfigMap, expiredWebhook(98)}},
	{name: "hosted-8", platform: "aws", version: "4.14.6", faults: []fault{absentConfigMap}},
	{name: "canary-1", platform: "aws", version: "4.15.3", faults: []fault{absentConfigMap, missingRole(30)}},
	{name: "archive", platform: "aws", version: "4.12.30", faults: []fault{absentConfigMap, oldFlowSchemas}},

	{name: "analytics-1", platform: "gcp", version: "4.13.8", faults: []fault{pollingExporter}},
	{name: "analytics-2", platform: "gcp", version: "4.13.11"},
	{name: "search-1", platform: "gcp", version: "4.14.6", faults: []fault{replicaFight(82)}},
	{name: "canary-2", platform: "gcp", version: "4.15.3", faults: []fault{missingRole(38)}},
	{name: "retail-eu", platform: "azure", version: "4.13.11", faults: []fault{expiredWebhook(104)}},
	{name: "retail-us", platform: "azure", version: "4.13.14"},
	{name: "retail-ap", platform: "azure", version: "4.14.2", withoutBodies: true},
	{name: "factory-1", platform: "baremetal", version: "4.13.8"},
	{name: "factory-2", platform: "baremetal", version: "4.12.30", faults: []fault{oldFlowSchemas}},
	{name: "edge-1", platform: "baremetal", version: "4.14.6", silentFor: time.Hour},
}

// manifests give scan the cluster's name and labels, as a must-gather's do.
func manifests(r *recording) {
	const manifest = "apiVersion: config.openshift.io/v1\nkind: %s\nstatus: {%s}"
	r.file("infrastructure.yaml").Line(0, fmt.Sprintf(manifest, "Infrastructure", "infrastructureName: "+r.name+", platform: "+r.platform))
	r.file("version.yaml").Line(0, fmt.Sprintf(manifest, "ClusterVersion", "desired: {version: "+r.version+"}"))
}
