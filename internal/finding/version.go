package finding

import (
	"regexp"
	"slices"
	"strconv"
)

// VersionLabels are the keys whose values are versions, the product's own first.
var VersionLabels = []string{"version", "kubernetes"}

// Version is the numbers of a release, such as 4.13.8. Nil is no version.
type Version []int

var numbers = regexp.MustCompile(`(\d{1,9})\.(\d{1,9})(?:\.(\d{1,9}))?`)

// ParseVersion finds the version in text such as "v1.29.3-eks-1" or "openshift-4.14".
func ParseVersion(text string) (version Version) {
	for i, part := range numbers.FindStringSubmatch(text) {
		if number, err := strconv.Atoi(part); i > 0 && err == nil {
			version = append(version, number)
		}
	}
	return version
}

// ReleaseOf returns the value of the first version label that a cluster has.
func ReleaseOf(labels map[string]string) string {
	for _, key := range VersionLabels {
		if ParseVersion(labels[key]) != nil {
			return labels[key]
		}
	}
	return ""
}

// Minor is the release that a version is a patch of, such as "4.13".
func (v Version) Minor() string {
	if v == nil {
		return ""
	}
	return strconv.Itoa(v[0]) + "." + strconv.Itoa(v[1])
}

// CompareVersions orders versions. One without a patch comes before its patches.
func CompareVersions(a, b Version) int { return slices.Compare(a, b) }
