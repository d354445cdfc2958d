package client

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net/http"
	"os"

	"github.com/auditsift/auditsift/internal/text"
)

func (s *Client) authorize(request *http.Request) error {
	if s.TokenFile == "" {
		return nil
	}
	token, err := text.ReadFirstLine(s.TokenFile)
	if err != nil {
		return fmt.Errorf("cannot use --token-file: %w", err)
	}
	request.Header.Set("Authorization", "Bearer "+token)
	return nil
}

func (s *Client) httpClient() (*http.Client, error) {
	if s.CA == "" {
		return http.DefaultClient, nil
	}
	authorities, err := os.ReadFile(s.CA)
	if err != nil {
		return nil, fmt.Errorf("cannot use --ca: %w", err)
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(authorities) {
		return nil, fmt.Errorf("cannot use --ca: %s has no PEM certificate", s.CA)
	}
	// The transport serves one call, so it must leave no connection behind.
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: &tls.Config{RootCAs: roots}, DisableKeepAlives: true}
	return &http.Client{Transport: transport}, nil
}
