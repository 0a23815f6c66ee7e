// Package compare finds the rows in which a target differs from its source, and repairs them.
//
// A table goes through up to four steps, each of which handles only what the one before could not clear:
//
//	sum      each server adds up its rows' hashes by range (scan.go)
//	list     the rows of the ranges that differ are set against each other (ledger.go)
//	recheck  those that differ are read again, around a wait for the pipeline (recheck.go)
//	repair   what is confirmed is put right, while the table's writers wait (repair.go)
//
// The first two share no snapshot and only name suspects. Every verdict rests on the values' text.
package compare

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/hashicorp/go-hclog"
	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"

	"github.com/trailgate/trailgate/internal/login"
	"github.com/trailgate/trailgate/internal/mysql"
	"github.com/trailgate/trailgate/internal/session"
	"github.com/trailgate/trailgate/paramfile"
	"github.com/trailgate/trailgate/trail"
)

// Options say what to compare, and how. The zero value compares all tables and changes nothing.
type Options struct {
	// From and To are the databases' addresses, where no group's file gives them.
	From, To string
	// Tables are patterns of the source's tables.
	Tables []paramfile.Pattern
	// Exact fetches all values, and trusts no hash.
	Exact bool
	Extra ExtraRows
	// Show is how many rows are named for each table.
	Show int

	// Workers is how many queries run at a time.
	Workers int
	// FetchSize is how many rows a cursor fetches at a time. With zero they stream.
	FetchSize int
	// ParallelQuery is how many helpers a server may give each query. It then divides the tables itself.
	ParallelQuery int

	Repair, DryRun bool
	// Force repairs though a Replicat of the table cannot be waited for.
	Force bool
	// BatchSize is how many rows one transaction repairs.
	BatchSize int
}

// ExtraRows is what becomes of the rows that only the target has.
type ExtraRows string

// By default they are differences, and a repair deletes them unless they may be someone else's.
const (
	ReportExtra ExtraRows = ""
	IgnoreExtra ExtraRows = "ignore"
	DeleteExtra ExtraRows = "delete"
)

// MaxWorkers and MaxRows bound the options that count those.
const (
	MaxWorkers = 256
	MaxRows    = 1_000_000
)

const (
	defaultWorkers = 4
	defaultShow    = 10
)

// Pipeline is the two databases, and what lies between them.
type Pipeline struct {
	Source, Target *pgx.ConnConfig
	// MySQL takes the place of Source, if that is MySQL or OceanBase.
	MySQL *mysql.Address
	// Replicat is the file of the group through whose mapping the tables are compared. Without one they go by name.
	Replicat *paramfile.File
	// Extract, if it is known, writes that group's trail, which is number Trail in its file.
	Extract *paramfile.File
	Trail   int
	// Neighbours are the files of the home's other Replicats that write to the target.
	Neighbours []*paramfile.File
	// Follow tells of any Replicat of the target.
	Follow func(ctx context.Context, group string) Follower
	// Peers tells of the Replicats that bring other sites' changes to either database, if the tables are replicated both ways.
	Peers func(ctx context.Context, tables []trail.Name) []Follower
	Log   hclog.Logger
}

// SetSource takes an address of any kind.
func (p *Pipeline) SetSource(address string) (err error) {
	if login.IsMySQL(address) {
		p.MySQL = &mysql.Address{}
		*p.MySQL, err = mysql.ParseAddress(address)
	} else {
		p.Source, err = session.Config(address)
	}
	return err
}

// comparison is one run.
type comparison struct {
	Pipeline
	Options
	source, target server
	crew           *crew
	hasher         hasher
	writers        *writers
	marks          marks
}

// Run compares the tables. A table that cannot be compared is part of the result, and no error.
func Run(ctx context.Context, p Pipeline, opts Options) (Result, error) {
	opts.Workers, opts.Show = cmp.Or(opts.Workers, defaultWorkers), cmp.Or(opts.Show, defaultShow)
	c := &comparison{Pipeline: p, Options: opts, crew: newCrew(p, opts)}
	defer c.crew.close()
	pairings, err := c.prepare(ctx)
	if err != nil {
		return Result{}, err
	}
	result := Result{Repair: opts.Repair, DryRun: opts.DryRun, Tables: make([]Table, len(pairings))}
	if err := c.compareAll(ctx, pairings, result.Tables); err != nil {
		return Result{}, err
	}
	if err := c.tryAgain(ctx, result.Tables); err != nil {
		return Result{}, err
	}
	if !slices.ContainsFunc(result.Tables, func(t Table) bool { return t.Skipped == "" }) {
		return Result{}, errors.New("no table can be compared: " + result.Tables[0].line(result))
	}
	result.Notes = c.writers.doubts
	return result, nil
}

