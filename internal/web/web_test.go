package web

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/trailgate/trailgate/internal/control"
	"github.com/trailgate/trailgate/internal/doctest"
	"github.com/trailgate/trailgate/internal/home"
	"github.com/trailgate/trailgate/internal/ops"
	"github.com/trailgate/trailgate/internal/stats"
	"github.com/trailgate/trailgate/paramfile"
)

const own = "the-managers-own-token"

func newServer(t *testing.T) *Server {
	admin := ops.Admin{Home: home.Home(t.TempDir()), Log: hclog.NewNullLogger(), Program: "false"}
	return New(Options{Admin: admin, Token: own, GoesBy: func(host string) bool { return host == "known.example" }, CriticalLag: -1})
}

// send takes headers as pairs of name and value. Host and Peer stand for the request's own.
func send(s *Server, route, body string, headers ...string) *httptest.ResponseRecorder {
	method, path, _ := strings.Cut(route, " ")
	r, answer := httptest.NewRequest(method, path, strings.NewReader(body)), httptest.NewRecorder()
	for i := 0; i < len(headers); i += 2 {
		r.Header.Set(headers[i], headers[i+1])
	}
	r.Host, r.RemoteAddr = cmp.Or(r.Header.Get("Host"), "127.0.0.1:7809"), cmp.Or(r.Header.Get("Peer"), "127.0.0.1:1")
	s.ServeHTTP(answer, r)
	return answer
}

func want(t *testing.T, status int, s *Server, route, body string, headers ...string) *httptest.ResponseRecorder {
	t.Helper()
	answer := send(s, route, body, headers...)
	if answer.Code != status {
		t.Errorf("%s with %v gave %d %.200s, want %d", route, headers, answer.Code, answer.Body, status)
	}
	return answer
}

func bearer(t *testing.T, s *Server, access home.Access) string {
	token, err := s.Admin.AddToken(t.Context(), strings.ToLower(string(access)), access)
	if err != nil {
		t.Fatal(err)
	}
	return "Bearer " + token
}

func TestEachRouteNeedsItsToken(t *testing.T) {
	s := newServer(t)
	reader, sender := bearer(t, s, home.ReadOnly), bearer(t, s, home.Deliver)
	for _, e := range s.endpoints() {
		route := e.method + " /api" + strings.Replace(e.path, "{name}", "x", 1)
		want(t, http.StatusUnauthorized, s, route, "{}")
		want(t, http.StatusForbidden, s, route, "{}", "Authorization", sender)
		// A command is judged by itself.
		if refused := send(s, route, "{}", "Authorization", reader).Code == http.StatusForbidden; refused != (e.method != "GET" && e.path != "/commands") {
			t.Errorf("%s: refused to a reader: %v", route, refused)
		}
	}
	for _, page := range strings.Fields("/ /new /groups/x /groups/x/report /params/mgr /static/console.js /other") {
		want(t, http.StatusSeeOther, s, "GET "+page, "")
		want(t, http.StatusForbidden, s, "GET "+page, "", "Authorization", sender)
	}
	want(t, http.StatusUnauthorized, s, "GET /api/other", "")
	want(t, http.StatusUnauthorized, s, "GET /api/groups", "", "Authorization", "Bearer ")
	const deliver = "GET /ship/v1/trail?prefix=dirdat/rt"
	want(t, http.StatusUnauthorized, s, deliver, "")
	want(t, http.StatusForbidden, s, deliver, "", "Authorization", reader)
	want(t, http.StatusOK, s, deliver, "", "Authorization", sender)
	want(t, http.StatusOK, s, deliver, "", "Authorization", "Bearer "+own)
}

func TestRequestsThatComeTheWrongWayAreRefused(t *testing.T) {
	s := newServer(t)
	for _, headers := range [][]string{{"Peer", "192.0.2.1:1"}, {"Host", "rebound.example:7809"}, {"Sec-Fetch-Site", "same-site"}, {"Origin", "http://127.0.0.1:8080"}} {
		for _, route := range []string{"POST /api/groups/x/stop", "POST /signin", "PUT /ship/v1/trail"} {
			want(t, http.StatusForbidden, s, route, "", append(headers, "Authorization", "Bearer "+own)...)
		}
	}
	for _, host := range []string{"localhost:1", "[::1]:1", "KNOWN.example"} {
		if answer := want(t, http.StatusOK, s, "GET /signin", "", "Host", host); !strings.HasPrefix(answer.Header().Get("Content-Security-Policy"), "default-src 'none'") {
			t.Error(answer.Header())
		}
	}
	want(t, http.StatusRequestEntityTooLarge, s, "PUT /api/params/x", strings.Repeat(" ", maxBody+1), "Authorization", "Bearer "+own)
	want(t, http.StatusBadRequest, s, "PUT /api/params/x", `{"txet": ""}`, "Authorization", "Bearer "+own)
}

