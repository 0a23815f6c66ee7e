package move

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/trailgate/trailgate/internal/checkpoint"
	"github.com/trailgate/trailgate/internal/home"
	"github.com/trailgate/trailgate/internal/mapping"
	"github.com/trailgate/trailgate/internal/ops"
	"github.com/trailgate/trailgate/internal/session"
	"github.com/trailgate/trailgate/paramfile"
	"github.com/trailgate/trailgate/trail"
)

// Limits bound what a load takes. Zero is the default, or what an earlier run was given.
type Limits struct {
	// Workers is for loading, analyzing and comparing.
	Workers            int `json:"workers,omitempty"`
	MegabytesPerSecond int `json:"megabytes_per_second,omitempty"`
	// TrailMegabytes is how far the Extract may get ahead of the Replicat.
	TrailMegabytes int `json:"trail_megabytes,omitempty"`
}

const loadOptions = "INITIALLOADOPTIONS USESNAPSHOT"

func (l Limits) loadLine() string {
	line := loadOptions
	if l.Workers > 0 {
		line += fmt.Sprint(", WORKERS ", l.Workers)
	}
	if l.MegabytesPerSecond > 0 {
		line += fmt.Sprint(", MAXMEGABYTESPERSEC ", l.MegabytesPerSecond)
	}
	return line + "\n"
}

// oneWord is a pattern that a parameter file can take for nothing else.
var oneWord = regexp.MustCompile(`^(?:"[^"\pC]*"|[\pL\pN_$*?.])+$`)

func spell(patterns []paramfile.Pattern) (all []string, err error) {
	for _, p := range patterns {
		if !oneWord.MatchString(p.String()) {
			return nil, fmt.Errorf(`%q is no pattern: put a name with spaces or punctuation in double quotes, as in shop."order lines", and give each pattern a flag of its own`, p)
		}
		all = append(all, p.String())
	}
	slices.Sort(all)
	return slices.Compact(all), nil
}

// exactly returns the pattern that matches only one name.
func exactly(name trail.Name) string {
	return mapping.Exactly(name.Schema) + "." + mapping.Exactly(name.Table)
}

// statementFor names one table or sequence. A statement cannot hold a line end, so ? stands for that.
func statementFor(keyword string, name trail.Name) string {
	return keyword + " " + strings.NewReplacer("\n", "?", "\r", "?").Replace(exactly(name)) + ";\n"
}

// extractText returns the Extract's file without its sequences. It also leaves out the given tables.
func (m *mover) extractText(without []trail.Name) string {
	var b strings.Builder
	fmt.Fprintf(&b, "EXTRACT %s\nSOURCEDB %s\nUSERIDALIAS %[1]s\nEXTTRAIL %[3]s\nDDL INCLUDE MAPPED\n", m.extract().Name, session.Literal(m.From), m.trail())
	if !m.Reversed {
		b.WriteString(m.Limits.loadLine())
	}
	for _, name := range without {
		b.WriteString(statementFor("TABLEEXCLUDE", name))
	}
	for _, pattern := range m.Excludes {
		fmt.Fprintf(&b, "TABLEEXCLUDE %s;\n", pattern)
	}
	for _, pattern := range m.Tables {
		fmt.Fprintf(&b, "TABLE %s;\n", pattern)
	}
	return b.String()
}

func (m *mover) replicatText() string {
	return fmt.Sprintf("REPLICAT %s\nTARGETDB %s\nUSERIDALIAS %[1]s\nGETTRUNCATES\nMAP *.*, TARGET *.*;\n", m.replicat().Name, session.Literal(m.To))
}

// extractParams reads the Extract's file, which may have been edited, or else what it will be.
func (m *mover) extractParams() (*paramfile.File, error) {
	params, err := paramfile.Load(string(m.Home), m.Home.ParamsPath(m.extract().Name))
	if errors.Is(err, fs.ErrNotExist) {
		params, err = paramfile.Parse(m.extract().Name+".prm", strings.NewReader(m.extractText(m.foreign)))
	}
	if err == nil {
		params.Database.Address = m.source.address()
	}
	return params, err
}

