package compare

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"hash/maphash"
	"slices"
	"strings"
	"unicode/utf8"
)

const (
	// recheckSize is how many keys share a wait for the pipeline.
	recheckSize = 50_000
	// recheckRounds is how many waits a row gets, to be seen equal or at rest.
	recheckRounds = 4
)

// suspect is a key whose rows may differ, and what each side had of them at the last look.
type suspect struct {
	key  string
	seen [2]sighting
}

// sighting is all that one side has under a key, sorted by digest.
type sighting []instance

// instance is a row.
type instance struct {
	digest  [sha256.Size]byte
	version string
	size    int
	// address and values are kept only for a repair, and marks and label only to describe the row.
	address string
	values  [][]byte
	marks   []uint32
	label   []Field
}

func (s sighting) sameValues(other sighting) bool {
	return slices.EqualFunc(s, other, func(a, b instance) bool { return a.digest == b.digest })
}

// untouched also tells of a change that was undone.
func (s sighting) untouched(later sighting) bool {
	return slices.EqualFunc(s, later, func(a, b instance) bool { return a.digest == b.digest && a.version == b.version })
}

// without returns the rows that the other has no equal for. Each can stand for one.
func (s sighting) without(other sighting) (left sighting) {
	for _, row := range s {
		for len(other) > 0 && bytes.Compare(other[0].digest[:], row.digest[:]) < 0 {
			other = other[1:]
		}
		if len(other) > 0 && other[0].digest == row.digest {
			other = other[1:]
		} else {
			left = append(left, row)
		}
	}
	return left
}

// difference returns the rows that only the source has, and those that only the target has.
// The first of each are one row with other values, as many as the tally says.
func (j *job) difference(s *suspect) (lacking, surplus sighting, tally Tally) {
	lacking, surplus = s.seen[atSource].without(s.seen[atTarget]), s.seen[atTarget].without(s.seen[atSource])
	if j.key != nil {
		tally.Different = int64(min(len(lacking), len(surplus)))
	}
	if j.ignoresExtra() {
		surplus = surplus[:tally.Different]
	}
	tally.Missing, tally.Extra = int64(len(lacking))-tally.Different, int64(len(surplus))-tally.Different
	return lacking, surplus, tally
}

func (j *job) cleared(s *suspect) bool {
	_, _, tally := j.difference(s)
	return tally.total() == 0
}