func TestACallersMistakeIsNamed(t *testing.T) {
	s := newServer(t)
	addReplicat(t, s, "REPLICAT r\n")
	for _, c := range []struct {
		route, body string
		status      int
		says, allow string
	}{
		{"GET /api/groups/r/stop", "", http.StatusMethodNotAllowed, "takes POST", "POST"},
		{"POST /api/params/r", "{}", http.StatusMethodNotAllowed, "takes GET or PUT", "GET, PUT"},
		{"GET /api/groups/r/halt", "", http.StatusNotFound, "no such route", ""},
		{"POST /api/commands", `{"command": "INFO ALL"} {"command": "STOP r"}`, http.StatusBadRequest, "more follows", ""},
		{"PUT /api/params/r", `{"text": ""}` + "\n", http.StatusConflict, "send its version", ""},
		{"PUT /api/params/r", `{"text": "", "version": "old"}`, http.StatusConflict, "someone else", ""},
	} {
		answer := want(t, c.status, s, c.route, c.body, "Authorization", "Bearer "+own)
		if !strings.Contains(answer.Body.String(), c.says) || answer.Header().Get("Allow") != c.allow {
			t.Errorf("%s gave %s with %v, want %q", c.route, answer.Body, answer.Header(), c.says)
		}
	}
}

func TestASessionLastsNoLongerThanItsToken(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newServer(t)
		token := strings.TrimPrefix(bearer(t, s, home.ReadOnly), "Bearer ")
		signIn := func(next, to string) string {
			answer := want(t, http.StatusSeeOther, s, "POST /signin", "token=+"+token+"&next="+next, "Content-Type", "application/x-www-form-urlencoded")
			cookie := answer.Result().Cookies()[0]
			if answer.Header().Get("Location") != to || !cookie.HttpOnly || cookie.SameSite != http.SameSiteStrictMode || strings.Contains(cookie.Value, token) {
				t.Error(answer.Header())
			}
			want(t, http.StatusOK, s, "GET /api/groups", "", "Cookie", cookie.Name+"="+cookie.Value)
			return cookie.Name + "=" + cookie.Value
		}
		for _, end := range []func(cookie string){
			func(cookie string) { send(s, "POST /signout", "", "Cookie", cookie) },
			func(string) { time.Sleep(sessionLasts) },
			func(string) { _ = s.Admin.DeleteToken(t.Context(), "read") },
		} {
			signIn("//other.example", "/")
			cookie := signIn("/groups/x", "/groups/x")
			end(cookie)
			want(t, http.StatusUnauthorized, s, "GET /api/groups", "", "Cookie", cookie)
		}
	})
}

func TestFloodsAreSlowedAndKeepNobodyElseOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newServer(t)
		for _, token := range []string{"Bearer wrong", bearer(t, s, home.ReadOnly)} {
			for range 300 {
				send(s, "GET /api/session", "", "Authorization", token)
			}
			want(t, http.StatusTooManyRequests, s, "GET /api/session", "", "Authorization", token)
			want(t, http.StatusOK, s, "GET /api/session", "", "Authorization", "Bearer "+own)
		}
	})
}

// addReplicat gives the home a group r.
func addReplicat(t *testing.T, s *Server, params string) {
	h := s.Admin.Home
	if err := cmp.Or(home.Replace(h.ParamsPath("r"), []byte(params), 0o600), h.Replicats().Save("r", home.Replicat{Trail: "dirdat/aa"})); err != nil {
		t.Fatal(err)
	}
}

func TestADatabaseThatHangsHoldsUpNoOtherRequest(t *testing.T) {
	mute, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer mute.Close()
	s, address := newServer(t), "postgres://u@"+mute.Addr().String()+"/d?sslmode=disable"
	addReplicat(t, s, "REPLICAT r\nTARGETDB '"+address+"'\nMAP *.*, TARGET *.*;\n")
	for route, body := range map[string]string{"POST /api/databases/tables": `{"address": "` + address + `"}`, "GET /api/groups/r/findings": ""} {
		ended := make(chan struct{})
		go func() { send(s, route, body, "Authorization", "Bearer "+own); close(ended) }()
		conn, err := mute.Accept()
		if err != nil {
			t.Fatal(err)
		}
		begun := time.Now()
		if err := s.Admin.CheckParams(ops.Group{Process: paramfile.Replicat, Name: "r"}); err != nil || time.Since(begun) > 5*time.Second {
			t.Errorf("during %s, a look at a file took %s: %v", route, time.Since(begun), err)
		}
		conn.Close()
		<-ended
	}
}