// writeParams spares a file that exists: its owner may have edited it.
func (m *mover) writeParams(ctx context.Context) error {
	sequences, err := m.origin().sequenceStatements(ctx)
	for g, text := range map[ops.Group]string{m.extract(): m.extractText(m.foreign) + sequences, m.replicat(): m.replicatText()} {
		if _, absent := os.Stat(m.Home.ParamsPath(g.Name)); err == nil && absent != nil {
			err = home.Replace(m.Home.ParamsPath(g.Name), []byte(text), 0o600)
		}
	}
	return err
}

// changeLimits takes up those that are given. The Extract reads its own only when it starts.
func (m *mover) changeLimits(ctx context.Context, given Limits) error {
	before, l := m.Limits.loadLine(), m.Limits
	m.Limits = Limits{cmp.Or(given.Workers, l.Workers), cmp.Or(given.MegabytesPerSecond, l.MegabytesPerSecond), cmp.Or(given.TrailMegabytes, l.TrailMegabytes)}
	// Only whole files are purged, so a smaller trail needs smaller ones.
	if m.Limits.fileMegabytes() != l.fileMegabytes() && m.Step != planned {
		if err := m.stop(ctx, m.extract()); err != nil {
			return err
		}
		if err := m.admin.ResizeTrail(ctx, home.Trail{Prefix: m.trail(), Megabytes: m.Limits.fileMegabytes()}, m.extract().Name); err != nil {
			return err
		}
	}
	path := m.Home.ParamsPath(m.extract().Name)
	text, err := os.ReadFile(path)
	if m.Limits.loadLine() == before || m.Reversed || errors.Is(err, fs.ErrNotExist) {
		return m.save()
	} else if err != nil {
		return err
	}
	if !bytes.Contains(text, []byte(before)) {
		return fmt.Errorf("%s has been edited: change WORKERS and MAXMEGABYTESPERSEC there, in INITIALLOADOPTIONS", path)
	}
	if err := home.Replace(path, bytes.Replace(text, []byte(before), []byte(m.Limits.loadLine()), 1), 0o600); err != nil {
		return err
	}
	return cmp.Or(m.save(), m.stop(ctx, m.extract()))
}

// changeOptions takes up those of the source's address. The Extract reads them only when it starts.
func (m *mover) changeOptions(ctx context.Context) error {
	if m.source.place == m.From {
		return nil
	}
	path, before, now := m.Home.ParamsPath(m.extract().Name), []byte(session.Literal(m.From)), []byte(session.Literal(m.source.place))
	switch text, err := os.ReadFile(path); {
	case errors.Is(err, fs.ErrNotExist), bytes.Contains(text, now):
	case err != nil:
		return err
	case !bytes.Contains(text, before):
		return fmt.Errorf("%s has been edited: give its SOURCEDB the same address as --from", path)
	default:
		if err := home.Replace(path, bytes.Replace(text, before, now, 1), 0o600); err != nil {
			return err
		}
	}
	m.From = m.source.place
	return cmp.Or(m.stop(ctx, m.extract()), m.save())
}

// chooseName takes the first that the home has no files of, and the target no checkpoint. Either
// may be from a sync that was given up, and the latter from one that brings other tables.
func (m *mover) chooseName(ctx context.Context, stem string) error {
	rows, err := ask(ctx, m.target, checkpoint.All)
	taken := func() bool {
		return slices.ContainsFunc(m.groups(), m.homeKnows) || slices.ContainsFunc(rows, func(r checkpoint.Row) bool { return r.Group == m.replicat().Name })
	}
	m.Name = stem
	for n := 2; taken(); n++ {
		m.Name = fmt.Sprint(stem, n)
	}
	return err
}

func (m *mover) homeKnows(g ops.Group) bool {
	_, err := os.Stat(m.Home.ParamsPath(g.Name))
	return err == nil || m.Home.Extracts().Has(g.Name) || m.Home.Replicats().Has(g.Name) || m.Home.Registrations().Has(g.Name)
}
