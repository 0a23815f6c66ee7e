package trail

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
)

// Position is a place in a trail: a file's sequence number and a byte offset.
type Position struct {
	Seq    uint32 `json:"seq"`
	Offset int64  `json:"offset"`
}

// Compare orders positions as they lie in the trail.
func (p Position) Compare(q Position) int {
	return cmp.Or(cmp.Compare(p.Seq, q.Seq), cmp.Compare(p.Offset, q.Offset))
}

// CommitID identifies a source transaction. IDs rise along a trail, and the
// zero CommitID precedes them all.
type CommitID struct {
	// Epoch starts at 1, and rises when the source's positions start afresh.
	Epoch uint32
	// LSN is the commit's position in the source's log.
	LSN uint64
	// Step is zero unless the Extract has made the transaction itself, as for a load.
	// It then orders those that follow the source's up to LSN.
	Step uint64
}

// IsZero reports whether id names no transaction.
func (id CommitID) IsZero() bool { return id == CommitID{} }

// Compare orders transactions as they committed.
func (id CommitID) Compare(other CommitID) int {
	return cmp.Or(cmp.Compare(id.Epoch, other.Epoch), cmp.Compare(id.LSN, other.LSN), cmp.Compare(id.Step, other.Step))
}

// Previous returns the ID after which a Reader starts with this transaction.
func (id CommitID) Previous() CommitID {
	if id.Step > 0 {
		id.Step--
	} else {
		id.LSN = max(id.LSN, 1) - 1
	}
	return id
}

// String writes the LSN as PostgreSQL does, "0/1A2B", and puts any epoch but
// the first before it: "2:0/1A2B". A Step comes last: "0/1A2B+3".
func (id CommitID) String() string {
	lsn := fmt.Sprintf("%X/%X", id.LSN>>32, uint32(id.LSN))
	if id.Step > 0 {
		lsn += fmt.Sprint("+", id.Step)
	}
	if id.Epoch > 1 {
		return fmt.Sprintf("%d:%s", id.Epoch, lsn)
	}
	return lsn
}

var commitIDSyntax = regexp.MustCompile(`^(?:([1-9][0-9]{0,8}):)?([[:xdigit:]]{1,8})/([[:xdigit:]]{1,8})(?:\+([1-9][0-9]{0,18}))?$`)

// ParseCommitID reads what String writes.
func ParseCommitID(s string) (CommitID, error) {
	m := commitIDSyntax.FindStringSubmatch(s)
	if m == nil {
		return CommitID{}, fmt.Errorf("%q is not a commit position such as 0/16B3747", s)
	}
	// The pattern admits only numbers that fit.
	epoch, _ := strconv.ParseUint(cmp.Or(m[1], "1"), 10, 32)
	high, _ := strconv.ParseUint(m[2], 16, 32)
	low, _ := strconv.ParseUint(m[3], 16, 32)
	step, _ := strconv.ParseUint(cmp.Or(m[4], "0"), 10, 64)
	return CommitID{Epoch: uint32(epoch), LSN: high<<32 | low, Step: step}, nil
}

// MarshalText is String, with the zero CommitID as the empty text.
func (id CommitID) MarshalText() ([]byte, error) {
	if id.IsZero() {
		return nil, nil
	}
	return []byte(id.String()), nil
}

// UnmarshalText reads what MarshalText writes.
func (id *CommitID) UnmarshalText(text []byte) (err error) {
	*id = CommitID{}
	if len(text) > 0 {
		*id, err = ParseCommitID(string(text))
	}
	return err
}