// prepare makes every refusal before anything is read or written.
func (c *comparison) prepare(ctx context.Context) (pairings []*pairing, err error) {
	err = c.crew.do(ctx, func(w *worker) (err error) {
		if err = c.survey(ctx, w); err == nil {
			pairings, err = c.pair(ctx, w)
		}
		if err == nil {
			c.writers, err = c.findWriters(ctx, w, pairings)
		}
		return err
	})
	if err != nil || len(c.writers.following) == 0 {
		return pairings, err
	}
	// Loads and schema changes may be on their way.
	if err := c.writers.catchUp(ctx); err != nil {
		return nil, err
	}
	return c.pairAgain(ctx)
}

func (c *comparison) pairAgain(ctx context.Context) (pairings []*pairing, err error) {
	err = c.crew.do(ctx, func(w *worker) (err error) { pairings, err = c.pair(ctx, w); return err })
	return pairings, err
}

func (c *comparison) compareAll(ctx context.Context, pairings []*pairing, results []Table) error {
	tables, ctx := errgroup.WithContext(ctx)
	tables.SetLimit(c.Workers)
	for i, p := range pairings {
		tables.Go(func() error { return c.compare(ctx, p, &results[i]) })
	}
	return tables.Wait()
}

// tryAgain gives a second chance to the tables that failed, one at a time. A schema change may
// have been in flight, a connection lost, or a foreign key may have needed another table's repair.
func (c *comparison) tryAgain(ctx context.Context, results []Table) error {
	if !slices.ContainsFunc(results, func(t Table) bool { return t.Problem != "" }) {
		return nil
	}
	if err := c.crew.do(ctx, func(w *worker) error { return c.writers.await(ctx, w) }); err != nil {
		return err
	}
	pairings, err := c.pairAgain(ctx)
	for i := 0; i < len(results) && err == nil; i++ {
		t := &results[i]
		if t.Problem == "" {
			continue
		}
		if at := slices.IndexFunc(pairings, func(p *pairing) bool { return p.name == t.Target }); at >= 0 {
			err = c.compare(ctx, pairings[at], t)
		} else {
			*t = Table{Sources: t.Sources, Target: t.Target, Skipped: "it has been dropped or renamed meanwhile"}
		}
	}
	return err
}

// compare fills in a table's result. Its error ends the whole run.
func (c *comparison) compare(ctx context.Context, p *pairing, result *Table) error {
	for learnt := (lessons{unset: map[string]bool{}}); ; {
		result.restart(p, c.DryRun)
		j := &job{comparison: c, pairing: p, result: result, lessons: &learnt}
		err := j.run(ctx)
		skip, skipped := errors.AsType[incomparable](err)
		switch {
		case err == nil:
		case ctx.Err() != nil:
			return ctx.Err()
		case errors.Is(err, errPipeline):
			return err
		case errors.Is(err, errLearnt):
			continue
		case skipped:
			result.Skipped = string(skip)
		default:
			result.Problem = explain(err)
		}
		result.finish()
		return nil
	}
}

// incomparable is why a target table is not meant to have its source's rows.
type incomparable string

func (i incomparable) Error() string { return string(i) }

func explain(err error) string {
	if session.Code(err) == session.InsufficientPrivilege {
		return err.Error() + "; grant the role what it lacks or, against row-level security, give it BYPASSRLS"
	}
	return err.Error()
}

// job is the work on one target table.
type job struct {
	*comparison
	*pairing
	*lessons
	shape
	// mu guards the result and the lessons, while the table is scanned.
	mu     sync.Mutex
	result *Table
	// refused are confirmed differences whose repair the target has rejected, for now.
	refused []*suspect
	// quiet is set if a repair sets off no triggers and checks no foreign keys.
	quiet bool
}

func (j *job) run(ctx context.Context) error {
	if err := j.crew.do(ctx, func(w *worker) error { return j.plan(ctx, w) }); err != nil {
		return err
	}
	suspects, err := j.scan(ctx)
	if suspects == nil {
		return err
	}
	defer suspects.close()
	return j.crew.do(ctx, func(w *worker) error {
		if err := suspects.unmatched(recheckSize, func(keys []string) error { return j.recheck(ctx, w, keys) }); err != nil {
			return err
		}
		return j.repairRefused(ctx, w)
	})
}

func nameOf(names []trail.Name) string {
	if len(names) == 1 {
		return names[0].String()
	}
	return names[0].String() + " and " + count(int64(len(names)-1), "other table")
}
