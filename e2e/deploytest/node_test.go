//go:build programs

package deploytest

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/cert"
)

const (
	adminToken   = "the-admin-token-of-this-test"
	viewerToken  = "the-viewer-token-of-this-test"
	shipperToken = "the-shipper-token-of-this-test"
	brokerToken  = "the-broker-token-of-this-test"
)

type files = map[string]string

// node stands in for a kubelet: it runs a pod's command as a plain process, with
// the pod's volumes laid out under a temporary root.
type node struct {
	// secrets are those that the examples name.
	secrets map[string]files
	client  *http.Client
	// jira replaces the site that the examples name. It is always unavailable.
	jira string
	// nats is the address that replaces those of --nats.
	nats string
}

func newNode(t *testing.T) *node {
	t.Helper()
	chain, key, err := cert.GenerateSelfSignedCertKey("127.0.0.1", nil, nil)
	must(t, err)
	authorities := x509.NewCertPool()
	authorities.AppendCertsFromPEM(chain)
	jira := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) }))
	t.Cleanup(jira.Close)
	return &node{
		jira:   jira.URL,
		client: &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: authorities}}},
		secrets: map[string]files{
			"auditsift-tls":     {"tls.crt": string(chain), "tls.key": string(key)},
			"auditsift-tokens":  {"admin": adminToken, "viewer": viewerToken, "home": shipperToken, "production": shipperToken},
			"auditsift-sinks":   {"jira": "the-jira-token"},
			"auditsift-nats":    {"token": brokerToken, "ca.crt": string(chain)},
			"auditsift-shipper": {"token": shipperToken, "ca.crt": string(chain)},
		},
	}
}

// startBroker starts a NATS server that wants TLS and brokerToken.
func (n *node) startBroker(t *testing.T) {
	t.Helper()
	folder, pair := t.TempDir(), n.secrets["auditsift-tls"]
	n.nats = start(t, "nats-server", []string{
		"--addr=127.0.0.1", "--port=-1", "--jetstream", "--store_dir=" + folder, "--auth=" + brokerToken, "--tls",
		"--tlscert=" + write(t, folder+"/tls.crt", pair["tls.crt"]), "--tlskey=" + write(t, folder+"/tls.key", pair["tls.key"]),
	}, nil, regexp.MustCompile(`(?s)client connections on (\S+).*Server is ready`))[0]
}

var natsHosts = regexp.MustCompile(`^(--nats=\w+://).*`)

// run returns once the pod passes its own probes.
func (n *node) run(t *testing.T, objects release, component string) service {
	t.Helper()
	pod, found := objects.pods()[component]
	if !found {
		t.Fatalf("the release has no %s", component)
	}
	root, container := t.TempDir(), pod.Spec.Containers[0]
	for _, mount := range container.VolumeMounts {
		n.mount(t, objects, volume(t, pod, mount.Name), root, mount)
	}
	var args []string
	for _, arg := range container.Args {
		args = append(args, natsHosts.ReplaceAllString(moved(root, arg), "${1}"+n.nats))
	}
	running := startAuditsift(t, args, []string{"TMPDIR=" + root + "/tmp"})
	_, address, _ := strings.Cut(running.url, "://")
	running.client = n.client
	for _, probe := range []*corev1.Probe{container.StartupProbe, container.LivenessProbe, container.ReadinessProbe} {
		if listen := fmt.Sprintf("--listen=:%d", portNamed(t, container, probe.HTTPGet.Port.StrVal)); !slices.Contains(container.Args, listen) {
			t.Fatalf("the probe of %s needs %s", component, listen)
		}
		running.url = strings.ToLower(string(probe.HTTPGet.Scheme)) + "://" + address
		running.expect(t, http.StatusOK, probe.HTTPGet.Path, "", "")
	}
	return running
}

func (n *node) mount(t *testing.T, objects release, source corev1.VolumeSource, root string, mount corev1.VolumeMount) {
	t.Helper()
	folder := root + mount.MountPath
	must(t, os.MkdirAll(folder, 0o700))
	switch {
	case source.Secret != nil:
		project(t, folder, n.secrets[source.Secret.SecretName])
	case source.ConfigMap != nil:
		content := files{}
		for _, configMap := range all[*corev1.ConfigMap](objects) {
			if configMap.Name == source.ConfigMap.Name {
				for name, text := range configMap.Data {
					content[name] = strings.ReplaceAll(moved(root, text), "https://jira.example.com", n.jira)
				}
			}
		}
		project(t, folder, content)
	case source.HostPath != nil && mount.ReadOnly:
		write(t, folder+"/audit.log", auditEvent)
	}
}

// project lays files out as a kubelet does: each is a link into a hidden folder.
func project(t *testing.T, folder string, content files) {
	t.Helper()
	if len(content) == 0 {
		t.Fatalf("there is nothing to mount at %s", folder)
	}
	must(t, os.Symlink("..1", filepath.Join(folder, "..data")))
	for name, text := range content {
		write(t, filepath.Join(folder, "..1", name), text)
		must(t, os.Symlink(filepath.Join("..data", name), filepath.Join(folder, name)))
	}
}

func volume(t *testing.T, pod corev1.PodTemplateSpec, name string) corev1.VolumeSource {
	t.Helper()
	at := slices.IndexFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == name })
	if at < 0 {
		t.Fatalf("the pod has no volume %s", name)
	}
	return pod.Spec.Volumes[at].VolumeSource
}

func portNamed(t *testing.T, container corev1.Container, name string) int32 {
	t.Helper()
	at := slices.IndexFunc(container.Ports, func(port corev1.ContainerPort) bool { return port.Name == name })
	if at < 0 {
		t.Fatalf("the container has no port %s", name)
	}
	return container.Ports[at].ContainerPort
}
