package extract

import (
	"bytes"
	"errors"
	"io/fs"
	"maps"
	"math/rand/v2"
	"slices"
	"syscall"

	"github.com/trailgate/trailgate/trail"
)

// mishap is what befalls a process at one operation on its disk.
type mishap int

const (
	killed    mishap = iota // all that was written stays, synced or not
	diskFull                // a write stops part way, and the process lives to clean up
	tailsLost               // the power fails: nothing unsynced stays
	tailsCut                // the power fails: a file keeps the start of what was unsynced
	tailsTorn               // the power fails: a file keeps its length, with holes of zeros or garbage
	mishaps
)

func (m mishap) String() string {
	return [...]string{"killed", "disk full", "tails lost", "tails cut", "tails torn"}[m]
}

var errGone = errors.New("the process is gone")

// disk is a trail.FS that keeps no more than POSIX promises.
type disk struct {
	names map[string]*inode
	// Earlier are the folder's states since it was last synced. A crash leaves any.
	earlier []map[string]*inode
	random  *rand.Rand

	// The mishap strikes when countdown operations have succeeded.
	mishap    mishap
	countdown int
	struck    bool
	// observe is called between any two operations.
	observe func()
}

type inode struct {
	data   []byte
	synced int
}

// operate returns an error in place of an operation that the mishap prevents.
func (d *disk) operate(needsRoom bool) error {
	d.observe()
	if d.countdown--; d.countdown < 0 {
		d.struck = true
	}
	switch {
	case d.struck && d.mishap != diskFull:
		return errGone
	case d.struck && needsRoom:
		return syscall.ENOSPC
	}
	return nil
}

// reboot leaves what the mishap spares.
func (d *disk) reboot() {
	if d.struck = false; d.mishap < tailsLost {
		return
	}
	if d.earlier = append(d.earlier, d.names); d.mishap == tailsLost {
		d.earlier = d.earlier[:1]
	}
	d.names, d.earlier = d.earlier[d.random.IntN(len(d.earlier))], nil
	for _, name := range slices.Sorted(maps.Keys(d.names)) {
		file := d.names[name]
		switch tail := file.data[file.synced:]; {
		case d.mishap == tailsLost || len(tail) == 0:
			file.data = file.data[:file.synced]
		case d.mishap == tailsCut:
			file.data = file.data[:file.synced+d.random.IntN(len(tail))]
		default:
			d.tear(tail)
		}
		file.synced = len(file.data)
	}
}

// tear spoils runs longer than a byte: one wrong byte in a seal counts as damage.
func (d *disk) tear(tail []byte) {
	garbage := d.random.IntN(2)
	for sector := range slices.Chunk(tail, 32) {
		if d.random.IntN(3) == 0 {
			for i := range sector {
				sector[i] = byte(d.random.IntN(256) * garbage)
			}
		}
	}
}

func (d *disk) changeNames() { d.earlier = append(d.earlier, maps.Clone(d.names)) }

func (d *disk) Path(name string) string { return name }

func (d *disk) List() ([]string, error) { return slices.Sorted(maps.Keys(d.names)), nil }

func (d *disk) Open(name string) (trail.ReadFile, error) {
	if d.names[name] == nil {
		return nil, fs.ErrNotExist
	}
	return handle{d, d.names[name]}, nil
}

func (d *disk) Create(name string) (trail.WriteFile, error) {
	if err := d.operate(true); err != nil {
		return nil, err
	}
	d.changeNames()
	d.names[name] = &inode{}
	return handle{d, d.names[name]}, nil
}

func (d *disk) Rename(from, to string) error {
	err := d.operate(true)
	if err == nil {
		d.changeNames()
		d.names[to] = d.names[from]
		delete(d.names, from)
	}
	return err
}

func (d *disk) Sync(name string) error {
	if name != "." {
		return handle{d, d.names[name]}.Sync()
	}
	err := d.operate(false)
	if err == nil {
		d.earlier = nil
	}
	return err
}

type handle struct {
	disk *disk
	file *inode
}

func (h handle) Close() error { return nil }

func (h handle) ReadAt(p []byte, offset int64) (int, error) {
	return bytes.NewReader(h.file.data).ReadAt(p, offset)
}

func (h handle) Write(p []byte) (int, error) {
	before := h.disk.struck
	err := h.disk.operate(true)
	switch {
	case before:
		p = nil
	case err != nil:
		p = p[:h.disk.random.IntN(len(p))]
	}
	h.file.data = append(h.file.data, p...)
	return len(p), err
}

func (h handle) Sync() error {
	err := h.disk.operate(false)
	if err == nil {
		h.file.synced = len(h.file.data)
	}
	return err
}
