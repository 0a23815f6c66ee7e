package tests

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/trailgate/trailgate/internal/api"
	"github.com/trailgate/trailgate/internal/home"
	"github.com/trailgate/trailgate/internal/ops"
	"github.com/trailgate/trailgate/trail"
)

// caller calls a Manager's API with one token.
type caller struct {
	t              *testing.T
	address, token string
}

func (p *pipeline) caller(address string) caller {
	token, err := home.ReadToken(home.Home(p.Home).TokenPath())
	must(p.t, err)
	return caller{p.t, address, token}
}

// call returns the status and the body. A body that is no string is sent as JSON.
func (c caller) call(route string, body any) string {
	c.t.Helper()
	text, isText := body.(string)
	if !isText {
		encoded, err := json.Marshal(body)
		must(c.t, err)
		text = string(encoded)
	}
	method, path, _ := strings.Cut(route, " ")
	request, err := http.NewRequestWithContext(c.t.Context(), method, "http://"+c.address+path, strings.NewReader(text))
	must(c.t, err)
	if c.token != "" {
		request.Header.Set("Authorization", "Bearer "+c.token)
	}
	response, err := http.DefaultTransport.RoundTrip(request)
	must(c.t, err)
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	must(c.t, err)
	for _, secret := range []string{shared.Source.Password, shared.Target.Password, "sesame"} {
		if bytes.Contains(answer, []byte(secret)) {
			c.t.Errorf("%s gives away a password: %s", route, answer)
		}
	}
	return fmt.Sprint(response.StatusCode, " ", string(answer))
}

func (c caller) want(route string, body any, patterns ...string) string {
	c.t.Helper()
	answer := c.call(route, body)
	must(c.t, matches(answer, patterns...))
	return answer
}

// gets returns a check of what the Manager or a group learns only after the fact.
func (c caller) gets(path string, patterns ...string) func() error {
	return func() error { return matches(c.call("GET "+path, ""), patterns...) }
}

// params returns a file as the API gives it.
func (c caller) params(name string) (text ops.Text) {
	must(c.t, json.Unmarshal([]byte(c.want("GET /api/params/"+name, "", "^200")[4:]), &text))
	return text
}

func TestConnectSessions(t *testing.T) {
	t.Parallel()
	runScripts(t, "testdata/console", "pgoutput", nil)
}

