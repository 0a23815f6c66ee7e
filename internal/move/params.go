package move

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/trailgate/trailgate/internal/checkpoint"
	"github.com/trailgate/trailgate/internal/home"
	"github.com/trailgate/trailgate/internal/ops"
	"github.com/trailgate/trailgate/internal/session"
	"github.com/trailgate/trailgate/paramfile"
	"github.com/trailgate/trailgate/trail"
)

// Pace bounds the load's share of the source. Zero is the default, or what an earlier run was given.
type Pace struct {
	// Workers also build indexes.
	Workers            int `json:"workers,omitempty"`
	MegabytesPerSecond int `json:"megabytes_per_second,omitempty"`
}

// options are those of INITIALLOADOPTIONS, each after a comma.
func (p Pace) options() (text string) {
	if p.Workers > 0 {
		text += fmt.Sprint(", WORKERS ", p.Workers)
	}
	if p.MegabytesPerSecond > 0 {
		text += fmt.Sprint(", MAXMEGABYTESPERSEC ", p.MegabytesPerSecond)
	}
	return text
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

var inQuotes = strings.NewReplacer(`"`, `""`, `*`, `\*`, `?`, `\?`)

// exactly returns the pattern that matches only one name.
func exactly(name trail.Name) string {
	return `"` + inQuotes.Replace(name.Schema) + `"."` + inQuotes.Replace(name.Table) + `"`
}

// statementFor names one table or sequence. A statement cannot hold a line end, so ? stands for that.
func statementFor(keyword string, name trail.Name) string {
	return keyword + " " + strings.NewReplacer("\n", "?", "\r", "?").Replace(exactly(name)) + ";"
}

// extractText returns the Extract's file, with some more statements at its end.
func (m *mover) extractText(more ...string) string {
	name := m.extract().Name
	lines := []string{"EXTRACT " + name, "SOURCEDB " + session.Literal(m.From), "USERIDALIAS " + name, "EXTTRAIL " + m.trail(), "DDL INCLUDE MAPPED"}
	if m.Direction == forth {
		lines = append(lines, "INITIALLOADOPTIONS USESNAPSHOT"+m.Pace.options())
	}
	for _, pattern := range m.Excludes {
		lines = append(lines, "TABLEEXCLUDE "+pattern+";")
	}
	for _, pattern := range m.Tables {
		lines = append(lines, "TABLE "+pattern+";")
	}
	return strings.Join(append(lines, more...), "\n") + "\n"
}

func (m *mover) replicatText() string {
	return fmt.Sprintf("REPLICAT %s\nTARGETDB %s\nUSERIDALIAS %[1]s\nGETTRUNCATES\nMAP *.*, TARGET *.*;\n", m.replicat().Name, session.Literal(m.To))
}

// draft reads a group's file from the home or, as long as it is not there, from a text.
func (m *mover) draft(g ops.Group, text string, e end) (*paramfile.File, error) {
	params, err := paramfile.Load(string(m.Home), m.Home.ParamsPath(g.Name))
	if errors.Is(err, fs.ErrNotExist) {
		params, err = paramfile.Parse(g.Name+".prm", strings.NewReader(text))
	}
	if err == nil {
		params.Database.Address = e.address()
	}
	return params, err
}

// writeParams spares a file that exists: its owner may have edited it.
func (m *mover) writeParams(g ops.Group, text string) error {
	path := m.Home.ParamsPath(g.Name)
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return home.Replace(path, []byte(text), 0o600)
}

// changePace adds a line to the Extract's file, where the last one counts.
func (m *mover) changePace(ctx context.Context, p Pace) error {
	var change Pace
	if p.Workers > 0 && p.Workers != m.Pace.Workers {
		change.Workers, m.Pace.Workers = p.Workers, p.Workers
	}
	if p.MegabytesPerSecond > 0 && p.MegabytesPerSecond != m.Pace.MegabytesPerSecond {
		change.MegabytesPerSecond, m.Pace.MegabytesPerSecond = p.MegabytesPerSecond, p.MegabytesPerSecond
	}
	if change == (Pace{}) {
		return nil
	}
	path := m.Home.ParamsPath(m.extract().Name)
	text, err := os.ReadFile(path)
	if err == nil {
		err = home.Replace(path, fmt.Appendf(text, "\nINITIALLOADOPTIONS%s\n", change.options()[1:]), 0o600)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return errors.Join(m.save(), m.groups.stop(ctx, m.extract()))
}

// chooseName takes the first that the home has no files of, and the target no checkpoint. Either
// may be from a sync that was given up, and the latter from one that brings other tables.
func (m *mover) chooseName(ctx context.Context) error {
	return m.target.on(ctx, func(conn *pgx.Conn) error {
		rows, err := checkpoint.All(ctx, conn)
		taken := func() bool {
			return m.homeKnows(m.extract()) || m.homeKnows(m.replicat()) || slices.ContainsFunc(rows, func(r checkpoint.Row) bool { return r.Group == m.replicat().Name })
		}
		m.Name = string(m.Direction)
		for n := 2; taken(); n++ {
			m.Name = fmt.Sprint(m.Direction, n)
		}
		return err
	})
}

func (m *mover) homeKnows(g ops.Group) bool {
	_, err := os.Stat(m.Home.ParamsPath(g.Name))
	return err == nil || m.Home.Extracts().Has(g.Name) || m.Home.Replicats().Has(g.Name) || m.Home.Registrations().Has(g.Name)
}
