package web

import (
	"bytes"
	"cmp"
	"embed"
	"html/template"
	"net/http"
	"regexp"
	"slices"
	"time"

	"github.com/trailgate/trailgate/internal/conflict"
	"github.com/trailgate/trailgate/internal/finding"
	"github.com/trailgate/trailgate/internal/home"
	"github.com/trailgate/trailgate/internal/ops"
	"github.com/trailgate/trailgate/internal/stats"
	"github.com/trailgate/trailgate/paramfile"
)

//go:embed static templates
var files embed.FS

var templates = template.Must(template.New("").Funcs(functions).ParseFS(files, "templates/*.html"))

// frame is what every page gets.
type frame struct {
	Title, Path string
	Home        string
	// Token is empty before signing in.
	Token string
	Full  bool
	Body  template.HTML
}

// view is a page's own data, beside its frame's.
type view struct {
	*frame
	Data any
}

func (s *Server) render(c *call, status int, name, title string, data any) {
	f := &frame{Title: title, Path: c.URL.Path, Token: c.grant.Name, Full: c.grant.Access == home.Full}
	if f.Token != "" {
		f.Home = s.place()
	}
	var body, page bytes.Buffer
	err := templates.ExecuteTemplate(&body, name, view{f, data})
	f.Body = template.HTML(body.String()) // the template has escaped it
	if err = cmp.Or(err, templates.ExecuteTemplate(&page, "frame", f)); err != nil {
		http.Error(c.out, err.Error(), http.StatusInternalServerError)
		return
	}
	c.out.Header().Set("Content-Type", "text/html; charset=utf-8")
	c.out.WriteHeader(status)
	_, _ = page.WriteTo(c.out) // the browser has gone
}

func (s *Server) routePages() {
	page := func(pattern, name string, needs home.Access, data func(*call) (title string, data any, err error)) {
		s.mux.Handle("GET "+pattern, s.guard(needs, func(c *call) error {
			title, data, err := data(c)
			if err == nil {
				s.render(c, http.StatusOK, name, title, data)
			}
			return err
		}))
	}
	page("/{$}", "overview", home.ReadOnly, func(c *call) (string, any, error) { o, err := s.overview(c); return "Pipelines", o, err })
	page("/new", "new", home.Full, func(*call) (string, any, error) { return "New pipeline", nil, nil })
	for _, pattern := range []string{"/groups/{name}", "/groups/{name}/{tab}"} {
		page(pattern, "group", home.ReadOnly, func(c *call) (string, any, error) { p, err := s.groupPage(c); return p.Name, p, err })
	}
	page("/params/{name}", "params", home.ReadOnly, func(c *call) (string, any, error) {
		text, err := openParams(c)
		return text.File, editor{Name: c.PathValue("name"), Text: text, ReadOnly: c.grant.Access != home.Full}, err
	})
	s.mux.Handle("/", s.guard(home.ReadOnly, func(*call) error { return failf(http.StatusNotFound, "There is no such page.") }))

	// The sign-in page needs these two, and they tell nothing.
	asset := func(out http.ResponseWriter, r *http.Request) { http.ServeFileFS(out, r, files, r.URL.Path) }
	s.mux.HandleFunc("GET /static/console.css", asset)
	s.mux.HandleFunc("GET /static/icon.svg", asset)
	s.mux.Handle("GET /static/{file}", s.guard(home.ReadOnly, func(c *call) error { asset(c.out, c.Request); return nil }))
	s.mux.HandleFunc("GET /signin", func(out http.ResponseWriter, r *http.Request) {
		s.render(&call{Request: r, out: out}, http.StatusOK, "signin", "Sign in", signIn{Next: r.FormValue("next")})
	})
	s.mux.HandleFunc("POST /signin", s.signIn)
	s.mux.HandleFunc("POST /signout", func(out http.ResponseWriter, r *http.Request) {
		http.SetCookie(out, s.gate.signOut(r))
		http.Redirect(out, r, "/signin", http.StatusSeeOther)
	})
}

