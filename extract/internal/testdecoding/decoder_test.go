package testdecoding

import (
	"bytes"
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/trailgate/trailgate/internal/catalog"
	"github.com/trailgate/trailgate/internal/fuzztest"
	"github.com/trailgate/trailgate/internal/home"
	"github.com/trailgate/trailgate/trail"
)

// lookUp knows the columns (id integer, v text): with id as the key in any
// table of the schema "keyed", with first id and then v in "rekeyed", and under FULL in any other but "unwanted".
func lookUp(_ context.Context, name trail.Name) (*Description, error) {
	table := &catalog.Table{
		Relation: catalog.Relation{Name: name, Identity: trail.IdentityFull},
		Columns:  []catalog.Column{{Name: "id", Type: "integer", BareType: "integer"}, {Name: "v", Type: "text", BareType: "text"}},
	}
	switch name.Schema {
	case "unwanted":
		return nil, nil
	case "keyed":
		table.Identity, table.IdentityKey = trail.IdentityDefault, []string{"id"}
	case "rekeyed":
		table.Identity, table.IdentityKey = trail.IdentityDefault, []string{"v"}
		return &Description{Now: table, Earlier: []home.KnownTable{{Identity: trail.IdentityDefault, Key: []string{"id"}}}}, nil
	}
	return &Description{Now: table}, nil
}

func inTransaction(t testing.TB) *Decoder {
	t.Helper()
	d := NewDecoder(1, func(_ context.Context, text []byte) ([]byte, error) { return text, nil }, lookUp)
	if _, err := d.Decode(t.Context(), 1, []byte("BEGIN 7")); err != nil {
		t.Fatal(err)
	}
	return d
}

func show(rec *trail.Record) string {
	switch {
	case rec == nil:
		return "nothing"
	case rec.Op == trail.OpCommit:
		return fmt.Sprint(rec.Commit.ID, " ", rec.Commit.XID, " ", rec.Commit.Time.UTC())
	case rec.Op == trail.OpTruncate:
		text := fmt.Sprint("restart=", rec.Truncate.RestartIdentity)
		for _, table := range rec.Truncate.Tables {
			text += " " + table.Name.String()
		}
		return text
	}
	row := func(values []trail.Value) string {
		var parts []string
		for i, v := range values {
			parts = append(parts, rec.Table.Columns[i].Name+"="+[...]string{"absent", "NULL", "<" + string(v.Text) + ">"}[v.Kind])
		}
		return strings.Join(parts, " ")
	}
	return fmt.Sprintf("%s %s (%s) (%s)", rec.Op, rec.Table.Name, row(rec.Old), row(rec.New))
}

const update = `table s.t: UPDATE: old-key: id[integer]:1 v[text]:'it''s' new-tuple: id[integer]:2 v[text]:unchanged-toast-datum`

var messages = map[string]string{
	update: `UPDATE s.t (id=<1> v=<it's>) (id=<2> v=absent)`,

	// A column that an old row leaves out is NULL under FULL, and unknown otherwise.
	`table s.t: DELETE: v[text]:''`:        `DELETE s.t (id=NULL v=<>) ()`,
	`table s.t: DELETE:`:                   `DELETE s.t (id=NULL v=NULL) ()`,
	`table keyed.t: DELETE: id[integer]:1`: `DELETE keyed.t (id=<1> v=absent) ()`,
	`table s.t: DELETE: (no-tuple-data)`:   `DELETE s.t () ()`,

	`table keyed.t: UPDATE: old-key: new-tuple: id[integer]:1 v[text]:null`:   `UPDATE keyed.t (id=absent v=absent) (id=<1> v=NULL)`,
	"table s.t: INSERT: a[text]:'null' b[text]:' new-tuple: x[text]:1\n\\'''": "INSERT s.t () (a=<null> b=< new-tuple: x[text]:1\n\\'>)",
	`table s.t: INSERT: a[bit]:B'101' b[boolean]:true c[boolean]:false`:       `INSERT s.t () (a=<101> b=<t> c=<f>)`,
	`table s.t: INSERT: a[double precision]:-Infinity b[numeric]:NaN`:         `INSERT s.t () (a=<-Infinity> b=<NaN>)`,
	`table "a.b"."we: ""ird": INSERT: "a]b: c"[s."x]:y"[]]:'{1}'`:             `INSERT "a.b"."we: ""ird" () (a]b: c=<{1}>)`,

	`table s.a, unwanted.b, s."c, d": TRUNCATE: restart_seqs cascade`: `restart=true s.a s."c, d"`,
	`table s.a: TRUNCATE: (no-flags)`:                                 `restart=false s.a`,
	`table unwanted.t: INSERT: id[integer]:1`:                         `nothing`,
	"message: transactional: 1 prefix: x, sz: 9 content:\nCOMMIT 7":   `nothing`,
	`COMMIT 7 (at 2026-03-01 14:30:00.25+00)`:                         `0/FF 7 2026-03-01 14:30:00.25 +0000 UTC`,
}

