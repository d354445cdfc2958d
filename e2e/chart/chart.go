// Package chart renders the Helm chart, with the helm that is on PATH.
package chart

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"path/filepath"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"
)

// Modes each have a file of example values.
var Modes = []string{"all-in-one", "scaled", "shipper-only"}

// Folder is the path of deploy/helm.
type Folder string

// Chart is the path of the chart itself.
func (f Folder) Chart() string { return filepath.Join(string(f), "auditsift") }

// Example is the path of a mode's example values.
func (f Folder) Example(mode string) string {
	return filepath.Join(string(f), "examples", mode+".yaml")
}

// Render returns the objects of a release. The flags are those of helm template.
func (f Folder) Render(ctx context.Context, release, namespace string, flags ...string) ([]*unstructured.Unstructured, error) {
	var complaint bytes.Buffer
	helm := exec.CommandContext(ctx, "helm", append([]string{"template", release, f.Chart(), "--namespace", namespace}, flags...)...)
	helm.Stderr = &complaint
	manifests, err := helm.Output()
	if err != nil {
		return nil, fmt.Errorf("helm template: %w\n%s", err, &complaint)
	}
	var objects []*unstructured.Unstructured
	for documents := yaml.NewYAMLToJSONDecoder(bytes.NewReader(manifests)); ; {
		object := new(unstructured.Unstructured)
		if err := documents.Decode(object); errors.Is(err, io.EOF) {
			return objects, nil
		} else if err != nil {
			return nil, fmt.Errorf("reading what helm rendered: %w", err)
		}
		objects = append(objects, object)
	}
}