func TestPagesDoNotWaitForASlowExamination(t *testing.T) {
	s := newServer(t)
	addReplicat(t, s, "REPLICAT r\nTARGETDB 'postgres://u@127.0.0.1:1/shop'\nMAP *.*, TARGET *.*;\n")
	want(t, http.StatusOK, s, "GET /", "", "Authorization", "Bearer "+own)
	s.observer.stale.Store(true)
	_ = home.Isolated(func() error { // which no examination gets past
		if page := want(t, http.StatusOK, s, "GET /", "", "Authorization", "Bearer "+own); !strings.Contains(page.Body.String(), "shop") {
			t.Error(page.Body)
		}
		return nil
	})
}

func TestAGroupWhoseLockCannotBeReadHidesNoOther(t *testing.T) {
	unread := Group{Health: ops.Health{Status: ops.Status{Group: ops.Group{Process: paramfile.Replicat, Name: "r"}, State: ops.Abended}}}
	if all := pipelinesOf("", []Group{unread}); len(all) != 0 {
		t.Error(all)
	}
}

func TestHistoryHoldsAnHourAndOutlastsARestart(t *testing.T) {
	var past history
	begun, h := time.Now(), ops.Health{Live: &control.Status{PID: 1}}
	add := func(at time.Duration, rows int64) Sample {
		h.Stats.Tables = []stats.Table{{Counts: map[stats.Period]stats.Counts{stats.Total: {Inserts: rows}}}}
		past.add(&h, begun.Add(at))
		return past.samples[len(past.samples)-1]
	}
	first, second := add(0, 1000), add(2*time.Second, 1010)
	h.Live.PID++
	third := add(4*time.Second, 6)
	if add(time.Hour+3*time.Second, 6); first.RowsPerSecond != 0 || second.RowsPerSecond != 5 || third.RowsPerSecond != 3 || len(past.samples) != 2 {
		t.Errorf("got %v, %v, %v, and then %v", first, second, third, past.samples)
	}
}

func TestReferencePageDescribesTheAPI(t *testing.T) {
	s, table := newServer(t), "| Route | Access | What it does |\n|---|---|---|\n"
	for _, e := range s.endpoints() {
		table += fmt.Sprintf("| `%s /api%s` | %s | %s |\n", e.method, e.path, e.needs, strings.ReplaceAll(e.summary, "***", "`***`"))
	}
	doctest.Section(t, "../../docs/api.md", table)
	text, err := json.MarshalIndent(s.describe(), "", " ")
	if err != nil {
		t.Fatal(err)
	}
	doctest.File(t, "../../docs/openapi.json", string(text)+"\n")
}

func TestAnExtractOnABinlogShowsWhatItNeedsOfThat(t *testing.T) {
	s := newServer(t)
	if _, err := s.Admin.AddExtract(t.Context(), "emy", ops.Begin{}, home.Setup{}, nil); err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"dirchk/emy.reg", "dirchk/emy.his"} {
		data, err := os.ReadFile("../home/testdata/v1/" + name)
		if err = cmp.Or(err, home.Replace(s.Admin.Home.Path(name), data, 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	for route, text := range map[string]string{"GET /api/groups/emy": `"binlog":`, "GET /groups/emy": "needed from "} {
		if body := want(t, http.StatusOK, s, route, "", "Authorization", "Bearer "+own).Body.String(); !strings.Contains(body, text) {
			t.Errorf("%s lacks %q: %s", route, text, body)
		}
	}
}

func TestANewPipelineFromMySQLIsToldWhereToGo(t *testing.T) {
	answer := send(newServer(t), "POST /api/databases/tables", `{"address": "mysql://u@127.0.0.1:1/shop"}`, "Authorization", "Bearer "+own, "Content-Type", "application/json")
	if !strings.Contains(answer.Body.String(), "use trailgate sync or the admin client") {
		t.Errorf("got %d %s", answer.Code, answer.Body)
	}
}
