package trail

import (
	"errors"
	"fmt"
)

// ErrEnd means that all that has been written so far has been read. Unlike
// other errors it is not final: the next call sees what has been added.
var ErrEnd = errors.New("end of the trail")

var errNewer = errors.New("comes from a newer Trailgate; upgrade to read this trail")

// DamageError reports a file that is missing, belongs to another trail, or
// does not hold the bytes that were written.
type DamageError struct {
	File   string
	Offset int64
	Err    error
}

func (e *DamageError) Error() string {
	return fmt.Sprintf("trail file %s, offset %d: %v; restore the file from a good copy", e.File, e.Offset, e.Err)
}

func (e *DamageError) Unwrap() error { return e.Err }

// GapError reports that transactions a Reader was asked for begin in files
// before the first one present.
type GapError struct {
	First string // the first file present
	Needs string // the file before it
	// Earliest is the first commit after which the files present are whole.
	// It is zero if they hold no whole transaction.
	Earliest CommitID
}

func (e *GapError) Error() string {
	return fmt.Sprintf("trail file %s, offset 0: the file is missing, and changes that come before %s are still needed; restore the earlier files",
		e.Needs, e.First)
}

// KeyError reports a file that cannot be read for lack of its key, which is no damage.
type KeyError struct {
	File string
	// Name and ID are the key's. They are empty for a file that ought to be encrypted, and is not.
	Name, ID string
	// Wrong is set if there is another key of that name.
	Wrong bool
}

func (e *KeyError) Error() string {
	const cure = "run EXPORT MASTERKEY in the home that wrote it, and IMPORT MASTERKEY in this one"
	switch {
	case e.ID == "":
		return fmt.Sprintf("trail file %s is not encrypted, though DECRYPTTRAIL demands that: if it is from before ENCRYPTTRAIL, leave DECRYPTTRAIL out until it has been read", e.File)
	case e.Wrong:
		return fmt.Sprintf("wrong key: trail file %s is encrypted with %q (%s), and the key of that name here is another; %s", e.File, e.Name, e.ID, cure)
	}
	return fmt.Sprintf("missing key: trail file %s is encrypted with %q (%s); %s", e.File, e.Name, e.ID, cure)
}
