package paramfile

import (
	"cmp"
	"slices"
	"strings"

	"github.com/trailgate/trailgate/internal/rule"
	"github.com/trailgate/trailgate/internal/syntax"
)

var conflictOptions = []keyword{
	{names: "COMPARECOLS", process: Replicat, arguments: "(ON UPDATE columns, ON DELETE columns)", byDefault: "KEY", read: readBeforeColumns,
		help: "The columns that must still have their values from before the change: KEY, KEYANDMOD, KEYINCLUDING (column, ...), ALL or ALLEXCLUDING (column, ...). See [conflicts](active-active.md#detecting-conflicts)."},
	{names: "GETBEFORECOLS", process: Extract, arguments: "(ON UPDATE columns, ON DELETE columns)", read: readBeforeColumns,
		help: "Makes sure that the source logs those values, and that the trail has them."},
	{names: "RESOLVECONFLICT", process: Replicat, arguments: "(type, (DEFAULT or name, method [, COLS (column, ...)])...)", read: readResolutions,
		help: "What is done about [one type of conflict](active-active.md#resolving-conflicts)."},
}

func readBeforeColumns(p *parser, outer *syntax.Args) {
	c := &p.rule.Options.Conflicts
	for args, first := outer.Parenthesized("(ON UPDATE ALL, ON DELETE ALL)"), true; first || args.More(); first = false {
		args.Choice("ON")
		befores := &c.Delete
		if args.Choice("UPDATE", "DELETE") == "UPDATE" {
			befores = &c.Update
		}
		if befores.Kind != 0 {
			args.Failf("ON %s is given twice", args.Shown())
		}
		switch befores.Kind = rule.BeforesKind(slices.Index(rule.BeforesNames, args.Choice(rule.BeforesNames...)) + 1); {
		case befores.Kind == rule.KeyIncluding, befores.Kind == rule.AllExcluding:
			befores.Columns = readColumnList(args)
		case befores.Kind == rule.KeyAndChanged && befores == &c.Delete:
			args.Failf("a delete changes no column, so it takes no KEYANDMOD: use KEY, KEYINCLUDING or ALL")
		}
	}
}

// methodsOf has those that suit each type.
var methodsOf = [rule.ConflictTypes][]string{
	rule.InsertRowExists:  rule.MethodNames[:rule.UseDelta],
	rule.UpdateRowExists:  rule.MethodNames,
	rule.UpdateRowMissing: rule.MethodNames[:rule.UseMax],
	rule.DeleteRowExists:  rule.MethodNames[:rule.UseMax],
	rule.DeleteRowMissing: rule.MethodNames[rule.Keep:rule.UseMax],
}

// If one group could change what another is ranked by, the sites would rank that one differently.
const sharedColumn = "the column %q is named twice, and can belong to only one group: one that USEMAX or USEMIN names belongs to that group"

func readResolutions(p *parser, outer *syntax.Args) {
	args := outer.Parenthesized("(type, (DEFAULT, method))")
	i := slices.Index(rule.ConflictNames, args.Choice(rule.ConflictNames...))
	if i < 0 {
		return
	}
	conflict, all := rule.Conflict(i), &p.rule.Options.Conflicts.Resolutions[i]
	if *all != nil {
		args.Failf("a statement has one RESOLVECONFLICT for %s; put all its groups of columns there", conflict)
	}
	var named, defaults []rule.Resolution
	taken := map[string]bool{}
	for first := true; first || args.More(); first = false {
		r := readResolution(args.Parenthesized("(DEFAULT, method)"), conflict)
		for _, column := range r.Columns {
			if taken[column] {
				args.Failf(sharedColumn, column)
			}
			taken[column] = true
		}
		if r.Columns != nil {
			named = append(named, r)
		} else if defaults = append(defaults, r); len(defaults) > 1 {
			args.Failf("only one group can be without COLS")
		}
	}
	for _, r := range defaults {
		if i := slices.IndexFunc(r.By, func(column string) bool { return taken[column] }); i >= 0 {
			args.Failf(sharedColumn, r.By[i])
		}
	}
	if *all = append(named, defaults...); defaults == nil && conflict == rule.InsertRowExists {
		args.Failf("%s needs a DEFAULT group, for the columns that no COLS names", conflict)
	}
}

func readResolution(args *syntax.Args, conflict rule.Conflict) (r rule.Resolution) {
	name := args.Text("DEFAULT or a name for the group of columns")
	if slices.Contains(rule.MethodNames, strings.ToUpper(name)) && !slices.Contains(rule.MethodNames, args.Peek()) {
		args.Failf("expected DEFAULT or a name before %s", args.Shown())
	}
	r.Method = rule.Method(max(slices.Index(rule.MethodNames, args.Choice(methodsOf[conflict]...)), 0))
	if r.Method.Ranks() {
		r.By = readColumnList(args)
	} else if args.Peek() == "(" {
		args.Failf("%s takes its columns after COLS, as in (name, %[1]s, COLS (a, b))", r.Method)
	}
	if args.Accept("COLS") {
		if conflict != rule.InsertRowExists && conflict != rule.UpdateRowExists {
			args.Failf("%s concerns the whole row, so it takes no COLS", conflict)
		}
		r.Columns = readColumnList(args)
		for _, column := range r.By {
			if !slices.Contains(r.Columns, column) {
				r.Columns = append(r.Columns, column)
			}
		}
	}
	_ = args.Finish() // the statement shares the error
	return r
}

// concludeConflicts refuses a resolution that would never be asked.
func (p *parser) concludeConflicts(o *rule.Options, place *Finding) {
	c := &o.Conflicts
	if p.Process != Replicat || !c.Stated() {
		return
	}
	o.NeedsCommit = true // for the log
	updates := c.Resolutions[rule.UpdateRowExists]
	readsColumns := slices.ContainsFunc(updates, func(r rule.Resolution) bool { return r.Method >= rule.UseMax })
	// Such a group would lose its changes whenever another had a conflict.
	dropsUnseen := slices.ContainsFunc(updates, func(r rule.Resolution) bool { return r.Method == rule.Keep || r.Method == rule.KeepAndDiscard })
	switch {
	case o.KeepsDeleted() || o.InsertUpdates || o.UpdateInserts:
		p.add(place, syntax.Invalid, "conflicts cannot be told where changes become other changes, as under INSERTALLRECORDS: remove one of the two")
	case updates != nil && (!readsColumns || dropsUnseen) && cmp.Or(c.Update.Kind, rule.KeyOnly) == rule.KeyOnly:
		p.add(place, syntax.Invalid, "the key alone shows no UPDATEROWEXISTS to OVERWRITE, IGNORE or DISCARD: add COMPARECOLS (ON UPDATE ALL)")
	case c.Resolutions[rule.DeleteRowExists] != nil && cmp.Or(c.Delete.Kind, rule.KeyOnly) == rule.KeyOnly:
		p.add(place, syntax.Invalid, "the key alone shows no DELETEROWEXISTS: add ON DELETE ALL to COMPARECOLS")
	}
}
