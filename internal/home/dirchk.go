package home

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// Records are the files of one kind in dirchk, one for each group.
type Records[T any] struct {
	home      Home
	extension string
	// absent is the error for a group that has no such file.
	absent func(group string) string
}

// Registrations returns what REGISTER EXTRACT has recorded.
func (h Home) Registrations() Records[Registration] {
	return Records[Registration]{h, ".reg", func(group string) string {
		return fmt.Sprintf("Extract %[1]s is not registered in home %[2]s; in trailgate admin, run DBLOGIN and REGISTER EXTRACT %[1]s", group, h)
	}}
}

// Extracts returns the Extracts' checkpoints.
func (h Home) Extracts() Records[Extract] {
	return Records[Extract]{h, ".cpe", func(group string) string {
		return fmt.Sprintf("there is no Extract %[1]s in home %[2]s; in trailgate admin, run ADD EXTRACT %[1]s, TRANLOG, BEGIN NOW", group, h)
	}}
}

// Replicats returns the Replicats' records.
func (h Home) Replicats() Records[Replicat] {
	return Records[Replicat]{h, ".cpr", func(group string) string {
		return fmt.Sprintf("there is no Replicat %[1]s in home %[2]s; in trailgate admin, run ADD REPLICAT %[1]s, EXTTRAIL <prefix>", group, h)
	}}
}

func (r Records[T]) path(group string) string {
	return r.home.Path(filepath.Join("dirchk", group+r.extension))
}

// Has reports whether the group has a record.
func (r Records[T]) Has(group string) bool {
	_, err := os.Stat(r.path(group))
	return !errors.Is(err, fs.ErrNotExist)
}

// Load reads a group's record.
func (r Records[T]) Load(group string) (record T, err error) {
	if record, err = load[T](r.path(group)); errors.Is(err, fs.ErrNotExist) {
		err = errors.New(r.absent(group))
	}
	return record, err
}

// Save replaces a group's record, atomically and durably.
func (r Records[T]) Save(group string, record T) error { return save(r.path(group), record, 0o640) }

// Delete removes a group's record.
func (r Records[T]) Delete(group string) error { return os.Remove(r.path(group)) }

// Groups returns the groups that have a record, in order.
func (r Records[T]) Groups() ([]string, error) {
	entries, err := os.ReadDir(r.home.Path("dirchk"))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var groups []string
	for _, entry := range entries {
		if group, found := strings.CutSuffix(entry.Name(), r.extension); found && !strings.HasPrefix(group, ".") {
			groups = append(groups, group)
		}
	}
	return groups, err
}
