package compare

import (
	"encoding/binary"
	"fmt"
	"hash/maphash"
	"maps"
	"os"
	"slices"
)

const (
	ledgerMemory = 32 << 20
	ledgerPages  = 1024
)

// ledger sets the rows of both sides against each other, in whatever order they come.
// It spreads them over pages by their keys, so that only one page need fit into memory.
type ledger struct {
	seed  maphash.Seed
	pages [ledgerPages]page
	// held counts the bytes in memory. Beyond limit, they all go to the file.
	held, limit int
	file        *os.File
	size        int64
}

// page holds entries: a sign, and then a key and the rest of a row, packed.
type page struct {
	entries []byte
	spilled []stretch
}

type stretch struct {
	offset int64
	length int
}

func newLedger(memory int) *ledger { return &ledger{seed: maphash.MakeSeed(), limit: memory} }

// pack appends values so that unpack can tell them apart, and NULL from the empty text.
func pack(dst []byte, values [][]byte) []byte {
	for _, v := range values {
		if v == nil {
			dst = append(dst, 0)
		} else {
			dst = append(binary.AppendUvarint(dst, uint64(len(v))+1), v...)
		}
	}
	return dst
}

func next(packed []byte) (value, rest []byte) {
	length, n := binary.Uvarint(packed)
	if length == 0 {
		return nil, packed[n:]
	}
	return packed[n : n+int(length)-1], packed[n+int(length)-1:]
}

func unpack(packed []byte) (values [][]byte) {
	for len(packed) > 0 {
		var v []byte
		v, packed = next(packed)
		values = append(values, v)
	}
	return values
}

// enter adds a row of the source with the sign 1, and one of the target with -1.
func (l *ledger) enter(key, rest []byte, sign int8) error {
	p := &l.pages[maphash.Bytes(l.seed, key)%ledgerPages]
	before := len(p.entries)
	p.entries = pack(append(p.entries, byte(sign)), [][]byte{key, rest})
	if l.held += len(p.entries) - before; l.held <= l.limit {
		return nil
	}
	if err := l.spill(); err != nil {
		return fmt.Errorf("keeping rows in a temporary file: %w; make room, or set TMPDIR to another folder", err)
	}
	return nil
}

func (l *ledger) spill() (err error) {
	if l.file == nil {
		if l.file, err = os.CreateTemp("", "trailgate-compare-"); err != nil {
			return err
		}
		// Without a name, users' rows do not outlast the process.
		if err := os.Remove(l.file.Name()); err != nil {
			return err
		}
	}
	for i := range l.pages {
		p := &l.pages[i]
		if len(p.entries) == 0 {
			continue
		}
		if _, err := l.file.Write(p.entries); err != nil {
			return err
		}
		p.spilled, l.size = append(p.spilled, stretch{l.size, len(p.entries)}), l.size+int64(len(p.entries))
		p.entries = nil
	}
	l.held = 0
	return nil
}

// unmatched hands over, about size at a time, each key whose rows do not cancel out.
func (l *ledger) unmatched(size int, take func(keys []string) error) error {
	var keys []string
	for i := range l.pages {
		more, err := l.balance(&l.pages[i])
		if err != nil {
			return err
		}
		for keys = append(keys, more...); len(keys) >= size; keys = keys[size:] {
			if err := take(keys[:size]); err != nil {
				return err
			}
		}
	}
	if len(keys) == 0 {
		return nil
	}
	return take(keys)
}

func (l *ledger) balance(p *page) ([]string, error) {
	entries := p.entries
	for _, s := range p.spilled {
		entries = slices.Grow(entries, s.length)[:len(entries)+s.length]
		if _, err := l.file.ReadAt(entries[len(entries)-s.length:], s.offset); err != nil {
			return nil, err
		}
	}
	*p = page{}
	balances := map[string]int{}
	for text := string(entries); len(entries) > 0; {
		_, rest := next(entries[1:])
		_, rest = next(rest)
		length := len(entries) - len(rest)
		balances[text[1:length]] += int(int8(entries[0]))
		entries, text = rest, text[length:]
	}
	keys := map[string]bool{}
	for row, balance := range balances {
		if balance != 0 {
			key, _ := next([]byte(row))
			keys[string(key)] = true
		}
	}
	return slices.Collect(maps.Keys(keys)), nil
}

func (l *ledger) close() error {
	if l.file == nil {
		return nil
	}
	return l.file.Close()
}
