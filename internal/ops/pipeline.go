package ops

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"unicode"

	"github.com/jackc/pgx/v5"

	"github.com/trailgate/trailgate/extract"
	"github.com/trailgate/trailgate/internal/catalog"
	"github.com/trailgate/trailgate/internal/finding"
	"github.com/trailgate/trailgate/internal/home"
	"github.com/trailgate/trailgate/internal/login"
	"github.com/trailgate/trailgate/internal/mapping"
	"github.com/trailgate/trailgate/internal/session"
	"github.com/trailgate/trailgate/internal/syntax"
	"github.com/trailgate/trailgate/paramfile"
	"github.com/trailgate/trailgate/replicat"
	"github.com/trailgate/trailgate/trail"
)

// Connection is how to reach a database. The password may also be a part of the address.
type Connection struct {
	Address  string `json:"address"`
	Password string `json:"password,omitempty"`
}

// split leaves the password only in its own field.
func (c Connection) split() (Connection, error) {
	if login.IsMySQL(strings.TrimSpace(c.Address)) {
		return Connection{}, errors.New("only PostgreSQL and YugabyteDB can be set up here: for a source that is MySQL or OceanBase, use trailgate sync or the admin client")
	}
	place, password, err := session.SplitPassword(strings.TrimSpace(c.Address))
	if err == nil && syntax.Masked(place) != place {
		err = errors.New("the address holds a second secret, such as sslpassword: put that into pg_service.conf, and name the service")
	}
	return Connection{place, cmp.Or(c.Password, password)}, err
}

func (c Connection) database() paramfile.Database {
	return paramfile.Database{Address: login.With(c.Address, "", c.Password)}
}

// Offer is what a database has for a pipeline.
type Offer struct {
	Whereabouts
	Version string `json:"version"`
	// Plugins are those that it can be read with, the best first.
	Plugins []string   `json:"plugins"`
	Tables  []Trandata `json:"tables"`
}

// Offer connects to a database, and changes nothing.
func (a Admin) Offer(ctx context.Context, c Connection) (o Offer, err error) {
	if c, err = c.split(); err != nil {
		return o, err
	}
	err = a.underGlobals(func() error {
		return a.On(ctx, c.database(), func(d Database) error {
			o.Version, o.Plugins, o.Tables = d.conn.PgConn().ParameterStatus("server_version"), []string{"pgoutput", "test_decoding"}, []Trandata{}
			if d.isYugabyte() {
				o.Plugins = append([]string{"yboutput"}, o.Plugins...)
			}
			all, err := catalog.Relations(ctx, d.conn)
			everything, _ := paramfile.ParsePattern("*.*")
			for _, r := range all {
				if len(r.Ancestors) == 0 && len(mapping.Selection{Rules: []paramfile.Rule{{Source: everything}}}.MatchesOf(r)) > 0 {
					o.Tables = append(o.Tables, trandataOf(r))
				}
			}
			if err == nil {
				o.Whereabouts, err = d.Whereabouts(ctx)
			}
			return err
		})
	})
	return o, err
}

// Pipeline is an Extract, a trail and a Replicat that are yet to be made.
type Pipeline struct {
	// Name gives the groups e<name> and r<name>, and the trail dirdat/<name>.
	Name   string     `json:"name"`
	Source Connection `json:"source"`
	Target Connection `json:"target"`
	// Schemas are taken whole, and Tables one by one.
	Schemas []string     `json:"schemas,omitempty"`
	Tables  []trail.Name `json:"tables,omitempty"`
	Plugin  string       `json:"plugin"`
	// Load copies the rows that the tables have. DDL carries schema changes, and with Load creates the tables.
	Load bool `json:"load,omitempty"`
	DDL  bool `json:"ddl,omitempty"`
}

// Plan is what a Pipeline comes to.
type Plan struct {
	Extract  string            `json:"extract"`
	Replicat string            `json:"replicat"`
	Files    []Text            `json:"files"`
	Findings []finding.Finding `json:"findings"`
}

func (p *Pipeline) groups() [2]Group {
	return [2]Group{{paramfile.Extract, "e" + p.Name}, {paramfile.Replicat, "r" + p.Name}}
}

func (p *Pipeline) trail() string { return "dirdat/" + p.Name }

func (p *Pipeline) patterns() (all []string) {
	for _, schema := range p.Schemas {
		all = append(all, mapping.Exactly(schema)+".*")
	}
	for _, table := range p.Tables {
		all = append(all, mapping.Exactly(table.Schema)+"."+mapping.Exactly(table.Table))
	}
	return all
}

