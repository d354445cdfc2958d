package remote_test

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/auditsift/auditsift/internal/testkit/expect"
	"github.com/auditsift/auditsift/sink/internal/notify"
	"github.com/auditsift/auditsift/sink/internal/notify/remote"
)

func TestOnlyACallThatConnectedIsInDoubt(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	for _, isUp := range []bool{true, false} {
		_, err := remote.NewClient(notify.Options{}).Send(t.Context(), remote.Request{Method: http.MethodPost, URL: server.URL + "/secret-path"})
		failure, ok := errors.AsType[*notify.Failure](err)
		if !ok {
			t.Fatalf("got %v, want a Failure", err)
		}
		expect.Equal(t, "unsure", failure.Unsure, isUp)
		expect.Lacks(t, err, "secret-path")
		server.Close()
	}
}
