package paramfile

import (
	"github.com/trailgate/trailgate/internal/syntax"
)

// DDL says which schema changes a group passes on.
type DDL struct {
	// Mapped is INCLUDE MAPPED or INCLUDE ALL.
	Mapped bool
	// Includes, if there are any, narrow that down. Excludes win over them.
	Includes, Excludes []DDLClause
}

// DDLClause selects the changes that meet all of its conditions.
type DDLClause struct {
	// Operation is CREATE, ALTER, DROP, or empty for all.
	Operation string
	// Table is zero for all.
	Table Pattern
}

var schemaParameters = []keyword{
	{names: "DDL", arguments: "[INCLUDE or EXCLUDE [MAPPED or ALL] [OPTYPE CREATE, ALTER or DROP] [OBJNAME schema.table]]...", byDefault: "off in Extract, on in Replicat", read: readDDL,
		help: "Carries the [schema changes](schema.md) of the group's tables. EXCLUDE wins over INCLUDE."},
	{names: "SEQUENCE", process: Extract, arguments: "schema.sequence;", read: readSequence,
		help: "Samples the [sequences](schema.md#sequences) that match into the trail named before it. A Replicat's MAP statements take them as they take tables."},
}

func readDDL(p *parser, args *syntax.Args) {
	p.DDL.Mapped = true
	for args.More() {
		list := &p.DDL.Includes
		if args.Choice("INCLUDE", "EXCLUDE") == "EXCLUDE" {
			list = &p.DDL.Excludes
		}
		if clause, selects := p.readDDLClause(args, list == &p.DDL.Includes); selects {
			*list = append(*list, clause)
		}
	}
}

// readDDLClause reports whether the clause can select anything that is carried.
func (p *parser) readDDLClause(args *syntax.Args, includes bool) (c DDLClause, selects bool) {
	selects = true
	for first := true; first || args.More() && args.Peek() != "INCLUDE" && args.Peek() != "EXCLUDE"; first = false {
		switch option := args.Choice("MAPPED", "ALL", "OPTYPE", "OBJNAME", "UNMAPPED", "OTHER", "OBJTYPE", "INSTR", "INSTRCOMMENTS", "INSTRWORDS", "STAYMETADATA", "EVENTACTIONS"); option {
		case "MAPPED":
		case "ALL":
			if includes {
				p.noticef(args, "ALL has no effect beyond MAPPED: only the group's own tables are followed")
			}
		case "OPTYPE":
			c.Operation = args.Choice("CREATE", "ALTER", "DROP")
		case "OBJNAME":
			c.Table = p.readPattern(args, "")
		case "UNMAPPED", "OTHER":
			if selects = false; includes {
				args.FailAs(syntax.Unsupported, "INCLUDE %s is refused: only the group's own tables are followed", option)
			}
		default:
			args.FailAs(syntax.Unsupported, "%s is refused: a change is captured as a table's definition, and not as a statement; select by OPTYPE and OBJNAME", args.Shown())
			args.SkipRest()
		}
	}
	return c, selects
}

func readSequence(p *parser, args *syntax.Args) {
	p.Sequences = append(p.Sequences, Rule{Where: args.Where(), Source: p.readPattern(args, ""), Trail: max(p.rule.Trail, 0)})
}