func (p *Pipeline) texts() [2]string {
	var e, r strings.Builder
	g := p.groups()
	fmt.Fprintf(&e, "EXTRACT %s\nSOURCEDB %s\nUSERIDALIAS %[1]s\nEXTTRAIL %[3]s\n", g[0].Name, session.Literal(p.Source.Address), p.trail())
	if p.Load {
		e.WriteString("INITIALLOADOPTIONS USESNAPSHOT\n")
	}
	if p.DDL {
		e.WriteString("DDL INCLUDE MAPPED\n")
	}
	for _, pattern := range p.patterns() {
		fmt.Fprintf(&e, "TABLE %s;\n", pattern)
	}
	fmt.Fprintf(&r, "REPLICAT %s\nTARGETDB %s\nUSERIDALIAS %[1]s\nGETTRUNCATES\n", g[1].Name, session.Literal(p.Target.Address))
	if p.Load && p.DDL { // it is the default, but validating lets a table be missing only where the file says so
		r.WriteString("DDL INCLUDE MAPPED\n")
	}
	r.WriteString("MAP *.*, TARGET *.*;\n")
	return [2]string{e.String(), r.String()}
}

// settle checks all that needs no database.
func (a Admin) settle(p *Pipeline) (err error) {
	switch p.Name = strings.ToLower(p.Name); {
	case !syntax.IsGroupName(p.Name) || !syntax.IsGroupName("e"+p.Name) || syntax.IsReserved("e"+p.Name) || syntax.IsReserved("r"+p.Name):
		return errors.New("a pipeline's name is a letter, then up to 30 letters, digits or underscores, and makes no keyword after e or r")
	case len(p.patterns()) == 0:
		return errors.New("choose at least one table")
	case strings.ContainsFunc(strings.Join(p.patterns(), ""), unicode.IsControl):
		return errors.New("a name with a control character can be chosen only with its whole schema")
	case !slices.Contains([]string{"pgoutput", "test_decoding", "yboutput"}, p.Plugin):
		return errors.New("the plugin is pgoutput, test_decoding or yboutput")
	}
	if p.Source, err = p.Source.split(); err != nil {
		return fmt.Errorf("the source: %w", err)
	}
	if p.Target, err = p.Target.split(); err != nil {
		return fmt.Errorf("the target: %w", err)
	}
	aliases, err := a.Aliases(login.DefaultDomain)
	for _, g := range p.groups() {
		_, absent := os.Stat(a.Home.ParamsPath(g.Name))
		if a.exists(g.Name) || a.Home.Registrations().Has(g.Name) || absent == nil || slices.ContainsFunc(aliases, func(other Alias) bool { return strings.EqualFold(other.Name, g.Name) }) {
			return fmt.Errorf("the home has a group, file, slot or alias named %s already: choose another name", g.Name)
		}
	}
	return cmp.Or(err, a.checkTrailIsFree(p.trail()))
}

// PlanPipeline validates a pipeline against its databases, and changes nothing.
func (a Admin) PlanPipeline(ctx context.Context, p Pipeline) (plan Plan, err error) {
	if err := a.settle(&p); err != nil {
		return plan, err
	}
	var files [2]*paramfile.File
	g := p.groups()
	plan = Plan{Extract: g[0].Name, Replicat: g[1].Name, Findings: []finding.Finding{}}
	for i, text := range p.texts() {
		name := a.shown(a.Home.ParamsPath(g[i].Name))
		if files[i], err = paramfile.Parse(name, strings.NewReader(text)); err != nil {
			return plan, err
		}
		plan.Files, files[i].Database = append(plan.Files, Text{File: name, Text: text}), []Connection{p.Source, p.Target}[i].database()
	}
	err = a.underGlobals(func() error {
		if a.compare(ctx, files[0].Database, files[1].Database) == nil && a.isKnownToBeOne(ctx, files[0].Database) {
			return errors.New("the source and the target are the same database: correct one of the addresses")
		}
		ofSource, layouts, err := extract.Validate(ctx, a.extract(g[0].Name), files[0])
		for _, f := range append(ofSource, finding.In(err)...) {
			if strings.Contains(f.SQL, "REPLICA IDENTITY") {
				f = finding.Warn("", "creating the pipeline runs %s, so that the table's rows can be told apart", f.SQL)
			}
			plan.Findings = append(plan.Findings, f)
		}
		ofTarget, err := replicat.Validate(ctx, a.replicat(g[1].Name), files[1], slices.Concat(layouts...))
		plan.Findings = append(append(plan.Findings, ofTarget...), finding.In(err)...)
		if p.Load {
			plan.Findings = append(plan.Findings, a.filledTables(ctx, files[1].Database, slices.Concat(layouts...))...)
		}
		return nil
	})
	return plan, err
}

