package web

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/trailgate/trailgate/internal/home"
	"github.com/trailgate/trailgate/internal/ops"
	"github.com/trailgate/trailgate/paramfile"
)

// overview is the first page.
type overview struct {
	Troubles  []trouble
	Pipelines []pipeline
	Counts    map[string]int // by state
}

type trouble struct {
	// Group is empty for a slot that has none.
	Group       string
	Title, Text string
	Grave       bool
}

// pipeline is one trail, with who writes it and who reads it.
type pipeline struct {
	Source ops.Endpoint
	// Writer is nil if it is none of this home's.
	Writer  *Group
	Trail   ops.Trail
	Readers []reader
}

type reader struct {
	// Group is nil if the writer sends the trail itself.
	Group  *Group
	Target ops.Endpoint
}

// State is the word for how a group is doing, and names its colour too.
func (g *Group) State() string {
	switch {
	case g.Status.State != ops.Running:
		return strings.ToLower(string(g.Status.State))
	case g.Live == nil:
		return "silent"
	case g.Live.Trouble != "":
		return "retrying"
	case g.Live.Suspended:
		return "suspended"
	case g.Live.Load != nil:
		return "loading"
	}
	return "running"
}

// Kind is the word for what it is.
func (g *Group) Kind() string {
	if g.Reads != nil {
		return "Pump"
	}
	return map[paramfile.Process]string{paramfile.Extract: "Extract", paramfile.Replicat: "Replicat", paramfile.Path: "Path"}[g.Process]
}

// OnlyShips reports whether it sends files as they are, and so counts no rows.
func (g *Group) OnlyShips() bool {
	return g.Process == paramfile.Path || g.Reads != nil && len(g.Trails) > 0 && g.Trails[0].Prefix == g.Reads[0].Prefix
}

func (s *Server) troublesOf(g *Group) (all []trouble) {
	title := g.Kind() + " " + g.Name
	for _, warning := range g.Warnings {
		if cause, abended := strings.CutPrefix(warning, "abended: "); abended {
			all = append(all, trouble{g.Name, title + " has abended", cause, true})
		} else {
			all = append(all, trouble{g.Name, title, warning, false})
		}
	}
	if s.CriticalLag >= 0 && g.Status.State == ops.Running && g.Lag() >= s.CriticalLag {
		all = append(all, trouble{g.Name, title, fmt.Sprintf("it is %s behind, which mgr.prm calls critical", span(g.Lag().Seconds())), false})
	}
	return all
}

func (s *Server) overview(c *call) (o overview, err error) {
	groups, orphans, err := s.observer.look(c.Context())
	o.Counts = map[string]int{}
	for i := range groups {
		o.Counts[groups[i].State()]++
		for _, t := range s.troublesOf(&groups[i]) {
			// Each group of a trail warns of its disk.
			if t.Grave || !strings.HasPrefix(t.Text, "the disk of") || !slices.ContainsFunc(o.Troubles, func(other trouble) bool { return other.Text == t.Text }) {
				o.Troubles = append(o.Troubles, t)
			}
		}
	}
	for _, h := range orphans {
		o.Troubles = append(o.Troubles, trouble{Title: "Slot of " + h.Name, Text: strings.Join(h.Warnings, "\n")})
	}
	slices.SortStableFunc(o.Troubles, func(a, b trouble) int { return cmp.Compare(rank[b.Grave], rank[a.Grave]) })
	o.Pipelines = pipelinesOf(c.admin.Home, groups)
	return o, err
}

var rank = map[bool]int{true: 1}

func remote(t ops.Trail) ops.Endpoint {
	if u, err := url.Parse(t.Delivered.To); err == nil && u.Host != "" {
		return ops.Endpoint{Name: strings.TrimPrefix(u.RequestURI(), "/"), Server: u.Scheme + "://" + u.Host}
	}
	return ops.Endpoint{Name: t.Delivered.To, Server: "in another home"}
}

func pipelinesOf(h home.Home, groups []Group) (all []pipeline) {
	for _, pumps := range []bool{false, true} { // a trail comes before those that are made from it
		for i := range groups {
			if g := &groups[i]; g.Process == paramfile.Extract && (g.Reads != nil) == pumps {
				all = append(all, written(g)...)
			}
		}
	}
	read := func(t ops.Trail, r reader) {
		i := slices.IndexFunc(all, func(p pipeline) bool { return h.SamePath(p.Trail.Prefix, t.Prefix) })
		if i < 0 {
			i, all = len(all), append(all, pipeline{Trail: t})
		}
		all[i].Readers = append(all[i].Readers, r)
	}
	for i := range groups {
		switch g := &groups[i]; {
		case g.Reads != nil:
			var names []string
			for _, t := range g.Trails {
				names = append(names, t.Name())
			}
			read(g.Reads[0], reader{g, ops.Endpoint{Name: cmp.Or(strings.Join(names, ", "), "no trail yet"), Server: "trail"}})
		case g.Process != paramfile.Extract && len(g.Trails) == 0: // its files cannot be read, which its trouble tells
		case g.Process == paramfile.Path:
			read(g.Trails[0], reader{g, remote(g.Trails[0])})
		case g.Process == paramfile.Replicat:
			read(g.Trails[0], reader{g, g.Endpoint})
		}
	}
	return all
}

// written returns the trails of an Extract. What a pump sends away is drawn where it reads.
func written(g *Group) (all []pipeline) {
	source := g.Endpoint
	if g.Reads != nil {
		source = ops.Endpoint{Name: g.Reads[0].Prefix, Server: "trail"}
	} else if len(g.Trails) == 0 {
		return []pipeline{{Source: source, Writer: g}}
	}
	for _, t := range g.Trails {
		if t.Delivered == nil {
			all = append(all, pipeline{Source: source, Writer: g, Trail: t})
		} else if g.Reads == nil {
			all = append(all, pipeline{Source: source, Writer: g, Trail: t, Readers: []reader{{Target: remote(t)}}})
		}
	}
	return all
}