func TestTheAPIMakesAndSteersAPipeline(t *testing.T) {
	t.Parallel()
	p := newPipeline(t, shared, "pgoutput")
	p.sql(p.Source, `CREATE TABLE t (id int PRIMARY KEY, v int); CREATE TABLE "a*'""; b" (n int); CREATE TABLE left_out (); INSERT INTO t VALUES (1, 1)`)
	p.sql(p.Target, `CREATE TABLE "a*'""; b" (n int); CREATE TABLE left_out ()`)
	p.admin("CREATE SUBDIRS")
	c := p.caller(p.startManager(""))
	c.want("GET /api/groups", "", `^200 \[\]`)
	c.want("POST /api/databases/tables", ops.Connection{Address: p.Source, Password: "sesame"}, "^422.*password authentication failed")
	c.want("POST /api/databases/tables", ops.Connection{Address: p.Source}, `"plugins":\["pgoutput"`, `"table":"left_out"`)

	plan := ops.Pipeline{
		Name: "Shop", Source: ops.Connection{Address: p.Source}, Target: ops.Connection{Address: p.Source}, Plugin: "test_decoding", Load: true,
		Tables: []trail.Name{{Schema: "public", Table: "t"}, {Schema: "public", Table: `a*'"; b`}},
	}
	c.want("POST /api/pipelines", plan, "^422.*the same database")
	plan.Target.Address = p.Target
	c.want("POST /api/pipelines/check", plan, `^200`, `"warning":false,"message":"[^"]*public.t`, "creating the pipeline runs ALTER TABLE")
	c.want("POST /api/pipelines", plan, "^422.*nothing is made")
	p.sql(p.Target, "CREATE TABLE t (id int PRIMARY KEY, v int); INSERT INTO t VALUES (9, 9)")
	c.want("POST /api/pipelines", plan, "^422.*public.t has rows already")
	p.sql(p.Target, "TRUNCATE t")
	// A step that fails takes the others back.
	plan.Plugin = "yboutput"
	c.want("POST /api/pipelines", plan, "^422.*yboutput")
	plan.Plugin = "test_decoding"
	c.want("POST /api/pipelines", plan, `^200 {"extract":"eshop","replicat":"rshop"`)
	c.want("POST /api/pipelines", plan, "^422.*already")
	for _, name := range []string{"eshop", "rshop"} {
		c.want("POST /api/groups/"+name+"/start", "", `"status":"RUNNING"`)
	}
	p.sql(p.Source, `INSERT INTO "a*'""; b" VALUES (1), (1); UPDATE "a*'""; b" SET n = 2`)
	p.eventually(p.equal)
	p.eventually(c.gets("/api/groups", `"group":"eshop".*"slot":{"name":"eshop_.*"group":"rshop"`))
	p.eventually(c.gets("/api/groups/rshop/stats", `"updates":2`))
	c.want("GET /api/groups/eshop/findings", "", `^200 \[\]`)
	c.want("POST /api/groups/rshop/suspend", "", `"suspended":true`)
	c.want("POST /api/groups/rshop/resume", "", `"suspended":false`)
	c.want("POST /api/groups/nosuch/stop", "", "^404")

	text := c.params("rshop")
	text.Text = strings.Replace(text.Text, "MAP", "MAP public.t, TARGET public.t, COMPARECOLS (ON UPDATE ALL), RESOLVECONFLICT (INSERTROWEXISTS, (DEFAULT, OVERWRITE));\nMAPP", 1)
	c.want("PUT /api/params/rshop", text, `"file":"dirprm/rshop.prm","line":6,.*did you mean MAP`, `"runs":false`)
	text.Text = strings.Replace(text.Text, "MAPP *.*", "MAP public.a*", 1)
	c.want("PUT /api/params/rshop", text, `"runs":true`)
	c.want("PUT /api/params/rshop", text, "^409")
	c.want("POST /api/groups/rshop/restart", "", `"status":"RUNNING"`)
	p.sql(p.Target, "INSERT INTO t VALUES (2, 0)")
	p.sql(p.Source, "INSERT INTO t VALUES (2, 2)")
	p.eventually(p.equal)
	c.want("GET /api/groups/rshop/conflicts", "", `"conflict_type":"INSERTROWEXISTS"`)
	c.want("GET /api/groups/rshop/report", "", `"file":"dirrpt/rshop.rpt".*applying`)
	p.eventually(c.gets("/api/groups/rshop/history", `"rows_per_second":[\d.]*[1-9]`))
	for _, page := range strings.Fields("/ /new /params/mgr /groups/eshop /groups/rshop /groups/rshop/report /groups/rshop/discards /groups/rshop/conflicts /groups/rshop/params /groups/rshop/validate") {
		c.want("GET "+page, "", "^200 <!doctype html>")
	}
	c.want("POST /api/commands", api.Command{Command: "STATS rshop, RESET"}, `"ok":true`)
	must(t, p.logs(`STATS rshop, RESET.*by=`, `REGISTER with test_decoding" failed=false by="token manager at 127.0.0.1"`, `SUSPEND REPLICAT RSHOP.*by=`, `EDIT PARAMS rshop.*by=`)())
}

func TestAPipelineWithLoadAndDDLCreatesTheTargetsTables(t *testing.T) {
	t.Parallel()
	p := newPipeline(t, shared, "pgoutput")
	p.sql(p.Source, "CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1)")
	p.admin("CREATE SUBDIRS")
	c := p.caller(p.startManager(""))
	plan := ops.Pipeline{Name: "shop", Source: ops.Connection{Address: p.Source}, Target: ops.Connection{Address: p.Target}, Plugin: "pgoutput", Schemas: []string{"public"}}
	for _, load := range []bool{false, true} { // neither does it alone
		plan.Load, plan.DDL = load, !load
		c.want("POST /api/pipelines", plan, "^422.*the target has no table public.t")
	}
	plan.DDL = true
	c.want("POST /api/pipelines", plan, "^200")
	for _, name := range []string{"eshop", "rshop"} {
		c.want("POST /api/groups/"+name+"/start", "", `"status":"RUNNING"`)
	}
	p.eventually(func() error { return matches(p.sql(p.Target, "SELECT to_regclass('public.t') IS NOT NULL"), "^t") })
	p.sql(p.Source, "ALTER TABLE t ADD v int; INSERT INTO t VALUES (2, 2)")
	p.eventually(p.equal)
}

