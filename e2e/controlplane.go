package main

import (
	"context"
	_ "embed"
	"fmt"
	"log"
	"maps"
	"net"
	"os"
	"slices"
	"time"
)

const (
	loopback = "127.0.0.1"
	auditLog = "audit"

	apiServerMemory = "1GiB"
	programMemory   = "512MiB"
)

//go:embed thresholds.yaml
var thresholds []byte

const metadataPolicy = `apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules: [{level: Metadata}]
`

const webhookConfig = `apiVersion: v1
kind: Config
clusters: [{name: auditsift, cluster: {server: %q}}]
contexts: [{name: auditsift, context: {cluster: auditsift}}]
current-context: auditsift
`

// controlPlane is the four Kubernetes programs, and the auditsift that they report to.
type controlPlane struct {
	programs    *supervisor
	credentials credentials

	auditsiftPort, etcdPort, etcdPeerPort, apiServerPort int
}

// newControlPlane picks the ports and writes the files that the programs read.
func newControlPlane(programs *supervisor, opts options) (*controlPlane, error) {
	p := &controlPlane{programs: programs}
	var err error
	policy := []byte(metadataPolicy)
	if opts.level == levelBodies {
		policy, err = os.ReadFile(opts.bodiesPolicy)
		if err != nil {
			return nil, fmt.Errorf("--policy: %w", err)
		}
	}
	p.credentials, err = newCredentials()
	if err != nil {
		return nil, err
	}
	if err := pickFreePorts(&p.auditsiftPort, &p.etcdPort, &p.etcdPeerPort, &p.apiServerPort); err != nil {
		return nil, err
	}
	for name, content := range map[string][]byte{
		"thresholds.yaml":               thresholds,
		"audit-policy.yaml":             policy,
		"audit-webhook.yaml":            fmt.Appendf(nil, webhookConfig, p.auditsiftURL()+"/v1/ingest/e2e"),
		"serving.crt":                   p.credentials.servingChain,
		"serving.key":                   p.credentials.servingKey,
		"service-account.key":           p.credentials.serviceAccountKey,
		"tokens.csv":                    p.credentials.tokenFile,
		"controller-manager.kubeconfig": p.credentials.kubeconfig(p.apiServerURL(), controllerManagerUser),
		"scheduler.kubeconfig":          p.credentials.kubeconfig(p.apiServerURL(), schedulerUser),
	} {
		if err := os.WriteFile(programs.folder.path(name), content, 0o600); err != nil {
			return nil, err
		}
	}
	return p, nil
}

// pickFreePorts holds each port until all are picked, so that they differ.
func pickFreePorts(ports ...*int) error {
	for _, port := range ports {
		listener, err := net.Listen("tcp", loopbackAddress(0))
		if err != nil {
			return err
		}
		defer listener.Close()
		*port = listener.Addr().(*net.TCPAddr).Port
	}
	return nil
}

func loopbackAddress(port int) string { return fmt.Sprintf("%s:%d", loopback, port) }

func (p *controlPlane) auditsiftURL() string { return "http://" + loopbackAddress(p.auditsiftPort) }
func (p *controlPlane) etcdURL() string      { return "http://" + loopbackAddress(p.etcdPort) }
func (p *controlPlane) apiServerURL() string { return "https://" + loopbackAddress(p.apiServerPort) }

// privateStrings must not appear in a recording.
func (p *controlPlane) privateStrings() []string {
	return slices.AppendSeq([]string{string(p.programs.folder)}, maps.Values(p.credentials.tokens))
}

// start returns once the API server is ready. The controllers are then still starting.
func (p *controlPlane) start(ctx context.Context) (*cluster, error) {
	c, err := newCluster(p.apiServerURL(), p.credentials)
	if err != nil {
		return nil, err
	}
	if err := p.startAuditsift(ctx); err != nil {
		return nil, err
	}
	if err := p.startEtcd(ctx); err != nil {
		return nil, err
	}
	if err := p.startAPIServer(ctx, c.admin); err != nil {
		return nil, err
	}
	return c, p.startControllers(ctx)
}

