package schema

import (
	"slices"
	"strings"

	"github.com/trailgate/trailgate/internal/session"
	"github.com/trailgate/trailgate/trail"
)

func texts(labels []trail.Label) []string {
	all := make([]string, len(labels))
	for i, label := range labels {
		all[i] = label.Text
	}
	return all
}

func (p *planner) conformEnums() {
	for _, is := range p.is.Enums {
		was := is
		if p.was != nil {
			if i := slices.IndexFunc(p.was.Enums, func(e trail.Enum) bool { return e.ID == is.ID }); i >= 0 {
				was = p.was.Enums[i]
			}
		}
		p.renamedTypes[was.Name.String()] = was.Name != is.Name
		labels, exists := p.Labels[is.Name]
		if old, hasOld := p.Labels[was.Name]; hasOld && was.Name != is.Name {
			if exists { // no table had it when the source got rid of it, or this fails
				p.add("DROP TYPE %s", session.Table(is.Name))
			}
			p.move("TYPE", was.Name, is.Name)
			labels, exists = old, true
		}
		if exists {
			p.conformLabels(was, is, slices.Clone(labels))
			continue
		}
		labels = texts(is.Labels)
		for i := range labels {
			labels[i] = session.Literal(labels[i])
		}
		p.needSchema(is.Name.Schema)
		p.add("CREATE TYPE %s AS ENUM (%s)", session.Table(is.Name), strings.Join(labels, ", "))
	}
}

func (p *planner) conformLabels(was, is trail.Enum, have []string) {
	name := session.Table(is.Name)
	for i, label := range is.Labels {
		if slices.Contains(have, label.Text) {
			continue
		}
		if j := slices.IndexFunc(was.Labels, func(l trail.Label) bool { return l.ID == label.ID && slices.Contains(have, l.Text) }); j >= 0 {
			p.add("ALTER TYPE %s RENAME VALUE %s TO %s", name, session.Literal(was.Labels[j].Text), session.Literal(label.Text))
			have[slices.Index(have, was.Labels[j].Text)] = label.Text
			continue
		}
		place := ""
		if i > 0 {
			place = " AFTER " + session.Literal(is.Labels[i-1].Text)
		} else if len(have) > 0 {
			place = " BEFORE " + session.Literal(have[0])
		}
		p.add("ALTER TYPE %s ADD VALUE %s%s", name, session.Literal(label.Text), place)
	}
}
