package ship

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/go-hclog"

	"github.com/trailgate/trailgate/internal/home"
	"github.com/trailgate/trailgate/trail"
)

const token = "the-token-of-this-test"

// fixture returns a receiver, and the bytes of a trail's first file.
func fixture(t *testing.T) (*Receiver, []byte) {
	files := trail.At(filepath.Join(t.TempDir(), "aa"))
	w, err := trail.OpenWriter(files, trail.WriterOptions{ID: "test", FileSize: 1 << 20})
	if err == nil {
		err = errors.Join(w.Start(trail.Source{}), w.Write(&trail.Record{Op: trail.OpCommit, Commit: &trail.Commit{ID: trail.CommitID{Epoch: 1, LSN: 1}}}), w.Close())
	}
	file, unread := os.ReadFile(files.Path(0))
	if err = errors.Join(err, unread); err != nil {
		t.Fatal(err)
	}
	return &Receiver{Home: home.Home(t.TempDir()), Log: hclog.NewNullLogger()}, file
}

func request(method, query string, body []byte) *http.Request {
	r := httptest.NewRequest(method, Route+"?"+query, bytes.NewReader(body))
	r.Header.Set(checksumHeader, checksum(body))
	return r
}

func want(t *testing.T, receiver *Receiver, r *http.Request, status int) string {
	t.Helper()
	answer := httptest.NewRecorder()
	if receiver.ServeHTTP(answer, r); answer.Code != status {
		t.Errorf("%s %s gave %d %s, want %d", r.Method, r.URL, answer.Code, answer.Body, status)
	}
	return answer.Body.String()
}

func TestOnlyTrailFilesAreWrittenAndOnlyInsideDirdat(t *testing.T) {
	receiver, file := fixture(t)
	h, outside := receiver.Home, t.TempDir()
	err := errors.Join(home.MakeFolder(h.Path("dirdat")), os.Symlink(outside, h.Path("dirdat/link")), h.Extracts().Save("e", home.Extract{Trails: []home.Trail{{Prefix: "dirdat/own"}}}))
	if err != nil {
		t.Fatal(err)
	}
	for _, prefix := range []string{"", "rt", "dirdat", "dirdat/", "dirdat/../rt", "../dirdat/rt", "dirdatx/rt", outside + "/rt", "dirdat/link/rt", "dirdat/link/sub/rt", "dirdat/.rt", "dirdat/r\x00", "dirdat/r\x1b", "./dirdat/own"} {
		want(t, receiver, request("PUT", "trail=test&seq=0&offset=0&prefix="+url.QueryEscape(prefix), file), http.StatusForbidden)
	}
	const put = "prefix=dirdat/rt&trail=test&seq=0&offset=0"
	want(t, receiver, request("PUT", put, []byte("#!/bin/sh\necho this is no trail")), http.StatusUnprocessableEntity)
	want(t, receiver, request("PUT", "prefix=dirdat/rt&trail=test&seq=1&offset=0", file), http.StatusUnprocessableEntity)
	want(t, receiver, request("PUT", "prefix=dirdat/rt&trail=test&seq=0&offset=9", file), http.StatusConflict)
	want(t, receiver, request("PUT", put, make([]byte, maxRequest+1)), http.StatusRequestEntityTooLarge)
	for status, change := range map[int]func(*http.Request){
		http.StatusConflict:         func(r *http.Request) { r.Header.Set(checksumHeader, "0") },
		http.StatusRequestTimeout:   func(r *http.Request) { r.ContentLength++ },
		http.StatusMethodNotAllowed: func(r *http.Request) { r.Method = "DELETE" },
	} {
		r := request("PUT", put, file)
		change(r)
		want(t, receiver, r, status)
	}
	if written, _ := filepath.Glob(h.Path("dirdat/*")); len(written) != 1 {
		t.Errorf("dirdat has %v", written)
	}
	if written, _ := os.ReadDir(outside); len(written) > 0 {
		t.Errorf("%v lies outside", written)
	}
	want(t, receiver, request("PUT", "trail=test&seq=0&offset=0&prefix="+url.QueryEscape(h.Path("dirdat/sub/rt")), file), http.StatusNoContent)
}

func TestATornTailIsMendedAndNothingElseIsWrittenOver(t *testing.T) {
	receiver, file := fixture(t)
	const at = "prefix=dirdat/rt&trail=test&seq=0&offset="
	path, seal := receiver.Home.Path("dirdat/rt000000000"), len(file)-68
	want(t, receiver, request("PUT", at+"0", append(slices.Clone(file[:seal]), make([]byte, 30)...)), http.StatusNoContent)
	if answer := want(t, receiver, request("GET", "prefix=dirdat/rt", nil), http.StatusOK); !strings.Contains(answer, fmt.Sprintf(`"offset":%d}`, seal)) {
		t.Errorf("got %s, want offset %d", answer, seal)
	}
	for _, offset := range []int{0, seal - 1, len(file)} {
		want(t, receiver, request("PUT", at+fmt.Sprint(offset), []byte("x")), http.StatusConflict)
	}
	want(t, receiver, request("PUT", "prefix=dirdat/rt&trail=other&seq=0&offset="+fmt.Sprint(seal), []byte("x")), http.StatusUnprocessableEntity)
	want(t, receiver, request("PUT", at+fmt.Sprint(seal), file[seal:]), http.StatusNoContent)
	if got, err := os.ReadFile(path); err != nil || !bytes.Equal(got, file) {
		t.Errorf("the copy differs: %v", err)
	}
}

func TestAProxysRefusalsAreExplained(t *testing.T) {
	for status, hint := range map[int]string{413: "must let 8 MB through", 404: "does not answer as a Trailgate Manager", 302: "302 Found", 503: "interrupted"} {
		server := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, _ *http.Request) { out.WriteHeader(status) }))
		remote, err := ParseRemote(server.URL + "/dirdat/rt")
		h := home.Home(t.TempDir())
		if err = errors.Join(err, home.Replace(h.Path("dircrd/127.0.0.1.token"), []byte("\uFEFF"+token+"\r\n"), 0o600)); err == nil {
			_, _, err = remote.In(h).End(t.Context())
		}
		if server.Close(); err == nil || !strings.Contains(err.Error(), hint) {
			t.Errorf("status %d gave %v", status, err)
		}
	}
}
