package remote_test

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/auditsift/auditsift/internal/expect"
	"github.com/auditsift/auditsift/sink/internal/remote"
)

func TestOnlyACallThatConnectedIsInDoubt(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	for _, isUp := range []bool{true, false} {
		_, err := remote.Post(t.Context(), server.URL+"/secret-path", "", "payload")
		failure, ok := errors.AsType[*remote.Failure](err)
		if !ok {
			t.Fatalf("got %v, want a Failure", err)
		}
		expect.Equal(t, "unsure", failure.Unsure, isUp)
		expect.Lacks(t, err, "secret-path")
		server.Close()
	}
}
