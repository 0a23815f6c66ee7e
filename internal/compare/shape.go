package compare

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/trailgate/trailgate/internal/catalog"
	"github.com/trailgate/trailgate/internal/session"
	"github.com/trailgate/trailgate/trail"
)

// shape is the form in which both sides' rows are set against each other: that of the target.
type shape struct {
	table *catalog.Table
	feeds []*feed
	// columns begin with the compared ones. The rest are only written, when a row is inserted.
	columns, compared []*column
	// key is empty if rows are known only by all their values.
	key []*column
	// scope is a condition on the target's rows, if constants tell the mapping's from others.
	scope string
	// noInserts is why no whole row can be made, if none can.
	noInserts string
}

// column is one of the target's. Each query calls its relation r, and names the columns by number.
type column struct {
	*catalog.Column
	number int
	family family
}

func (c *column) ref() string { return fmt.Sprint("r.c", c.number) }

// text leaves out the padding of character(n), which no comparison heeds.
func (c *column) text() string {
	if c.family == padded {
		return c.ref() + "::text"
	}
	return c.ref()
}

var cuts = regexp.MustCompile(`^(character|bit)`)

// stored is the type in which a value is as the column would hold it: rounded, but never cut short.
func (c *column) stored() string {
	if cuts.MatchString(c.Bounded) {
		return c.Unbounded
	}
	return c.Bounded
}

// held returns a value of the stored type as the column would hold it. Inside an array, padding is part of the text.
func (c *column) held(value string) string {
	if !strings.HasPrefix(c.Bounded, "character(") || c.family == padded {
		return value
	}
	return fmt.Sprintf("CASE WHEN %s::%s = %[1]s THEN %[1]s::%[2]s ELSE %[1]s END", value, c.Bounded)
}

// sought is the type in which a key is passed to either side.
func (c *column) sought() string {
	if c.family == integers || c.family == texts {
		return string(c.family)
	}
	return c.Unbounded
}

// lessons are what only the rows could tell, and made an earlier attempt start again.
type lessons struct {
	// nullKeys is set if the key that was chosen can be NULL.
	nullKeys bool
	// unset are the columns that the mapping leaves MISSING in some rows.
	unset map[string]bool
}

var errLearnt = errors.New("the table must be compared in another way")

// plan decides the job's shape.
func (j *job) plan(ctx context.Context, w *worker) (err error) {
	if j.table, err = w.describe(ctx, atTarget, j.name); err != nil {
		return err
	}
	if j.table == nil {
		return errors.New("the target has no such table")
	}
	if j.foreign { // a repair would reach into another database, perhaps the one that the source reads
		return errors.New("some of its partitions in the target are foreign tables, which are neither read nor written: detach them for the comparison")
	}
	for _, p := range j.paths {
		f, err := j.newFeed(ctx, w, p)
		if err != nil {
			return err
		}
		j.feeds = append(j.feeds, f)
	}
	if err := j.chooseColumns(); err != nil {
		return err
	}
	j.chooseKey()
	j.chooseScope()
	for _, f := range j.feeds {
		for _, c := range j.columns {
			if !j.copiesAsItIs(f, c) {
				f.relayed = true
				j.noteRounding(f, c)
			}
		}
	}
	return nil
}

func (j *job) chooseColumns() error {
	for _, f := range j.feeds {
		for name, o := range f.origins {
			if j.table.Column(name) == nil && (o.copies == nil || !o.copies.Generated) {
				return fmt.Errorf("%s has the column %q, and the target's table does not", f.source.Name, name)
			}
		}
	}
	var written []*column
	var passedOver []string
	for i := range j.table.Columns {
		c := &column{Column: &j.table.Columns[i], family: familyOf(j.table.Columns[i].Unbounded)}
		given, volatile, unknown := j.sourcesOf(c.Name)
		switch inKey := slices.Contains(slices.Concat(j.table.Keys...), c.Name); {
		case !given, c.Generated && (!inKey || unknown): // it is the target's own
		case unknown:
			passedOver, j.noInserts = append(passedOver, c.Name), fmt.Sprintf("the source's row does not tell the value of %s", c.Name)
		case volatile:
			passedOver, written = append(passedOver, c.Name), append(written, c)
		default:
			j.compared = append(j.compared, c)
		}
	}
	if len(passedOver) > 0 {
		j.result.note("not compared, since more than the source's row decides the value: %s", strings.Join(passedOver, ", "))
	}
	j.columns = slices.Concat(j.compared, written)
	for i, c := range j.columns {
		c.number = i
	}
	return nil
}

