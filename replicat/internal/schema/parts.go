package schema

import (
	"cmp"
	"slices"
	"strings"

	"github.com/trailgate/trailgate/internal/session"
	"github.com/trailgate/trailgate/trail"
)

const notValid = " NOT VALID"

func isIndex(part trail.Part) bool { return part.Kind == trail.Index || part.Kind == trail.UniqueIndex }

func alike(a, b trail.Part) bool { return a.Kind == b.Kind && a.SQL == b.SQL }

// find returns the part of d that is the source's part at another time. A rebuilt one has a new ID.
func find(d *trail.Definition, part trail.Part) *trail.Part {
	if i := slices.IndexFunc(d.Parts, func(p trail.Part) bool { return p.ID == part.ID || p.Name == part.Name && alike(p, part) }); i >= 0 {
		return &d.Parts[i]
	}
	return nil
}

// place returns the index of the target's part for one that the source had, or -1.
// One under another name counts if it stands for none that the source still has.
func (p *planner) place(was trail.Part) int {
	if i := slices.IndexFunc(p.have.Parts, func(have trail.Part) bool { return have.Name == was.Name }); i >= 0 {
		return i
	}
	return slices.IndexFunc(p.have.Parts, func(have trail.Part) bool {
		return alike(have, was) && !slices.ContainsFunc(p.is.Parts, func(is trail.Part) bool { return alike(is, was) })
	})
}

// removeParts also renames and validates those that stay.
func (p *planner) removeParts() {
	for _, was := range cmp.Or(p.was, &trail.Definition{}).Parts {
		i := p.place(was)
		if i < 0 {
			continue
		}
		have, is := p.have.Parts[i], find(p.is, was)
		name, index := session.Identifier(have.Name), trail.Name{Schema: p.have.Name.Schema, Table: have.Name}
		switch {
		case is == nil && have.Inherited:
		case is == nil:
			p.untie(func(t Tie) bool { return t.Index == have.Name })
			if p.have.Parts = slices.Delete(p.have.Parts, i, i+1); isIndex(have) {
				p.add("DROP INDEX %s", session.Table(index))
			} else {
				p.alter("DROP CONSTRAINT %s", name)
			}
		case is.Name != was.Name && isIndex(have):
			p.add("ALTER INDEX %s RENAME TO %s", session.Table(index), session.Identifier(is.Name))
		case is.Name != was.Name && (!have.Inherited || have.Kind != trail.Check):
			p.alter("RENAME CONSTRAINT %s TO %s", name, session.Identifier(is.Name))
		case have.Kind == trail.Check && have.SQL == is.SQL+notValid:
			p.alter("VALIDATE CONSTRAINT %s", name)
		}
	}
}

func (p *planner) addParts() {
	// A part of the target under a name of its own stands for one of the source's at most.
	spare := slices.DeleteFunc(slices.Clone(p.have.Parts), func(have trail.Part) bool {
		return slices.ContainsFunc(p.is.Parts, func(is trail.Part) bool { return is.Name == have.Name })
	})
	for _, is := range p.is.Parts {
		has := slices.ContainsFunc(p.have.Parts, func(have trail.Part) bool {
			return have.Name == is.Name || have.Kind == trail.PrimaryKey && is.Kind == trail.PrimaryKey
		})
		if i := slices.IndexFunc(spare, func(have trail.Part) bool { return alike(have, is) }); !has && i >= 0 && (is.Inherited || p.was == nil) {
			has, spare = true, slices.Delete(spare, i, i+1)
		}
		// A load builds a partition's indexes before its parent has them.
		comesWithParent := is.Inherited && p.cause == "" && (p.isPartition() || p.parent() != nil && is.Kind != trail.Check)
		switch name := session.Identifier(is.Name); {
		case p.cause == trail.BeforeLoad && (is.Kind != trail.Check || strings.HasSuffix(is.SQL, notValid)):
			// An index is quicker to build afterwards, and old rows may break a check that is not valid.
			if i := p.place(is); i >= 0 && is.Kind == trail.Check && !p.have.Parts[i].Inherited {
				p.alter("DROP CONSTRAINT %s", name)
			}
		case has || comesWithParent || p.was != nil && find(p.was, is) != nil:
		case is.Kind == trail.ForeignKey:
			if p.cause == "" {
				p.warn("the foreign key %q of %s is not carried: add it before the target takes writes of its own", is.Name, p.have.Name)
			}
		case isIndex(is):
			p.add("CREATE %s %s ON %s %s", is.Kind, name, session.Table(p.have.Name), p.clause(is.SQL))
		default:
			p.alter("ADD CONSTRAINT %s %s", name, p.clause(is.SQL))
		}
	}
}
