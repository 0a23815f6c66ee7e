// Package ship copies trails, byte for byte, to another home's Manager or to a bucket.
// docs/shipping.md specifies what goes over the wire.
package ship

import (
	"fmt"
	"hash/crc32"

	"github.com/trailgate/trailgate/trail"
)

// Route is where a Manager takes trails.
const Route = "/ship/v1/trail"

const (
	checksumHeader = "Trailgate-Checksum"
	// maxRequest is well above a piece's size.
	maxRequest = 8 << 20
)

// end is the answer to a GET: the copy's last file, and how much of that is intact and on the disk.
type end struct {
	Head   trail.Head `json:"head,omitzero"`
	Offset int64      `json:"offset"`
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func checksum(b []byte) string { return fmt.Sprintf("%08x", crc32.Checksum(b, castagnoli)) }
