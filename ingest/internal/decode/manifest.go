package decode

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/goccy/go-yaml"
)

var (
	manifestOpening = regexp.MustCompile(`^(?:---\s*\n)?(?:apiVersion|kind): `)
	describingKind  = regexp.MustCompile(`(?m)^[ -]{0,4}kind: (?:ClusterVersion|Infrastructure)\s*$`)
)

func isManifest(head []byte) bool { return manifestOpening.Match(head) }

// describing is a ClusterVersion, an Infrastructure or a list of either.
type describing struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Spec       struct {
		ClusterID string `json:"clusterID"`
	} `json:"spec"`
	Status struct {
		Desired struct {
			Version string `json:"version"`
		} `json:"desired"`
		History []struct {
			Version string `json:"version"`
		} `json:"history"`
		InfrastructureName string `json:"infrastructureName"`
		Platform           string `json:"platform"`
		PlatformStatus     struct {
			Type string `json:"type"`
		} `json:"platformStatus"`
	} `json:"status"`
	Items []describing `json:"items"`
}

// manifest reads a must-gather's YAML for what it says of the cluster. Most says
// nothing, and is skipped as one file instead of as thousands of lines.
func (d *Decoder) manifest(in *window) {
	// The YAML parser's time grows faster than its input.
	const longest = 512 << 10
	var resource describing
	content := in.peek(longest)
	if len(content) == longest || !describingKind.Match(content) || yaml.Unmarshal(content, &resource) != nil || !d.describe(resource) {
		d.skip(Manifest, 0)
	}
}

// clusterResource reads the same from `oc get -o json`.
func clusterResource(d *Decoder, found object) bool {
	var resource describing
	return found.text("apiVersion") == openShiftConfig && parse(found.raw, &resource) && d.describe(resource)
}

const openShiftConfig = "config.openshift.io/v1"

func (d *Decoder) describe(resource describing) (described bool) {
	for _, item := range resource.Items {
		described = d.describe(item) || described
	}
	cluster, status := Cluster{Distribution: "openshift"}, resource.Status
	switch {
	case resource.APIVersion != openShiftConfig:
		return described
	case resource.Kind == "ClusterVersion":
		if cluster.ID, cluster.Version = d.intern(resource.Spec.ClusterID), d.intern(status.Desired.Version); len(status.History) > 0 {
			cluster.Version = cmp.Or(cluster.Version, d.intern(status.History[0].Version))
		}
	case resource.Kind == "Infrastructure":
		cluster.Name = d.intern(status.InfrastructureName)
		cluster.Platform = d.intern(strings.ToLower(cmp.Or(status.PlatformStatus.Type, status.Platform)))
	default:
		return described
	}
	d.out.Describe(d.origin.Source, cluster)
	return true
}