// look reads the suspects' rows anew: the target's first. With whole, it keeps what a repair needs.
func (j *job) look(ctx context.Context, w *worker, suspects []*suspect, whole bool) ([]*suspect, error) {
	var keys textArrays
	fresh, byKey := make([]*suspect, len(suspects)), map[string]*suspect{}
	for i, s := range suspects {
		keys.add(unpack([]byte(s.key))...)
		fresh[i] = &suspect{key: s.key}
		byKey[s.key] = fresh[i]
	}
	rowKey := j.rowKey()
	selected := slices.Concat(rowKey, []string{"r.version", "r.address"}, textsOf(j.columns))
	var packed []byte
	for _, r := range j.relations() {
		err := j.seek(ctx, w, r, selected, keys, func(row [][]byte) error {
			packed = pack(packed[:0], row[:len(rowKey)])
			if s := byKey[string(packed)]; s != nil {
				s.seen[r.side()] = append(s.seen[r.side()], j.instanceOf(row[len(rowKey):], r.side(), whole))
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	for _, s := range fresh {
		for _, rows := range s.seen {
			slices.SortFunc(rows, func(a, b instance) int {
				return cmp.Or(bytes.Compare(a.digest[:], b.digest[:]), strings.Compare(a.version, b.version))
			})
		}
	}
	return fresh, nil
}

var markSeed = maphash.MakeSeed()

// instanceOf takes a version, an address, and the columns.
func (j *job) instanceOf(row [][]byte, at side, whole bool) instance {
	values := row[2:]
	packed := pack(nil, values[:len(j.compared)])
	in := instance{digest: sha256.Sum256(packed), version: string(row[0]), size: len(packed)}
	if whole {
		if in.address = string(row[1]); at == atSource {
			in.values = unpack(pack(packed, values[len(j.compared):]))
		}
	}
	if j.key != nil {
		for i := range j.compared {
			in.marks = append(in.marks, uint32(maphash.Bytes(markSeed, pack(nil, values[i:i+1]))))
		}
	} else if len(j.result.Rows) < j.Show {
		in.label = fields(j.compared, values, 60)
	}
	return in
}

func fields(columns []*column, values [][]byte, longest int) (all []Field) {
	for i, c := range columns {
		f := Field{Column: c.Name}
		if value := values[i]; value != nil {
			end := min(len(value), longest)
			for end > 0 && end < len(value) && !utf8.RuneStart(value[end]) {
				end--
			}
			text := string(value[:end])
			if f.Value = &text; end < len(value) {
				text += "..."
			}
		}
		all = append(all, f)
	}
	return all
}

// recheck gives each key its verdict.
//
// It reads the target, then the source, waits until the target has all that the source had
// committed, and reads both again. If neither side's rows were written in between, no change to them
// was in flight: one that had committed by the first look has been applied, and so before that look, and a
// later one would have shown on the source or, had it been undone there, on the target. They then differ for good.
func (j *job) recheck(ctx context.Context, w *worker, keys []string) error {
	slices.SortFunc(keys, func(a, b string) int { return cmp.Or(cmp.Compare(len(a), len(b)), strings.Compare(a, b)) })
	suspects := make([]*suspect, len(keys))
	for i, key := range keys {
		suspects[i] = &suspect{key: key}
	}
	suspects, err := j.look(ctx, w, suspects, false)
	for round := 0; err == nil; round++ {
		if suspects = slices.DeleteFunc(suspects, j.cleared); len(suspects) == 0 || round == recheckRounds {
			j.result.Busy += int64(len(suspects))
			return nil
		}
		var confirmed, moved []*suspect
		if confirmed, suspects, err = j.confirm(ctx, w, suspects); err == nil {
			moved, err = j.settle(ctx, w, confirmed)
			suspects = append(suspects, moved...)
		}
	}
	return err
}

// confirm leaves out the suspects that have turned out equal.
func (j *job) confirm(ctx context.Context, w *worker, suspects []*suspect) (confirmed, moving []*suspect, err error) {
	if j.writers.none() {
		return suspects, nil, nil
	}
	if err := j.writers.await(ctx, w); err != nil {
		return nil, nil, err
	}
	later, err := j.look(ctx, w, suspects, false)
	for i, now := range later {
		switch before := suspects[i]; {
		case now.seen[atTarget].sameValues(before.seen[atSource]):
		case before.untouched(now):
			confirmed = append(confirmed, now)
		default:
			moving = append(moving, now)
		}
	}
	return confirmed, moving, err
}

func (s *suspect) untouched(later *suspect) bool {
	return s.seen[atSource].untouched(later.seen[atSource]) && s.seen[atTarget].untouched(later.seen[atTarget])
}

// record enters confirmed differences in the result.
func (j *job) record(confirmed ...*suspect) {
	for _, s := range confirmed {
		j.enter(s)
	}
}

func (j *job) enter(s *suspect) {
	lacking, surplus, tally := j.difference(s)
	j.result.Found.add(tally)
	show := func(kind string, copies int64, rows sighting, columns []string) {
		if copies == 0 || len(j.result.Rows) >= j.Show {
			return
		}
		key := rows[len(rows)-1].label
		if j.key != nil {
			key = fields(j.key, unpack([]byte(s.key)), len(s.key))
		}
		j.result.Rows = append(j.result.Rows, Row{Kind: kind, Key: key, Copies: copies, Columns: columns})
	}
	var columns []string
	for i := 0; i < len(j.compared) && tally.Different > 0; i++ {
		if lacking[0].marks[i] != surplus[0].marks[i] {
			columns = append(columns, j.compared[i].Name)
		}
	}
	show("different", tally.Different, lacking, columns)
	show("missing", tally.Missing, lacking, nil)
	show("extra", tally.Extra, surplus, nil)
}
