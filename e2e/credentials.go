package main

import (
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"strings"

	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
)

const (
	adminUser             = "e2e-admin"
	controllerManagerUser = "system:kube-controller-manager"
	schedulerUser         = "system:kube-scheduler"
	nodesGroup            = "system:nodes"
)

func nodeUser(node string) string { return "system:node:" + node }

// credentials are made afresh for each run.
type credentials struct {
	// servingChain ends in its own authority, so clients use it as their CA too.
	servingChain, servingKey []byte
	serviceAccountKey        []byte
	// tokens are by user name, and tokenFile lists them for the API server.
	tokens    map[string]string
	tokenFile []byte
}

func newCredentials() (credentials, error) {
	c := credentials{tokens: map[string]string{}}
	var err error
	c.servingChain, c.servingKey, err = cert.GenerateSelfSignedCertKey(loopback, nil, nil)
	if err != nil {
		return c, fmt.Errorf("making the serving certificate: %w", err)
	}
	c.serviceAccountKey, err = keyutil.MakeEllipticPrivateKeyPEM()
	if err != nil {
		return c, fmt.Errorf("making the service account key: %w", err)
	}
	c.addUser(adminUser, "system:masters")
	c.addUser(controllerManagerUser)
	c.addUser(schedulerUser)
	for _, node := range nodeNames {
		c.addUser(nodeUser(node), nodesGroup)
	}
	return c, nil
}

func (c *credentials) addUser(name string, groups ...string) {
	c.tokens[name] = rand.Text()
	uid := name
	columns := append([]string{c.tokens[name], name, uid}, groups...)
	c.tokenFile = fmt.Appendln(c.tokenFile, strings.Join(columns, ","))
}

func (c *credentials) kubeconfig(server, user string) []byte {
	return fmt.Appendf(nil, `apiVersion: v1
kind: Config
clusters: [{name: e2e, cluster: {server: %q, certificate-authority-data: %q}}]
users: [{name: e2e, user: {token: %q}}]
contexts: [{name: e2e, context: {cluster: e2e, user: e2e}}]
current-context: e2e
`, server, base64.StdEncoding.EncodeToString(c.servingChain), c.tokens[user])
}
