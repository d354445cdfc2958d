package client

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/auditsift/auditsift/internal/text"
)

const callTimeout = 30 * time.Second

// call makes one request, and returns the JSON body of a 200 answer.
func (c *Client) call(ctx context.Context, method, path string, body []byte) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, method, c.baseURL()+path, bytes.NewReader(body))
	if err != nil {
		return nil, c.unreachable(err)
	}
	httpClient, caErr := c.httpClient()
	tokenErr := c.authorize(request)
	if err := errors.Join(caErr, tokenErr); err != nil {
		return nil, err
	}
	response, err := httpClient.Do(request)
	if untrusted, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return nil, fmt.Errorf("cannot trust %s (does --ca name its authority?): %w", c.Address, untrusted)
	}
	if urlErr, ok := errors.AsType[*url.Error](err); ok {
		err = urlErr.Err
	}
	if err != nil && strings.Contains(err.Error(), "invalid header field value") {
		return nil, fmt.Errorf("cannot use --token-file: %s holds no valid token; %s", c.TokenFile, text.EncodingHint)
	}
	if err != nil {
		return nil, c.unreachable(err)
	}
	defer response.Body.Close()
	return c.readAnswer(response)
}

// readAnswer returns the body of a 200 answer. If the server refused, the error is the server's own message.
func (c *Client) readAnswer(response *http.Response) ([]byte, error) {
	answer, err := io.ReadAll(response.Body)
	switch {
	case err != nil:
		return nil, c.unreachable(err)
	case response.StatusCode == http.StatusOK && json.Valid(answer):
		return answer, nil
	case response.StatusCode == http.StatusUnauthorized:
		return nil, fmt.Errorf("%s needs a token that it knows; give one with --token-file", c.Address)
	}
	var refusal struct{ Error string }
	if err := json.Unmarshal(answer, &refusal); err == nil && refusal.Error != "" {
		return nil, errors.New(refusal.Error)
	}
	return nil, c.unreachable(fmt.Errorf("it answered %s, and not as auditsift does", response.Status))
}

func (c *Client) baseURL() string {
	address := strings.TrimRight(c.Address, "/")
	switch {
	case strings.Contains(address, "://"):
		return address
	case c.CA != "":
		return "https://" + address
	}
	return "http://" + address
}

func (c *Client) unreachable(cause error) error {
	return fmt.Errorf("cannot call %s (is auditsift serve or notify running there?): %w", c.Address, cause)
}

func (c *Client) authorize(request *http.Request) error {
	if c.TokenFile == "" {
		return nil
	}
	token, err := text.ReadFirstLine(c.TokenFile)
	if err != nil {
		return fmt.Errorf("cannot use --token-file: %w", err)
	}
	request.Header.Set("Authorization", "Bearer "+token)
	return nil
}

func (c *Client) httpClient() (*http.Client, error) {
	if c.CA == "" {
		return http.DefaultClient, nil
	}
	authorities, err := os.ReadFile(c.CA)
	if err != nil {
		return nil, fmt.Errorf("cannot use --ca: %w", err)
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(authorities) {
		return nil, fmt.Errorf("cannot use --ca: %s has no PEM certificate", c.CA)
	}
	// The transport serves one call, so it must leave no connection behind.
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: &tls.Config{RootCAs: roots}, DisableKeepAlives: true}
	return &http.Client{Transport: transport}, nil
}