// The programs run in the workspace, so the file names below are relative to it.

func (p *controlPlane) startAuditsift(ctx context.Context) error {
	err := p.programs.start(ctx, auditsift, programMemory, "serve",
		"--config=thresholds.yaml",
		"--data-dir=auditsift-data",
		"--listen="+loopbackAddress(p.auditsiftPort),
		"--nats-listen="+loopbackAddress(0))
	if err != nil {
		return err
	}
	return p.awaitReady(ctx, auditsift, func() ([]byte, error) { return httpGet(ctx, p.auditsiftURL()+"/readyz") })
}

func (p *controlPlane) startEtcd(ctx context.Context) error {
	peerURL := "http://" + loopbackAddress(p.etcdPeerPort)
	err := p.programs.start(ctx, etcd, programMemory,
		"--name=e2e",
		"--data-dir=etcd-data",
		"--unsafe-no-fsync",
		"--listen-client-urls="+p.etcdURL(),
		"--advertise-client-urls="+p.etcdURL(),
		"--listen-peer-urls="+peerURL,
		"--initial-advertise-peer-urls="+peerURL,
		"--initial-cluster=e2e="+peerURL)
	if err != nil {
		return err
	}
	return p.awaitReady(ctx, etcd, func() ([]byte, error) { return httpGet(ctx, p.etcdURL()+"/health") })
}

func (p *controlPlane) startAPIServer(ctx context.Context, admin *client) error {
	err := p.programs.start(ctx, apiServer, apiServerMemory,
		"--etcd-servers="+p.etcdURL(),
		"--advertise-address="+loopback,
		"--bind-address="+loopback,
		fmt.Sprintf("--secure-port=%d", p.apiServerPort),
		// The kubernetes Service may not have a loopback endpoint.
		"--endpoint-reconciler-type=none",
		"--service-cluster-ip-range=10.0.0.0/24",
		// Services are then reached by their endpoints, never by dialling a cluster IP.
		"--enable-aggregator-routing",
		"--cert-dir=certificates",
		"--tls-cert-file=serving.crt",
		"--tls-private-key-file=serving.key",
		"--token-auth-file=tokens.csv",
		"--authorization-mode=RBAC",
		"--service-account-issuer=https://kubernetes.default.svc",
		"--service-account-key-file=service-account.key",
		"--service-account-signing-key-file=service-account.key",
		"--runtime-config="+deprecatedGroupVersion+"=true",
		"--audit-policy-file=audit-policy.yaml",
		"--audit-log-path="+p.programs.folder.log(auditLog),
		"--audit-webhook-config-file=audit-webhook.yaml",
		"--audit-webhook-batch-max-wait=1s",
		"--audit-webhook-initial-backoff=1s")
	if err != nil {
		return err
	}
	return p.awaitReady(ctx, apiServer, func() ([]byte, error) {
		return admin.Discovery().RESTClient().Get().AbsPath("/readyz").DoRaw(ctx)
	})
}

func (p *controlPlane) startControllers(ctx context.Context) error {
	err := p.programs.start(ctx, controllerManager, programMemory,
		"--kubeconfig=controller-manager.kubeconfig",
		"--secure-port=0",
		"--leader-elect",
		"--use-service-account-credentials",
		"--service-account-private-key-file=service-account.key",
		// It creates this folder, by default under /usr.
		"--flex-volume-plugin-dir="+p.programs.folder.path("volume-plugins"))
	if err != nil {
		return err
	}
	return p.programs.start(ctx, scheduler, programMemory, "--kubeconfig=scheduler.kubeconfig", "--secure-port=0", "--leader-elect")
}

func (p *controlPlane) awaitReady(ctx context.Context, name string, probe func() ([]byte, error)) error {
	for {
		_, err := probe()
		if err == nil {
			log.Printf("%s is ready", name)
			return nil
		}
		if !pause(ctx, 250*time.Millisecond) {
			return fmt.Errorf("%s never became ready: %w\n%s", name, err, p.programs.folder.logTail(name))
		}
	}
}