func TestTheAPIKeepsPasswordsAndStaysInTheHome(t *testing.T) {
	t.Parallel()
	p := newPipeline(t, shared, "pgoutput")
	p.onBoth("CREATE TABLE t (id int PRIMARY KEY)")
	outside := filepath.Join(t.TempDir(), "outside")
	must(t, os.WriteFile(outside, []byte("sesame open"), 0o600))
	p.setUp("BATCHSQL", "DISCARDFILE '"+outside+"'")
	p.admin("ALTER CREDENTIALSTORE ADD USER u PASSWORD sesame", "ADD REPLICAT far, EXTTRAIL dirdat/sa, REPORT '"+outside+"', PARAMS '"+outside+"'")
	c := p.caller(p.startManager(""))

	// What a file names already may stay, and so does its password.
	text := c.params("rshop")
	for _, line := range []string{"INCLUDE '" + outside + "'", "INCLUDE dircrd/credentials.json", "INCLUDE dirprm/../../x", "DISCARDFILE dirchk/eshop.cpe", "DISCARDFILE ../x"} {
		c.want("PUT /api/params/rshop", ops.Text{Text: text.Text + line, Version: text.Version}, `own machine.*"runs":false`)
	}
	c.want("PUT /api/params/rshop", ops.Text{Text: strings.Replace(text.Text, "127.0.0.1", "localhost", 1), Version: text.Version}, "type the password again")
	c.want("PUT /api/params/rshop", ops.Text{Text: text.Text + "MAXRATE 5\r\n", Version: text.Version}, `"runs":true`)
	p.catchUp()

	for _, route := range strings.Fields("/api/groups/far/report /api/params/far /api/groups/rshop/discards /groups/far/report /groups/far/params") {
		c.want("GET "+route, "", "own machine")
	}
	for _, route := range strings.Fields("/api/groups /api/groups/far/findings /groups/far/validate /") {
		c.want("GET "+route, "", "^200")
	}
	for _, route := range strings.Fields("/api/params/..%2Fdircrd%2Fcredentials.json /api/groups/..%2Fx/report /static/..%2Ftemplates%2Fframe.html /params/..%2Fx") {
		c.want("GET "+route, "", "^40[04]")
	}
	for _, command := range []string{
		"VIEW REPORT far", "VIEW PARAMS far", "VIEW DISCARD rshop", "ADD REPLICAT r, EXTTRAIL /tmp/x", "ALTER REPLICAT rshop, PARAMS dircrd/credentials.json",
		"ALTER EXTRACT eshop, REPORT dirprm/x", "ADD EXTTRAIL ../x, EXTRACT eshop", "PURGE EXTTRAIL dirdat/../*", "EXPORT MASTERKEY TO dirdat/keys",
		"ADD DISTPATH d SOURCE trail://localhost/?trail=../../x TARGET s3://b12/x", "ADD DISTPATH d SOURCE dirdat/sa TARGET http://localhost/dirdat/x TOKENFILE " + outside,
	} {
		c.want("POST /api/commands", api.Command{Command: command}, `"ok":false.*own machine`)
	}
	c.want("POST /api/commands", api.Command{Command: "INFO nosuch"}, "in home /")
	c.want("POST /api/commands", api.Command{Command: "OBEY setup.oby"}, "for the admin client itself")
	c.want("POST /api/commands", api.Command{Command: "VIEW PARAMS rshop"}, `"ok":true.*\*\*\*`)
}
