package api

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestAWrongURLIsToldWithItsRemedy(t *testing.T) {
	server := httptest.NewServer(http.NotFoundHandler())
	defer server.Close()
	for address, want := range map[string]string{
		server.URL + "/":                             "check the port",
		server.URL + "/groups/rshop":                 "leave out the path, /groups/rshop",
		"https://" + server.Listener.Addr().String(): "does not speak TLS",
	} {
		client, err := Dial(address, "")
		if err == nil {
			err = client.Call(t.Context(), http.MethodGet, "session", nil, &Session{})
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v, want %q", address, err, want)
		}
	}
}
