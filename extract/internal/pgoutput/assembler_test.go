package pgoutput

import (
	"slices"
	"strings"
	"testing"

	"github.com/trailgate/trailgate/extract/internal/spool"
	"github.com/trailgate/trailgate/internal/fuzztest"
)

const (
	seven, eight, nine = "\x00\x00\x00\x07", "\x00\x00\x00\x08", "\x00\x00\x00\x09"
	first, again       = "\x01", "\x00"
)

// by puts a subtransaction's id into a message.
func by(xid, msg string) string { return msg[:1] + xid + msg[1:] }

func assemble(t testing.TB, messages ...string) (whole []string, err error) {
	a := NewAssembler(&spool.Spool{Folder: t.TempDir(), MaxMemory: 1 << 20})
	defer a.Close()
	for _, data := range messages {
		msg, err := a.Take(Message{Data: []byte(data)})
		for ; err == nil && msg.Data != nil; msg, err = a.Rest() {
			if whole = append(whole, string(msg.Data)); !a.Pending() {
				break
			}
		}
		if err != nil {
			return nil, err
		}
	}
	return whole, nil
}

func TestAHeldTransactionComesWholeAtItsCommit(t *testing.T) {
	got, err := assemble(t,
		"S"+seven+first, by(seven, relation), by(seven, insert), by(nine, update), "E",
		"S"+eight+first, by(eight, remove), "E",
		begin, truncate, commit,
		"A"+seven+nine, "A"+eight+eight, "A"+nine+nine,
		"S"+seven+again, by(seven, remove), "E", "c"+seven+commit[1:])
	timed := begin[:9] + commit[18:] + seven
	if want := []string{begin, truncate, commit, "A" + nine + nine, timed, relation, insert, remove, commit}; err != nil || !slices.Equal(got, want) {
		t.Errorf("%v\n got %q\nwant %q", err, got, want)
	}
}

// A schema can be renamed, or a publication's columns changed, while a transaction has rows in the table.
func TestAHeldTransactionLeavesTheNewerDescriptionInForce(t *testing.T) {
	renamed := strings.Replace(relation, "public", "other", 1)
	got, err := assemble(t, "S"+seven+first, by(seven, relation), by(seven, insert), "E", begin, renamed, commit, "c"+seven+commit[1:])
	if want := []string{relation, insert, renamed, commit}; err != nil || !slices.Equal(got[4:], want) {
		t.Errorf("%v\n got %q\nwant %q", err, got[4:], want)
	}
}

func TestAGapInAHeldTransactionIsAnError(t *testing.T) {
	for _, messages := range [][]string{
		{"S" + seven + again},
		{"S" + seven + first, "E", "S" + seven + first},
		{"c" + seven + commit[1:]},
		{"S" + seven + first, "E", "A" + seven + seven, "c" + seven + commit[1:]},
		{"S" + seven + first, "E", "c" + seven},
		{"S" + seven + first, commit},
		{"S" + seven + first, "I\x00"},
	} {
		if _, err := assemble(t, messages...); err == nil {
			t.Errorf("%q was accepted", messages)
		}
	}
}

func FuzzAssembler(f *testing.F) {
	f.Add("S"+seven+first, by(nine, insert), "E", "A"+seven+nine, "c"+seven+commit[1:])
	f.Fuzz(func(t *testing.T, a, b, c, d, e string) {
		fuzztest.Bounded(t, 10*len(a+b+c+d+e), func() { _, _ = assemble(t, a, b, c, d, e) })
	})
}
