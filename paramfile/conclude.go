package paramfile

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/trailgate/trailgate/internal/login"
	"github.com/trailgate/trailgate/internal/rule"
	"github.com/trailgate/trailgate/internal/syntax"
)

// Complete returns an error if the file lacks something that its group needs to run.
func (f *File) Complete() error {
	database, statement := "SOURCEDB", "TABLE public.*;"
	if f.Process == Replicat {
		database, statement = "TARGETDB", "MAP public.*, TARGET public.*;"
	}
	switch {
	case f.Process == Manager || f.Process == Path:
		return nil
	case f.Running.Passthru && !f.Running.Pump:
		return errors.New("PASSTHRU is for a pump, which ADD EXTRACT makes with EXTTRAILSOURCE: remove the line")
	case f.Running.Pump && len(f.Trails) == 0:
		return errors.New("the file needs lines such as: RMTHOST host, PORT 7809 and RMTTRAIL dirdat/rt")
	case f.Running.Passthru && len(f.Rules) == 0:
		return nil
	case !f.Running.Pump && f.Database.Address == "" && f.Running.Alias.Name == "":
		return fmt.Errorf("the file needs a line such as: %s 'postgres://user@host/database'", database)
	case f.Process == Extract && len(f.Trails) == 0:
		return errors.New("the file needs a line such as: EXTTRAIL dirdat/aa")
	case len(f.Rules) == 0:
		return fmt.Errorf("the file needs a line such as `%s`", statement)
	}
	for i, trail := range f.Trails {
		if f.Process == Extract && !slices.ContainsFunc(f.Rules, func(r Rule) bool { return r.Trail == i }) {
			return fmt.Errorf("the file needs a TABLE statement after EXTTRAIL %s", trail)
		}
	}
	return nil
}

// conclude settles what depends on the whole file, and sorts the findings.
func (p *parser) conclude() {
	if len(p.faults()) > 0 { // the statement that they were for may be the faulty one
		p.unused = nil
	}
	for _, place := range p.unused {
		p.add(place, syntax.Ignored, "%s has no effect: it applies only to the TABLE or MAP statements after it", place.Message)
	}
	if len(p.Trails) < 2 {
		p.Excludes = append(p.Excludes, p.trailExcludes[0]...)
		clear(p.trailExcludes)
	}
	for i := range p.Rules {
		p.concludeRule(&p.Rules[i], p.places[i])
	}
	p.concludeShipping()
	p.concludeLoad()
	p.concludeKafka()
	p.concludeBinlog()
	for number, place := range p.numbers {
		p.add(place, syntax.Ignored, "REPERROR %s has no effect: no error has that number here; give a SQLSTATE, such as 23505", number)
	}
	if p.Apply.Parallelism > 1 && p.Apply.NoBatchSQL {
		p.add(p.parallelism, syntax.Ignored, "APPLY_PARALLELISM has no effect: the Replicat runs with NOBATCHSQL, which keeps all changes in order")
	}
	if p.Process != Manager {
		p.Running.Manager = rule.Manager{}
	}
	if p.Database.Address != "" {
		p.Database.Address = login.With(p.Database.Address, p.user, p.password)
	}
	slices.SortStableFunc(p.findings, func(a, b *Finding) int {
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line), cmp.Compare(a.Column, b.Column))
	})
	// A macro's fault is met at each call.
	p.findings = slices.CompactFunc(p.findings, func(a, b *Finding) bool { return *a == *b })
}

func (p *parser) concludeRule(r *Rule, place *Finding) {
	o := &r.Options
	if r.Trail < 0 && len(p.Trails) > 1 {
		p.add(place, syntax.Invalid, "a TABLE belongs to the trail named before it, and this one has none")
	}
	r.Trail = max(r.Trail, 0)
	r.Excludes = p.trailExcludes[r.Trail]
	for i, response := range o.Responses {
		if response.Action == rule.RetryOp {
			o.Responses[i].Delay = p.retryDelay
		}
	}
	for _, filter := range o.Filters {
		delete(p.numbers, filter.Raises)
		for op := rule.Inserts; op <= rule.Deletes && o.FirstMatch; op <<= 1 {
			if filter.Tested&op == 0 && !o.Ignores(op) {
				p.add(place, syntax.Invalid, "under FIRSTMATCH, this statement would take other statements' rows for the changes that its FILTER does not test: remove ON and IGNORE")
			}
		}
	}
	p.concludeLoops(o, place)
	if p.concludeConflicts(o, place); r.Exception != nil {
		p.concludeConflicts(&r.Exception.Options, place)
	}
	voids := o.Responses.Has(rule.TransDiscard, rule.TransException) || o.Events&rule.IgnoreTransaction != 0
	switch {
	case voids && p.Running.MaxTransOps > 0:
		p.add(place, syntax.Invalid, "under MAXTRANSOPS, part of a transaction may be committed already, so it cannot be discarded or ignored as a whole: remove one of the two")
	case r.Exception != nil && !o.Responses.Has(rule.Exception, rule.TransException):
		p.add(place, syntax.Ignored, "the exceptions mapping has no effect: put REPERROR (DEFAULT, EXCEPTION) before this MAP")
	}
	o.NeedsCommit = o.NeedsCommit || voids || o.Responses.Has(rule.TransAbort) || r.Exception != nil && r.Exception.Options.NeedsCommit
}