type signIn struct{ Next, Error string }

// ownPage keeps a link from leading through the sign-in page to another site.
var ownPage = regexp.MustCompile(`^(/\w+)+$`)

func (s *Server) signIn(out http.ResponseWriter, r *http.Request) {
	_ = http.NewResponseController(out).SetReadDeadline(time.Now().Add(10 * time.Second)) // without one, it only waits longer
	r.Body = http.MaxBytesReader(out, r.Body, 4096)
	next := r.PostFormValue("next")
	cookie, err := s.gate.signIn(r, r.PostFormValue("token"))
	if err != nil {
		s.render(&call{Request: r, out: out}, statusOf(err), "signin", "Sign in", signIn{next, err.Error()})
		return
	}
	if !ownPage.MatchString(next) {
		next = "/"
	}
	http.SetCookie(out, cookie)
	http.Redirect(out, r, next, http.StatusSeeOther)
}

type editor struct {
	Name string
	ops.Text
	ReadOnly bool
	// Group is nil for a file that is none's.
	Group *Group
}

// groupPage has what one tab shows.
type groupPage struct {
	*Group
	Troubles []trouble
	Tab      string
	Tabs     []tab
	// Fault is why the tab is empty.
	Fault error

	Charts    []chart
	Tables    []stats.Table
	More      int // tables that are left out
	File      ops.Tail
	Conflicts []conflict.Logged
	Findings  []finding.Finding
	Editor    editor
}

type tab struct{ Path, Label string }

func tabsOf(g *Group) []tab {
	all := []tab{{"", "Activity"}, {"report", "Report"}, {"discards", "Discards"}, {"conflicts", "Conflicts"}, {"params", "Parameters"}, {"validate", "Validate"}}
	return slices.DeleteFunc(all, func(t tab) bool {
		return t.Path == "conflicts" && g.Process != paramfile.Replicat || (t.Path == "discards" || t.Path == "params") && g.Process == paramfile.Path
	})
}

func (s *Server) groupPage(c *call) (p groupPage, err error) {
	g, err := s.group(c)
	if p = (groupPage{Group: &g, Troubles: s.troublesOf(&g), Tab: c.PathValue("tab"), Tabs: tabsOf(&g)}); err != nil {
		return p, err
	}
	if !slices.ContainsFunc(p.Tabs, func(t tab) bool { return t.Path == p.Tab }) {
		return p, failf(http.StatusNotFound, "There is no such page.")
	}
	switch p.Tab {
	case "report":
		p.File, p.Fault = report(c, g.Group)
	case "discards":
		p.File, p.Fault = discards(c, g.Group)
	case "conflicts":
		p.Conflicts, p.Fault = conflicts(c, g.Group)
	case "validate":
		p.Findings, p.Fault = findings(c, g.Group)
	case "params":
		p.Editor = editor{Name: g.Name, ReadOnly: c.grant.Access != home.Full, Group: &g}
		p.Editor.Text, p.Fault = openParams(c)
	default:
		p.showActivity(s.observer.samples(g.Group))
	}
	return p, nil
}

func (p *groupPage) showActivity(samples []Sample) {
	const mostTables = 200
	throughput := newChart("Rows a second", samples, func(s Sample) float64 { return s.RowsPerSecond }, perSecond)
	if p.OnlyShips() {
		throughput = newChart("Sent a second", samples, func(s Sample) float64 { return s.SentPerSecond }, func(n float64) string { return size(int64(n)) })
	}
	p.Charts = []chart{newChart("Lag", samples, func(s Sample) float64 { return s.LagSeconds }, span), throughput}
	if p.Tables = p.Stats.Tables; len(p.Tables) > mostTables {
		slices.SortStableFunc(p.Tables, func(a, b stats.Table) int {
			return cmp.Compare(b.Counts[stats.Total].Bytes, a.Counts[stats.Total].Bytes)
		})
		p.Tables, p.More = p.Tables[:mostTables], len(p.Tables)-mostTables
	}
}