func TestMessagesAreReadAsPrinted(t *testing.T) {
	for message, want := range messages {
		if rec, err := inTransaction(t).Decode(t.Context(), 0x100, []byte(message)); err != nil || show(rec) != want {
			t.Errorf("%s\n got %s, %v\nwant %s", message, show(rec), err, want)
		}
	}
}

func TestAKeyThatHasChangedNeverFindsAnotherRow(t *testing.T) {
	for message, want := range map[string]string{
		`table rekeyed.t: UPDATE: id[integer]:1 v[text]:'a'`:                                 "id v",
		`table rekeyed.t: UPDATE: old-key: v[text]:'b' new-tuple: id[integer]:1 v[text]:'a'`: "v",
		`table rekeyed.t: DELETE: id[integer]:1`:                                             "id",
		`table rekeyed.t: UPDATE: id[integer]:1 older_name[text]:'a'`:                        "id",
	} {
		rec, err := inTransaction(t).Decode(t.Context(), 1, []byte(message))
		if err != nil {
			t.Fatal(err)
		}
		var key []string
		for _, c := range rec.Table.Columns {
			if c.Key {
				key = append(key, c.Name)
			}
		}
		if got := strings.Join(key, " "); got != want {
			t.Errorf("%s: the key is %s, want %s", message, got, want)
		}
	}
}

func TestWhatThePluginNeverPrintsIsAnError(t *testing.T) {
	for _, message := range []string{
		``, `BEGIN 8`, `COMMIT 8 (at 2026-03-01 14:30:00+00)`, `COMMIT 7`, `table s: INSERT:`, `table s.t: MERGE:`,
		`table s.t: INSERT: v[text]:'open`, `table s.t: INSERT: v[text]:bare`, `table s.t: INSERT: v[text:'x'`, `table s.t: INSERT: v[text]:'x'y`,
		`table s.t: UPDATE: old-key: id[integer]:1`, `table s.t: UPDATE: old-key: x[integer]:1 new-tuple: id[integer]:1`,
		`table s.t: DELETE: id[integer]:1 new-tuple: id[integer]:1`, `table s.t: TRUNCATE: quickly`,
	} {
		if rec, err := inTransaction(t).Decode(t.Context(), 0x100, []byte(message)); err == nil {
			t.Errorf("%q was read as %s", message, show(rec))
		}
	}
}

func TestRowsAllocateNothing(t *testing.T) {
	d, ctx, message := inTransaction(t), t.Context(), []byte(update)
	if n := testing.AllocsPerRun(100, func() { _, _ = d.Decode(ctx, 1, message) }); n != 0 {
		t.Errorf("%v allocations for a row", n)
	}
}

// FuzzValuesSurviveQuoting prints any name and text as the plugin would.
func FuzzValuesSurviveQuoting(f *testing.F) {
	f.Add(`a]: "b`, `it's new-tuple: v[text]:''`)
	f.Fuzz(func(t *testing.T, name, text string) {
		identifier, literal := `"`+strings.ReplaceAll(name, `"`, `""`)+`"`, `'`+strings.ReplaceAll(text, `'`, `''`)+`'`
		message := fmt.Sprintf("table s.%[1]s: UPDATE: old-key: %[1]s[%[1]s[]]:%[2]s new-tuple: %[1]s[%[1]s[]]:%[2]s", identifier, literal)
		want := fmt.Sprintf("UPDATE %s (%[2]s=<%[3]s>) (%[2]s=<%[3]s>)", trail.Name{Schema: "s", Table: name}, name, text)
		if rec, err := inTransaction(t).Decode(t.Context(), 1, []byte(message)); err != nil || show(rec) != want {
			t.Errorf("%s\n got %s, %v\nwant %s", message, show(rec), err, want)
		}
	})
}

// FuzzDecoder sends two messages, since the first can leave a layout behind.
func FuzzDecoder(f *testing.F) {
	for message := range messages {
		f.Add([]byte(update), []byte(message))
	}
	f.Fuzz(func(t *testing.T, first, second []byte) {
		fuzztest.Bounded(t, 500*(len(first)+len(second)), func() { decodeAnyhow(t, bytes.Clone(first), bytes.Clone(second)) })
	})
}

func decodeAnyhow(t *testing.T, messages ...[]byte) {
	d := inTransaction(t)
	for _, message := range messages {
		rec, err := d.Decode(t.Context(), 0x100, message)
		if err != nil {
			return
		}
		if rec == nil || rec.Table == nil {
			continue
		}
		for _, row := range [][]trail.Value{rec.Old, rec.New} {
			if len(row) != 0 && len(row) != len(rec.Table.Columns) {
				t.Fatalf("%d values for %d columns", len(row), len(rec.Table.Columns))
			}
		}
	}
}
