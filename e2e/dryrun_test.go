package main

import (
	"encoding/pem"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

func TestApplyDryStoresNothingAndNamesWhatIsRefused(t *testing.T) {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if query := r.URL.Query(); query.Get("dryRun") != "All" || query.Get("fieldValidation") != "Strict" {
			t.Errorf("%s is no strict dry run", r.URL)
		}
		w.Header().Set("Content-Type", "application/json")
		body, err := io.ReadAll(r.Body)
		if err != nil || r.URL.Path != "/apis/policy/v1/namespaces/audit/poddisruptionbudgets/good" {
			w.WriteHeader(http.StatusUnprocessableEntity)
		}
		_, _ = w.Write(body) // The client reports a failed write.
	}))
	defer server.Close()
	c, err := newCluster(server.URL, credentials{servingChain: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})})
	if err != nil {
		t.Fatal(err)
	}
	var objects []*unstructured.Unstructured
	for _, name := range []string{"good", "bad"} {
		object := new(unstructured.Unstructured)
		object.SetAPIVersion("policy/v1")
		object.SetKind("PodDisruptionBudget")
		object.SetNamespace("audit")
		object.SetName(name)
		objects = append(objects, object)
	}
	if err := c.applyDry(t.Context(), objects[:1]); err != nil {
		t.Error(err)
	}
	if err := c.applyDry(t.Context(), objects); err == nil || !strings.Contains(err.Error(), "PodDisruptionBudget bad") {
		t.Errorf("got %v, want the refusal of bad", err)
	}
}
