package main

import (
	"net"
	"net/http"

	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
)

// client is one caller of the API. Each call that it makes is one request, sent at once.
type client struct {
	kubernetes.Interface
	dynamic dynamic.Interface
}

func (c *cluster) newClient(program, token string) (*client, error) {
	config := &rest.Config{
		Host:            c.server,
		TLSClientConfig: rest.TLSClientConfig{CAData: c.credentials.servingChain},
		BearerToken:     token,
		UserAgent:       program + "/v1.0.0",
		QPS:             -1,
		WarningHandler:  rest.NoWarnings{},
		// A dialer of its own keeps client-go from sharing one connection among all callers.
		Dial:          new(net.Dialer).DialContext,
		WrapTransport: func(next http.RoundTripper) http.RoundTripper { return withoutRetries{next} },
	}
	connection, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, err
	}
	typed, err := kubernetes.NewForConfigAndClient(config, connection)
	if err != nil {
		return nil, err
	}
	untyped, err := dynamic.NewForConfigAndClient(config, connection)
	if err != nil {
		return nil, err
	}
	return &client{Interface: typed, dynamic: untyped}, nil
}

// withoutRetries removes Retry-After, on which client-go would wait and send the request again.
type withoutRetries struct{ next http.RoundTripper }

func (t withoutRetries) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := t.next.RoundTrip(request)
	if err == nil {
		response.Header.Del("Retry-After")
	}
	return response, err
}