// sourcesOf tells whether any feed gives a column a value, and whether that can be computed again.
func (j *job) sourcesOf(name string) (given, volatile, unknown bool) {
	unknown = j.unset[name]
	for _, f := range j.feeds {
		o, has := f.origins[name]
		given, volatile, unknown = given || has, volatile || o.volatile, unknown || !has || o.looksUp
	}
	return given, volatile, unknown
}

// chooseKey need not find a unique one: all rows of a key are compared together.
func (j *job) chooseKey() {
	if j.nullKeys {
		return
	}
	var fallback []*column
	for i, names := range append(slices.Clone(j.table.Keys), j.feeds[0].key) {
		var key []*column
		for _, c := range j.compared {
			if slices.Contains(names, c.Name) && (c.Equals != "" || i < len(j.table.Keys)) {
				key = append(key, c)
			}
		}
		switch {
		case len(key) < len(names) || len(key) == 0:
		case !slices.ContainsFunc(key, func(c *column) bool { return !c.NotNull }):
			j.key = key
			return
		case fallback == nil || i == len(j.table.Keys):
			fallback = key
		}
	}
	j.key = fallback
}

// chooseScope looks for constants in a key, such as the region of a table that several sources share.
func (j *job) chooseScope() {
	var scopes []string
	for _, f := range j.feeds {
		var terms []string
		for _, c := range j.compared {
			if v := f.origins[c.Name].constant; v.Kind == trail.Text && (slices.Contains(j.key, c) || slices.Contains(f.key, c.Name)) {
				terms = append(terms, fmt.Sprintf("%s %s %s::%s", session.Identifier(c.Name), c.equals(), session.Literal(string(v.Text)), c.stored()))
			}
		}
		if terms == nil {
			return
		}
		scopes = append(scopes, strings.Join(terms, " AND "))
	}
	j.scope = "(" + strings.Join(slices.Compact(scopes), " OR ") + ")"
}

func (c *column) equals() string {
	if c.Equals == "" {
		return "="
	}
	return c.Equals
}

// copiesAsItIs reports whether the source has the very text and hash that the target should have.
func (j *job) copiesAsItIs(f *feed, c *column) bool {
	from := f.origins[c.Name].copies
	switch {
	case from == nil:
		return false
	case natives[c.family] != "":
		return familyOf(from.Unbounded) == c.family
	}
	// From PostgreSQL 12 on, a float is printed with fewer digits, inside other types too.
	printsAlike := j.source.Postgres < 12 == (j.target.Postgres < 12) || senders[c.family] != "" && c.family != "real" && c.family != "double precision"
	return printsAlike && (from.Bounded == c.Bounded || from.Unbounded == c.Unbounded && c.Bounded == c.Unbounded)
}

func (j *job) noteRounding(f *feed, c *column) {
	if from := f.origins[c.Name].copies; from != nil && from.Bounded != c.Bounded && natives[c.family] == "" {
		j.result.note("%s is %s on the source, and is compared as the target's %s would hold it", c.Name, from.Type, c.Type)
	}
}

// hasOwnValues reports whether deleting a row would lose more than an insert from the source gives back.
func (s *shape) hasOwnValues() bool {
	return slices.ContainsFunc(s.table.Columns, func(own catalog.Column) bool {
		return !own.Generated && !slices.ContainsFunc(s.compared, func(c *column) bool { return c.Name == own.Name })
	})
}

// ignoresExtra reports whether rows that only the target has are as they should be.
func (j *job) ignoresExtra() bool {
	return j.Extra == IgnoreExtra || j.Extra == ReportExtra && slices.ContainsFunc(j.feeds, func(f *feed) bool { return f.keepsDeleted })
}

// rowKey returns the SQL for the values by which a row is found again: those of the key, or else its hash.
func (j *job) rowKey() []string {
	if j.key == nil {
		return []string{j.hasher.of(j.compared)}
	}
	return textsOf(j.key)
}

func textsOf(columns []*column) (sql []string) {
	for _, c := range columns {
		sql = append(sql, c.text())
	}
	return sql
}
