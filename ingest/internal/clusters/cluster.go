package clusters

import (
	"cmp"
	"maps"

	"github.com/auditsift/auditsift/ingest/internal/decode"
	"github.com/auditsift/auditsift/internal/wire"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// Cluster is one cluster of an input.
type Cluster struct {
	// Name is empty if neither the user nor the input names the cluster.
	Name string
	// Labels are the labels that the user and the manifests give.
	Labels map[string]string
	// Inferred are the labels that were worked out from the events and their envelopes.
	Inferred map[string]string
	// Input is the sum of the counts of the cluster's origins.
	Input *auditsiftv1.Input
	// Forms are the forms in which the cluster's logs were written.
	Forms decode.Forms

	workloads workloads
	// These three are what each kind of evidence says about the cluster.
	fromManifests, fromEnvelopes, fromUsernames decode.Cluster
	server                                      serverAgent
	// paths are the folders and files that say that they belong to the cluster, and distribution is
	// the first distribution that any of them names. Assign uses both to place the remaining files.
	paths        []string
	distribution string
}

// lineHidingForms are the forms that keep grep from seeing one log line at a time.
var lineHidingForms = decode.FormsOf(auditsiftv1.Form_FORM_INDENTED) |
	decode.FormsOf(auditsiftv1.Form_FORM_WRAPPED) |
	decode.FormsOf(auditsiftv1.Form_FORM_BASE64)

// addOrigin adds an origin's counts and facts to the cluster. forms are those of the origin's source.
func (c *Cluster) addOrigin(origin *Origin, forms decode.Forms) {
	wire.AddInput(c.Input, &origin.Input)
	if origin.server.micros > c.server.micros {
		c.server = origin.server
	}
	c.workloads.pods.addAll(origin.pods)
	c.fromUsernames.Distribution = cmp.Or(c.fromUsernames.Distribution, origin.distribution)
	if origin.Input.Events == 0 {
		// A pod log's other forms would only lengthen the reproduce commands that read the audit log beside it.
		forms &= lineHidingForms
	}
	c.Forms |= forms
}

// declared returns what the input states about the cluster. Manifests take precedence over envelopes.
func (c *Cluster) declared() decode.Cluster { return overlay(c.fromEnvelopes, c.fromManifests) }

// setLabels sets Labels and Inferred. The user's labels replace those from the manifests.
func (c *Cluster) setLabels(fromUser map[string]string) {
	fromEvents := overlay(c.fromUsernames, c.server.describe())
	c.Inferred = labelsOf(overlay(fromEvents, c.fromEnvelopes), fromEvents.Version)
	c.Labels = labelsOf(c.fromManifests, "")
	maps.Copy(c.Labels, fromUser)
}

// labelsOf turns a description into labels, and leaves out those that are empty or not valid.
func labelsOf(description decode.Cluster, kubernetesVersion string) map[string]string {
	labels := map[string]string{
		"platform":     description.Platform,
		"distribution": description.Distribution,
		"region":       description.Region,
		"version":      description.Version,
		"kubernetes":   kubernetesVersion,
	}
	maps.DeleteFunc(labels, func(key, value string) bool { return value == "" || !wire.ValidLabel(key, value) })
	return labels
}
