package finding

import (
	"regexp"
	"slices"
	"strconv"
)

// VersionLabels are the keys of the cluster labels that hold versions. The
// distribution's own version comes before that of Kubernetes.
var VersionLabels = []string{"version", "kubernetes"}

// Version is the two or three numbers of a release, such as 4.13.8. A nil Version means that none is known.
type Version []int

var versionPattern = regexp.MustCompile(`(\d{1,9})\.(\d{1,9})(?:\.(\d{1,9}))?`)

// ParseVersion finds the version in text such as "v1.29.3-eks-1" or "openshift-4.14".
// It returns nil if the text has no version.
func ParseVersion(text string) (version Version) {
	for i, part := range versionPattern.FindStringSubmatch(text) {
		if number, err := strconv.Atoi(part); i > 0 && err == nil {
			version = append(version, number)
		}
	}
	return version
}

// ReleaseOf returns the value of the first of a cluster's [VersionLabels] that holds a version, or "" if none does.
func ReleaseOf(labels map[string]string) string {
	for _, key := range VersionLabels {
		if ParseVersion(labels[key]) != nil {
			return labels[key]
		}
	}
	return ""
}

// Minor returns the version without its patch number, such as "4.13", or "" for a nil Version.
func (v Version) Minor() string {
	if v == nil {
		return ""
	}
	return strconv.Itoa(v[0]) + "." + strconv.Itoa(v[1])
}

// CompareVersions orders versions with the oldest first. 4.13 comes before 4.13.0.
func CompareVersions(a, b Version) int { return slices.Compare(a, b) }