// filledTables finds those at which the Replicat would stop a load, when the slot has been made already.
func (a Admin) filledTables(ctx context.Context, target paramfile.Database, tables []*trail.Table) (all []finding.Finding) {
	_ = a.On(ctx, target, func(d Database) error { // validating tells of a target or a table that cannot be read
		for _, t := range tables {
			var filled bool
			err := d.conn.QueryRow(ctx, "SELECT EXISTS (SELECT FROM "+pgx.Identifier{t.Name.Schema, t.Name.Table}.Sanitize()+")").Scan(&filled)
			if err == nil && filled {
				all = append(all, finding.New("", "target table %s has rows already: empty it, or do not copy the source's rows", t.Name))
			}
		}
		return nil
	})
	return all
}

func (a Admin) isKnownToBeOne(ctx context.Context, database paramfile.Database) (known bool) {
	_ = a.On(ctx, database, func(d Database) error { // validating meets the same fault
		at, err := d.Whereabouts(ctx)
		known = at.system != ""
		return err
	})
	return known
}

// creating keeps two pipelines from taking one name.
var creating sync.Mutex

// CreatePipeline writes the files, stores the passwords, has the tables log enough, registers the Extract and adds both groups.
// If a step fails it takes the others back, except for what the tables log.
func (a Admin) CreatePipeline(ctx context.Context, p Pipeline) (plan Plan, err error) {
	if plan, err = a.PlanPipeline(ctx, p); err != nil {
		return plan, err
	}
	if i := slices.IndexFunc(plan.Findings, func(f finding.Finding) bool { return !f.Warning }); i >= 0 {
		return plan, fmt.Errorf("nothing is made, since %w", plan.Findings[i])
	}
	var undo []func(context.Context) error
	did := func(err error, back func(context.Context) error) error {
		if err == nil {
			undo = append(undo, back)
		}
		return err
	}
	creating.Lock()
	defer creating.Unlock()
	err = a.underGlobals(func() error {
		err := a.settle(&p)
		if err == nil {
			err = a.build(ctx, &p, did)
		}
		for i := len(undo) - 1; i >= 0 && err != nil; i-- {
			err = errors.Join(err, undo[i](context.WithoutCancel(ctx)))
		}
		return err
	})
	return plan, err
}

func (a Admin) build(ctx context.Context, p *Pipeline, did func(error, func(context.Context) error) error) error {
	g, source := p.groups(), p.Source.database()
	for i, c := range []Connection{p.Source, p.Target} {
		config, err := session.Config(c.database().Address)
		if err != nil {
			return err
		}
		path, entry := a.Home.ParamsPath(g[i].Name), home.Credential{Alias: login.Alias{Domain: login.DefaultDomain, Name: g[i].Name}, User: config.User, Password: c.Password}
		err = cmp.Or(did(a.PutCredential(ctx, entry, false), func(ctx context.Context) error { return a.DeleteCredential(ctx, entry) }),
			did(home.Replace(path, []byte(p.texts()[i]), 0o600), func(context.Context) error { return os.Remove(path) }))
		if err != nil {
			return err
		}
	}
	err := a.On(ctx, source, func(d Database) error {
		for _, text := range p.patterns() {
			pattern, _ := paramfile.ParsePattern(text) // the file has been parsed
			if _, err := d.AddTrandata(ctx, pattern, Enough); err != nil {
				return err
			}
		}
		return nil
	})
	if err == nil {
		_, err = extract.Register(ctx, a.extract(g[0].Name), source, p.Plugin)
		err = did(err, func(ctx context.Context) error {
			_, err := extract.Unregister(ctx, a.extract(g[0].Name), source)
			return err
		})
	}
	if err == nil {
		_, err = a.AddExtract(ctx, g[0].Name, Begin{}, home.Setup{}, nil)
		err = did(err, func(context.Context) error { return a.forget(g[0]) })
	}
	if err == nil {
		err = a.AddTrail(ctx, g[0].Name, home.Trail{Prefix: p.trail(), Megabytes: home.DefaultMegabytes})
	}
	if err == nil {
		_, err = a.AddReplicat(ctx, g[1].Name, home.Replicat{Trail: p.trail()}, Place{})
	}
	return err
}
